// Package restoretest runs throwaway PostgreSQL servers for tests, demos and
// benchmarks.
//
// A server lives in a temporary directory that only its owner can enter, and
// listens on a socket there. Started by root, it runs as the user nobody. On
// Unix it stops and its files go even if the process that started it is killed.
package restoretest

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pgrush/pgrush/restore/internal/testkit/testhost"
)

const (
	superuser  = "postgres"
	loopback   = testhost.Loopback
	socketPort = 5432
	// Socket paths hold 104 bytes on BSD, and the file's name takes 15.
	maxSocketDir = 88
	// Generous, because a start after Crash replays the WAL.
	startTimeout = 5 * time.Minute
)

// Config describes a server. The zero value is ready to use.
type Config struct {
	// Version is a major version such as "13" or "9.6"; see BinDir.
	Version string
	// Settings go into postgresql.conf. The only default that differs from
	// PostgreSQL's is fsync=off.
	Settings map[string]string
	// TCP makes the server listen on a free loopback port too. URL and Env then
	// lead there, and carry a random password that keeps other local users out.
	TCP bool
	// DataDir, if set, is a stopped cluster to run in place of a new one. It must lie in a
	// directory from Dir. Its files stay, and its own rules for logging in are not used.
	DataDir string
}

// Server is a running cluster with the superuser postgres, the encoding UTF8
// and the locale C. Its methods are safe for concurrent use.
type Server struct {
	bin, dir, data string
	args           []string // for postgres
	port           int
	password       string // set when the server listens on TCP
	account        testhost.Account

	dismissWatchdog func()

	mu      sync.Mutex
	process *os.Process // nil while stopped
	exited  chan struct{}
	closed  bool
}

// Start creates a cluster and returns once it accepts connections.
func Start(cfg Config) (*Server, error) {
	bin, err := BinDir(cfg.Version)
	if err != nil {
		return nil, err
	}
	account, err := testhost.ServerAccount()
	if err != nil {
		return nil, err
	}
	dir, err := Dir()
	if err != nil {
		return nil, err
	}
	s := &Server{bin: bin, dir: dir, data: cmp.Or(cfg.DataDir, filepath.Join(dir, "data")), port: socketPort, account: account, dismissWatchdog: func() {}}
	if err := s.create(cfg); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Dir makes a temporary directory that belongs to the user whom servers run as. The caller removes it.
func Dir() (string, error) {
	account, err := testhost.ServerAccount()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(account.TempDir(), "pgrush-")
	if err != nil {
		return "", err
	}
	return dir, account.Own(dir)
}

func (s *Server) create(cfg Config) error {
	if len(s.dir) > maxSocketDir && hasSockets {
		return fmt.Errorf("%s is too long a path for a socket; set TMPDIR to a shorter one", s.dir)
	}
	dismiss, err := s.account.Watchdog(`"$1" stop -s -w -m immediate -D "$3"; rm -rf "$2"`, filepath.Join(s.bin, "pg_ctl"), s.dir, s.data)
	if err != nil {
		return err
	}
	s.dismissWatchdog = dismiss
	if cfg.DataDir != "" {
		return s.adopt(cfg)
	}

	args := []string{"-D", s.data, "-U", superuser, "-E", "UTF8", "--locale=C", "-N", "--auth-local=trust", "--auth-host=md5"}
	if cfg.TCP || !hasSockets {
		s.password = rand.Text()
		file := filepath.Join(s.dir, "password")
		if err := s.account.WriteFile(file, s.password); err != nil {
			return err
		}
		args = append(args, "--pwfile="+file)
	}
	if _, err := output(s.serverCommand("initdb", args...)); err != nil {
		return err
	}
	if err := s.configure(cfg.Settings); err != nil {
		return err
	}
	if s.password != "" {
		s.port, err = testhost.FreePort()
		if err != nil {
			return err
		}
	}
	return s.launch()
}

func (s *Server) adopt(cfg Config) error {
	if cfg.TCP {
		return errors.New("a server on a given data directory listens only on its socket")
	}
	rules := filepath.Join(s.dir, "pg_hba.conf")
	s.args = []string{"-c", "hba_file=" + rules, "-c", "fsync=off"}
	for name, value := range cfg.Settings {
		s.args = append(s.args, "-c", name+"="+value)
	}
	if err := s.account.WriteFile(rules, "local all,replication all trust\n"); err != nil {
		return err
	}
	return s.launch()
}

func (s *Server) configure(extra map[string]string) error {
	settings := map[string]string{"fsync": "off"}
	maps.Copy(settings, extra)
	path := filepath.Join(s.data, "postgresql.conf")
	conf, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	quote := strings.NewReplacer(`\`, `\\`, `'`, `''`, "\n", `\n`)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		conf = fmt.Appendf(conf, "%s = '%s'\n", name, quote.Replace(settings[name]))
	}
	return os.WriteFile(path, conf, 0o600)
}

func (s *Server) serverCommand(program string, args ...string) *exec.Cmd {
	cmd := s.Command(program, args...)
	cmd.Env = append(envWithoutPostgres(), "LC_ALL=C")
	cmd.Dir = s.dir
	cmd.SysProcAttr = s.account.Attributes()
	return cmd
}

func (s *Server) launch() error {
	logPath := filepath.Join(s.dir, "server.log")
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	listen, socketDir, probe := "", "", loopback
	if s.password != "" {
		listen = loopback
	}
	if hasSockets {
		socketDir, probe = `"`+s.dir+`"`, s.dir
	}
	cmd := s.serverCommand("postgres", "-D", s.data, "-p", strconv.Itoa(s.port), "-h", listen, "-k", socketDir)
	cmd.Args = append(cmd.Args, s.args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // The log says more than the exit status.
		close(exited)
	}()

	deadline := time.After(startTimeout)
	for {
		select {
		case <-exited:
			text, _ := os.ReadFile(logPath)
			return fmt.Errorf("PostgreSQL did not start: %s", bytes.TrimSpace(text))
		case <-deadline:
			return fmt.Errorf("PostgreSQL did not accept connections within %v", startTimeout)
		case <-time.After(25 * time.Millisecond):
		}
		if s.Command("pg_isready", "-q", "-h", probe).Run() == nil {
			return nil
		}
	}
}

func (s *Server) stop(immediate bool) error {
	if s.process == nil {
		return nil
	}
	if err := s.signalStop(immediate); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-s.exited
	s.process = nil
	return nil
}

// Crash stops the server at once, without a checkpoint. Restart brings it back.
func (s *Server) Crash() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stop(true)
}

