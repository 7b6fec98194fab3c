//go:build unix

package connect

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/restoretest"
)

// server has the roles alice, who needs her password over TCP, and bob, who needs a certificate.
type server struct {
	*restoretest.Server
	socketDir, data, port string
}

func startServer(t *testing.T, cfg restoretest.Config) server {
	t.Helper()
	cfg.TCP = true
	started, err := restoretest.Start(cfg)
	restoretest.Require(t, err)
	t.Cleanup(func() { must(t, started.Close()) })
	out, err := started.Exec("postgres", `SET password_encryption = 'scram-sha-256';
		CREATE ROLE alice LOGIN PASSWORD 'sesame'; CREATE ROLE bob LOGIN; SHOW data_directory; SHOW port`)
	must(t, err)
	data, port, _ := strings.Cut(out, "\n")
	return server{started, filepath.Dir(data), data, port}
}

func (s server) address(role string) string {
	return fmt.Sprintf("hostaddr=127.0.0.1 port=%s user=%s dbname=postgres ", s.port, role)
}

func value(ctx context.Context, conn *pgconn.PgConn, sql string) (string, error) {
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}

func askVia(ctx context.Context, d *Dialer, database, sql string) (string, error) {
	conn, err := d.Dial(ctx, database)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	return value(ctx, conn, sql)
}

func ask(t *testing.T, s Settings, sql string) (string, error) {
	t.Helper()
	d, err := New(s)
	must(t, err)
	return askVia(t.Context(), d, "", sql)
}

func wantAnswer(t *testing.T, s Settings, sql, want string) {
	t.Helper()
	if got, err := ask(t, s, sql); err != nil || got != want {
		t.Errorf("%q: %s gave %q, %v; want %q", s.Database, sql, got, err, want)
	}
}

func TestLogin(t *testing.T) {
	s := startServer(t, restoretest.Config{})
	alice := s.address("alice")
	socket := fmt.Sprintf("host='%s' port=%s user=alice dbname=postgres ", s.socketDir, s.port)

	t.Run("settings", func(t *testing.T) {
		isolate(t)
		owner, err := user.LookupId(strconv.Itoa(s.owner(t)))
		must(t, err)
		for settings, want := range map[string]string{
			alice + "password=sesame require_auth=scram-sha-256": "",
			alice + "password=sesame require_auth=md5":           "require_auth",
			alice + "password=sesame channel_binding=require":    "channel binding",
			alice + "password=sesame sslmode=require":            "refused TLS",
			alice + "password=sesame2":                           "password authentication failed",
			alice + "password=sesame dbname=absent":              `database "absent" does not exist`,
			alice:                                                "no password supplied",
			socket + "sslmode=verify-full":                       "",
			socket + "requirepeer=" + owner.Username:             "",
			socket + "requirepeer=somebody":                      "the server runs as",
			socket + "port=1":                                    "is the server running",
		} {
			_, err := ask(t, Settings{Database: settings}, "SELECT 1")
			wantError(t, err, want)
		}
	})

	t.Run("server errors stay typed", func(t *testing.T) {
		isolate(t)
		t.Setenv("PGPASSFILE", write(t, filepath.Join(t.TempDir(), "f"), "*:*:*:*:sesame2"))
		_, err := ask(t, Settings{Database: alice}, "SELECT 1")
		wantError(t, err, "the password came from")
		if sqlState(err) != codeWrongPassword {
			t.Errorf("%v does not unwrap to the server's error", err)
		}
	})

	t.Run("password file by database", func(t *testing.T) {
		write(t, filepath.Join(isolate(t), ".pgpass"), "127.0.0.1:"+s.port+":template1:alice:sesame\n")
		d, err := New(Settings{Database: alice})
		must(t, err)
		_, err = askVia(t.Context(), d, "template1", "SELECT 1")
		wantError(t, err, "")
		_, err = askVia(t.Context(), d, "", "SELECT 1")
		wantError(t, err, "no password supplied")
	})

	t.Run("prompt", func(t *testing.T) {
		isolate(t)
		for _, c := range []struct {
			name, database, variable string
			early                    bool
			prompts                  int32
		}{
			{name: "when needed", database: alice, prompts: 1},
			{name: "not under trust", database: socket},
			{name: "not with a password", database: alice, variable: "sesame"},
			{name: "early under trust", database: socket, early: true, prompts: 1},
			{name: "early beats the variable", database: alice, variable: "wrong", early: true, prompts: 1},
		} {
			t.Setenv("PGPASSWORD", c.variable)
			var prompts atomic.Int32
			d, err := New(Settings{Database: c.database, AskPassword: c.early, Password: func() (string, error) {
				prompts.Add(1)
				return "sesame", nil
			}})
			must(t, err)
			var wg sync.WaitGroup
			for range 3 {
				wg.Go(func() {
					_, err := askVia(t.Context(), d, "", "SELECT 1")
					wantError(t, err, "")
				})
			}
			wg.Wait()
			if prompts.Load() != c.prompts {
				t.Errorf("%s: %d prompts, want %d", c.name, prompts.Load(), c.prompts)
			}
		}
	})

	t.Run("environment and default socket", func(t *testing.T) {
		empty := isolate(t)
		socketDirs = []string{empty, s.socketDir}
		for name, v := range map[string]string{
			"PGPORT": s.port, "PGUSER": "alice", "PGDATESTYLE": "German", "PGTZ": "Asia/Tokyo", "PGGEQO": "off",
			"PGOPTIONS": "-c work_mem=9MB", "PGCLIENTENCODING": "LATIN1",
		} {
			t.Setenv(name, v)
		}
		wantAnswer(t, Settings{Database: "postgres"}, `SELECT string_agg(current_setting(s), '|')
			FROM unnest('{application_name,datestyle,timezone,geqo,work_mem,client_encoding}'::text[]) s`,
			"pgrush|German, DMY|Asia/Tokyo|off|9MB|LATIN1")
	})

	t.Run("literal database name", func(t *testing.T) {
		isolate(t)
		_, err := s.Exec("postgres", `CREATE DATABASE "dbname=postgres"`)
		must(t, err)
		d, err := New(Settings{Database: s.URL("postgres")})
		must(t, err)
		if got, err := askVia(t.Context(), d, "dbname=postgres", "SELECT current_database()"); got != "dbname=postgres" {
			t.Errorf("reached %q, %v", got, err)
		}
	})

	t.Run("notices and cancellation", func(t *testing.T) {
		isolate(t)
		for _, database := range []string{socket, alice + "password=sesame"} {
			wantCancellable(t, database)
		}
	})
}

