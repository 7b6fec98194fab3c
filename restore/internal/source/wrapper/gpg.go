package wrapper

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// The user's own gpg decrypts, since it has their keys, cards and agent.

const (
	gpgCommand = "gpg -d"
	gpgArmor   = "-----BEGIN PGP MESSAGE-----"

	// statusPrefix starts the lines that gpg writes for programs, in every language.
	statusPrefix = "[GNUPG:] "
)

// "--output -" overrules the name that the file may carry. A signature is not checked, since a
// missing key would fail a sound dump at its very end; the encryption has its own checksum.
var gpgArguments = []string{"--batch", "--quiet", "--status-fd", "2", "--skip-verify", "--output", "-", "--decrypt"}

// isOpenPGP knows the packet that holds an encrypted session key, by its tag and its version (RFC 9580).
func isOpenPGP(start []byte) bool {
	if len(start) < 4 {
		return false
	}
	var version byte
	switch start[0] {
	case 0x84, 0x8c: // the old form, with a length of one byte
		version = start[2]
	case 0x85, 0x8d: // and of two
		version = start[3]
	case 0xc1, 0xc3:
		if version = start[2]; start[1] >= 192 {
			version = start[3]
		}
	}
	return 3 <= version && version <= 6
}

type gpgStream struct {
	ctx     context.Context
	input   *watchedReader
	feeder  sync.WaitGroup
	armored *bufio.Reader // beneath input, if that is text

	gpg     *exec.Cmd // nil until the first Read, and once it has ended
	output  io.Reader
	said    firstBytes
	hasRead bool
	err     error
}

// firstBytes keeps the start of what is written to it.
type firstBytes struct{ text []byte }

func (f *firstBytes) Write(p []byte) (int, error) {
	f.text = append(f.text, p[:min(len(p), 64<<10-len(f.text))]...)
	return len(p), nil
}

func openGPG(ctx context.Context, _ Tools, stored io.Reader) Content {
	return &gpgStream{ctx: ctx, input: &watchedReader{reader: stored}}
}

func openArmoredGPG(ctx context.Context, _ Tools, stored io.Reader) Content {
	armored := bufio.NewReader(psql.Decode(stored))
	return &gpgStream{ctx: ctx, input: &watchedReader{reader: armored}, armored: armored}
}

// armorStart skips the headers, and takes the first six bytes.
var armorStart = regexp.MustCompile(`\n\s*\n([A-Za-z0-9+/]{8})`)

// isUnencrypted looks ahead, since gpg hands out a signed file's content as if it had decrypted it.
func isUnencrypted(armored *bufio.Reader) bool {
	text, _ := armored.Peek(armored.Size())
	match := armorStart.FindSubmatch(text)
	if match == nil {
		return false // gpg says what is wrong
	}
	start, _ := base64.StdEncoding.DecodeString(string(match[1])) // the pattern ensures it
	return !isOpenPGP(start)
}

const onlySigned = "the GnuPG file is only signed or packed, so nothing vouches for it here; check it with gpg: gpg -d DUMP | pgrush OPTIONS"

func (s *gpgStream) start() error {
	if s.armored != nil && isUnencrypted(s.armored) {
		return diag.Refusef(onlySigned)
	}
	gpg := exec.CommandContext(s.ctx, "gpg", gpgArguments...)
	gpg.Stderr, gpg.WaitDelay = &s.said, time.Second
	// The agent asks for a passphrase on gpg's terminal, and gpg has only pipes.
	if terminal, _ := os.Readlink("/proc/self/fd/2"); os.Getenv("GPG_TTY") == "" && term.IsTerminal(2) && terminal != "" {
		gpg.Env = append(os.Environ(), "GPG_TTY="+terminal)
	}
	feed, err := gpg.StdinPipe()
	if err == nil {
		s.output, err = gpg.StdoutPipe()
	}
	if err == nil {
		err = gpg.Start()
	}
	if err != nil {
		return diag.Refusef("the input is encrypted with GnuPG, and gpg could not be run (%v); install it, or decrypt the dump elsewhere and pipe it in", err)
	}
	s.gpg = gpg
	s.feeder.Go(func() {
		_, _ = io.Copy(feed, s.input) // the input remembers its failure, and gpg reports its own
		_ = feed.Close()
	})
	return nil
}

func (s *gpgStream) Read(p []byte) (int, error) {
	if s.gpg == nil && s.err == nil {
		s.err = s.start()
	}
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.output.Read(p)
	s.hasRead = s.hasRead || n > 0
	if err != nil {
		exit := s.gpg.Wait()
		s.gpg, s.err = nil, cmp.Or(s.ctx.Err(), s.input.err(), s.outcome(exit))
	}
	return n, s.err
}

// outcome is io.EOF only if gpg vouches for all that it wrote.
func (s *gpgStream) outcome(exit error) error {
	has := func(status string) bool { return bytes.Contains(s.said.text, []byte(statusPrefix+status)) }
	var words []string
	for line := range strings.Lines(string(s.said.text)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, statusPrefix) && len(words) < 4 {
			words = append(words, line)
		}
	}
	said := cmp.Or(strings.Join(words, "; "), fmt.Sprint(exit))
	switch {
	case exit == nil && has("DECRYPTION_OKAY") && !has("DECRYPTION_FAILED"):
		return io.EOF
	case exit == nil:
		return diag.Damagef(onlySigned)
	case s.hasRead || has("PLAINTEXT") || has("NODATA") && !has("DECRYPTION_FAILED"):
		return diag.Damagef("the GnuPG file has been changed or cut short (%s); get a sound copy of it", said)
	}
	return diag.Refusef("the input is encrypted with GnuPG, and gpg could not open it (%s); import its secret key, or give the passphrase: "+
		"gpg --batch --passphrase-file FILE -d DUMP | pgrush OPTIONS", said)
}

// Close follows the end of the context, which stops gpg and the reading of its input.
func (s *gpgStream) Close() {
	if s.gpg != nil {
		_ = s.gpg.Wait() // nobody wants the rest
	}
	s.feeder.Wait()
}