// Restart shuts the server down cleanly if it is running, and starts it again
// at the same address.
func (s *Server) Restart() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("the server is closed")
	}
	if err := s.stop(false); err != nil {
		return err
	}
	return s.launch()
}

// Close stops the server and removes its files. Further calls do nothing.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	defer s.dismissWatchdog()
	return errors.Join(s.stop(true), os.RemoveAll(s.dir))
}

// URL returns a connection URI for the superuser in the database db.
func (s *Server) URL(db string) string {
	if s.password != "" {
		return fmt.Sprintf("postgresql://%s:%s@%s:%d/%s?sslmode=disable", superuser, s.password, loopback, s.port, escape(db))
	}
	return fmt.Sprintf("postgresql://%s@/%s?host=%s&port=%d&sslmode=disable", superuser, escape(db), escape(s.dir), s.port)
}

// escape avoids the plus sign, which libpq does not read as a space.
func escape(s string) string {
	return strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
}

// Env returns this process's environment, with its PostgreSQL variables
// replaced by ones that lead to the server.
func (s *Server) Env() []string {
	env := append(envWithoutPostgres(), "PGUSER="+superuser, "PGPORT="+strconv.Itoa(s.port))
	if s.password != "" {
		return append(env, "PGHOST="+loopback, "PGPASSWORD="+s.password)
	}
	return append(env, "PGHOST="+s.dir)
}

func envWithoutPostgres() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "PG") && !strings.HasPrefix(v, "PGRUSH_")
	})
}

// Command prepares a program to run in Env. A bare name such as "pg_dump" means
// the program of the server's own version; a path is used as it is.
func (s *Server) Command(program string, args ...string) *exec.Cmd {
	if filepath.Base(program) == program {
		program = filepath.Join(s.bin, program)
	}
	cmd := exec.Command(program, args...)
	cmd.Env = s.Env()
	return cmd
}

// Exec runs a psql script in the database db, and stops at its first error. It
// returns the rows, one a line, with | between columns and no final newline.
func (s *Server) Exec(db, sql string) (string, error) {
	out, err := output(s.psql(db, sql))
	return strings.TrimSuffix(out, "\n"), err
}

func (s *Server) psql(db, script string) *exec.Cmd {
	cmd := s.Command("psql", "-XqAtw", "-v", "ON_ERROR_STOP=1")
	cmd.Env = append(cmd.Env, "PGDATABASE="+db)
	cmd.Stdin = strings.NewReader(script)
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), nil
}