// wantCancellable cancels a statement once its notice shows that it is running.
func wantCancellable(t *testing.T, database string) {
	t.Helper()
	var conn *pgconn.PgConn
	d, err := New(Settings{Database: database, OnNotice: func(*pgconn.Notice) { must(t, conn.CancelRequest(t.Context())) }})
	must(t, err)
	conn, err = d.Dial(t.Context(), "")
	must(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	_, err = conn.Exec(t.Context(), "DO $$BEGIN RAISE NOTICE 'running'; PERFORM pg_sleep(30); END$$").ReadAll()
	wantError(t, err, "canceling statement")
}

func TestSeveralHosts(t *testing.T) {
	a := startServer(t, restoretest.Config{})
	b := startServer(t, restoretest.Config{})
	_, err := a.Exec("postgres", "ALTER ROLE alice SET default_transaction_read_only = on")
	must(t, err)
	empty := isolate(t)
	both := fmt.Sprintf("user=alice dbname=postgres host='%s,%s,%s' port=1,%s,%s ", empty, a.socketDir, b.socketDir, a.port, b.port)

	wantAnswer(t, Settings{Database: both}, "SHOW port", a.port)
	wantAnswer(t, Settings{Database: both + "target_session_attrs=read-write"}, "SHOW port", b.port)
	wantAnswer(t, Settings{Database: both + "target_session_attrs=prefer-standby"}, "SHOW port", a.port)

	seen := map[string]bool{}
	for round := 0; round < 3 || len(seen) < 2; round++ {
		if round == 60 {
			t.Fatal("load_balance_hosts=random always chose one server")
		}
		d, err := New(Settings{Database: both + "load_balance_hosts=random"})
		must(t, err)
		ports := make([]string, 6)
		var wg sync.WaitGroup
		for i := range ports {
			wg.Go(func() { ports[i], _ = askVia(t.Context(), d, "", "SHOW port") })
		}
		wg.Wait()
		for _, port := range ports {
			if port == "" || port != ports[0] {
				t.Fatalf("one dialer reached the ports %q", ports)
			}
		}
		seen[ports[0]] = true
	}

	d, err := New(Settings{Database: both})
	must(t, err)
	_, err = askVia(t.Context(), d, "", "SELECT 1")
	must(t, err)
	must(t, a.Crash())
	_, err = askVia(t.Context(), d, "", "SELECT 1")
	wantError(t, err, "is the server running")
}

func TestSilentServer(t *testing.T) {
	isolate(t)
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer func() { _ = l.Close() }()
	address := fmt.Sprintf("host=127.0.0.1 port=%d ", l.Addr().(*net.TCPAddr).Port)

	_, err = ask(t, Settings{Database: address + "connect_timeout=1"}, "SELECT 1")
	wantError(t, err, "connect_timeout")

	d, err := New(Settings{Database: address})
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(10*time.Millisecond, cancel)
	if _, err := d.Dial(ctx, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled Dial gave %v", err)
	}
}

// owner returns the user that the server runs as.
func (s server) owner(t *testing.T) int {
	t.Helper()
	info, err := os.Stat(s.data)
	must(t, err)
	return int(info.Sys().(*syscall.Stat_t).Uid)
}
