// Package pgbouncertest runs a real PgBouncer in front of a test server.
//
// The pooler listens on a free loopback port, and takes the server's superuser
// with a random password. It stops when the test ends, or when the test's
// process is killed.
package pgbouncertest

import (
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
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore/internal/testkit/testhost"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Mode says how long a client keeps a server connection.
type Mode string

// The values of PgBouncer's pool_mode.
const (
	Session     Mode = "session"
	Transaction Mode = "transaction"
	Statement   Mode = "statement"
)

// Config describes a pooler.
type Config struct {
	Mode Mode
	// Size is the number of server connections for each database.
	Size int
	// Settings are further lines for the [pgbouncer] section, such as query_wait_timeout.
	Settings map[string]string
}

// Pooler is a running PgBouncer.
type Pooler struct {
	server   *restoretest.Server
	port     int
	password string
	logPath  string
}

const superuser = "postgres"

var errPortTaken = errors.New("another process took the port")

// Start returns once the pooler accepts clients for any database of the server.
// Without PgBouncer, it skips the test, or fails it under CI.
//
// The pooler keeps its server connections open, which blocks DROP DATABASE.
// Start it after creating the test's databases, so that it stops before they go.
func Start(tb testing.TB, server *restoretest.Server, cfg Config) *Pooler {
	tb.Helper()
	program := findProgram(tb)
	for range 5 {
		p := &Pooler{server: server, password: rand.Text()}
		err := p.launch(tb, program, cfg)
		if !errors.Is(err, errPortTaken) {
			restoretest.Require(tb, err)
			return p
		}
	}
	tb.Fatal(errPortTaken)
	return nil
}

func findProgram(tb testing.TB) string {
	tb.Helper()
	// Debian installs it outside the PATH of ordinary users.
	for _, name := range []string{"pgbouncer", "/usr/sbin/pgbouncer"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const reason = "PgBouncer is not installed"
	if testhost.UnderCI() {
		tb.Fatal(reason)
	}
	tb.Skip(reason)
	return ""
}

func (p *Pooler) launch(tb testing.TB, program string, cfg Config) error {
	account, err := testhost.ServerAccount()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(account.TempDir(), "pgrush-pooler-")
	if err != nil {
		return err
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	p.port, err = testhost.FreePort()
	if err != nil {
		return err
	}
	p.logPath = filepath.Join(dir, "log")
	users, ini := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	err = errors.Join(
		account.Own(dir),
		account.WriteFile(users, fmt.Sprintf("%q %q\n", superuser, p.password)),
		account.WriteFile(ini, p.configuration(cfg, users)))
	if err != nil {
		return err
	}

	log, err := os.Create(p.logPath)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(program, ini)
	cmd.Dir, cmd.SysProcAttr, cmd.Stderr = dir, account.Attributes(), log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The log says more than the exit status.
		close(exited)
	}()
	tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	dismiss, err := account.Watchdog(`kill -9 "$1"; rm -rf "$2"`, strconv.Itoa(cmd.Process.Pid), dir)
	if err != nil {
		return err
	}
	tb.Cleanup(dismiss)
	return p.awaitStart(exited)
}

func (p *Pooler) configuration(cfg Config, usersPath string) string {
	env := map[string]string{}
	for _, variable := range p.server.Env() {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	ini := fmt.Sprintf("[databases]\n* = host='%s' port=%s user=%s", env["PGHOST"], env["PGPORT"], superuser)
	if env["PGPASSWORD"] != "" {
		ini += " password=" + env["PGPASSWORD"]
	}
	ini += "\n[pgbouncer]\n"

	settings := map[string]string{
		"listen_addr": testhost.Loopback, "listen_port": strconv.Itoa(p.port), "unix_socket_dir": "",
		"auth_type": "md5", "auth_file": usersPath, "admin_users": superuser,
		"pool_mode": string(cfg.Mode), "default_pool_size": strconv.Itoa(cfg.Size),
	}
	maps.Copy(settings, cfg.Settings)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		ini += name + " = " + settings[name] + "\n"
	}
	return ini
}

// awaitStart reads the log, because a dial could reach another process that took the port.
func (p *Pooler) awaitStart(exited <-chan struct{}) error {
	deadline := time.After(time.Minute)
	for !strings.Contains(p.Log(), "process up") {
		select {
		case <-exited:
			if strings.Contains(p.Log(), "Address already in use") {
				return errPortTaken
			}
			return fmt.Errorf("PgBouncer did not start: %s", p.Log())
		case <-deadline:
			return fmt.Errorf("PgBouncer did not start within a minute: %s", p.Log())
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

// URL returns a connection URI that leads through the pooler to the database db.
// The database "pgbouncer" is the pooler's own console.
func (p *Pooler) URL(db string) string {
	return fmt.Sprintf("postgresql://%s:%s@%s:%d/%s?sslmode=disable", superuser, p.password, testhost.Loopback, p.port, url.PathEscape(db))
}

// Exec is like the server's Exec, but goes through the pooler.
func (p *Pooler) Exec(db, sql string) (string, error) {
	cmd := p.server.Command("psql", "-XqAtw", "-v", "ON_ERROR_STOP=1", "-d", p.URL(db))
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(sql), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("psql: %w: %s", err, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// Log returns what PgBouncer has logged so far.
func (p *Pooler) Log() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}
