package connect

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var errNoPassword = errors.New("no password supplied")

// passwords knows the sources of a password: the settings, the prompt and the password file.
type passwords struct {
	given  string
	path   string
	lines  func() []string
	prompt func() (string, error)
	forced bool // ask before connecting, as -W does

	mu     sync.Mutex
	asked  bool
	answer string
	err    error
}

func newPasswords(s Settings, p params, warn func(string)) *passwords {
	path := cmp.Or(p["passfile"], userFile(".pgpass", "pgpass.conf"))
	return &passwords{
		given:  p["password"],
		path:   path,
		lines:  sync.OnceValue(func() []string { return readPasswordFile(path, warn) }),
		prompt: s.Password,
		forced: s.AskPassword && s.Password != nil,
	}
}

// find returns the password that is known without asking, and the file that held it, if any.
func (p *passwords) find(h host, database, user string) (password, file string) {
	p.mu.Lock()
	password = cmp.Or(p.given, p.answer)
	p.mu.Unlock()
	if password != "" {
		return password, ""
	}
	names := []string{h.label()}
	if h.isSocket() && slices.Contains(socketDirs, h.name) {
		names = append(names, "localhost")
	}
	for _, line := range p.lines() {
		for _, name := range names {
			if password, ok := matchPasswordLine(line, name, strconv.Itoa(int(h.port)), database, user); ok {
				return password, p.path
			}
		}
	}
	return "", ""
}

func (p *passwords) askIfForced() error {
	if !p.forced {
		return nil
	}
	_, err := p.askOnce()
	return err
}

// ask gets a password for a server that wants one. Its errors wrap errNoPassword.
func (p *passwords) ask() (string, error) {
	if p.prompt != nil {
		answer, err := p.askOnce()
		if answer != "" || err != nil {
			return answer, err
		}
	}
	return "", fmt.Errorf("%w; set PGPASSWORD or add a line to %q", errNoPassword, p.path)
}

func (p *passwords) askOnce() (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.asked {
		p.asked = true
		p.answer, p.err = p.prompt()
		if p.err != nil {
			p.answer, p.err = "", fmt.Errorf("%w: %w", errNoPassword, p.err)
		}
	}
	return p.answer, p.err
}

func readPasswordFile(path string, warn func(string)) []string {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil
	case !info.Mode().IsRegular():
		warn(fmt.Sprintf("password file %q is not a plain file", path))
		return nil
	case info.Mode()&0o077 != 0 && runtime.GOOS != "windows":
		warn(fmt.Sprintf("password file %q has group or world access and is not used; permissions should be u=rw (0600) or less", path))
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		warn(fmt.Sprintf("could not read the password file: %v", err))
	}
	return strings.Split(string(text), "\n")
}

// matchPasswordLine reads host:port:database:user:password. Spaces count, in the password too.
func matchPasswordLine(line string, wanted ...string) (password string, ok bool) {
	if strings.HasPrefix(line, "#") {
		return "", false
	}
	line = strings.TrimRight(line, "\r")
	for _, want := range wanted {
		field, rest, found := cutField(line)
		if !found || field != want && !strings.HasPrefix(line, "*:") {
			return "", false
		}
		line = rest
	}
	password, _, _ = cutField(line)
	return password, true
}

func cutField(s string) (field, rest string, found bool) {
	var b []byte
	for i := 0; i < len(s); i++ {
		if s[i] == ':' {
			return string(b), s[i+1:], true
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		b = append(b, s[i])
	}
	return string(b), "", false
}
