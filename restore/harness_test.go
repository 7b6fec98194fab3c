package restore_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/restoretest"
)

var (
	scratchDir string
	serial     atomic.Int64
	servers    memo[*restoretest.Server]
	dumps      memo[string]
	sources    memo[string]
	// Scripts create roles, which all of a server's databases share.
	loadingScript sync.Mutex
)

func TestMain(m *testing.M) {
	if job := os.Getenv(resumableVariable); job != "" {
		os.Exit(resumableProcess(job))
	}
	for _, v := range os.Environ() {
		if name, _, _ := strings.Cut(v, "="); strings.HasPrefix(name, "PG") && !strings.HasPrefix(name, "PGRUSH_") {
			_ = os.Unsetenv(name)
		}
	}
	var err error
	scratchDir, err = os.MkdirTemp("", "pgrush-dumps-")
	if err != nil {
		panic(err)
	}
	defer func() {
		for _, start := range servers.results {
			if s, err := start(); err == nil {
				_ = s.Close()
			}
		}
		_ = os.RemoveAll(scratchDir)
	}()
	m.Run()
}

// memo computes each key's value once for all tests.
type memo[V any] struct {
	mu      sync.Mutex
	results map[string]func() (V, error)
}

func (m *memo[V]) get(t testing.TB, key string, compute func() (V, error)) V {
	t.Helper()
	m.mu.Lock()
	if m.results == nil {
		m.results = map[string]func() (V, error){}
	}
	if m.results[key] == nil {
		m.results[key] = sync.OnceValues(compute)
	}
	result := m.results[key]
	m.mu.Unlock()
	v, err := result()
	restoretest.Require(t, err)
	return v
}

// sharedServer returns the server of a version that all tests share. A test
// that stops a server or changes its settings starts its own.
func sharedServer(t testing.TB, version string) *restoretest.Server {
	t.Helper()
	bin, err := restoretest.BinDir(version)
	restoretest.Require(t, err)
	return servers.get(t, bin, func() (*restoretest.Server, error) {
		return restoretest.Start(restoretest.Config{Version: version, Settings: map[string]string{
			"autovacuum":       "off",
			"full_page_writes": "off",
			"max_connections":  strconv.Itoa(max(100, 10*runtime.GOMAXPROCS(0))),
		}})
	})
}

// database is one database on a server.
type database struct {
	server *restoretest.Server
	name   string
}

func uniqueName(prefix string) string { return fmt.Sprintf("%s%d", prefix, serial.Add(1)) }

// newDatabase creates a database for the length of the test. The clauses follow CREATE DATABASE.
func newDatabase(t testing.TB, s *restoretest.Server, clauses ...string) database {
	t.Helper()
	db := database{s, uniqueName("db")}
	if majorVersion(t, s) >= 15 {
		clauses = append(clauses, "STRATEGY file_copy") // half the work of the default
	}
	administer(t, s, "CREATE DATABASE "+db.name+" "+strings.Join(clauses, " "))
	t.Cleanup(func() { db.drop(t) })
	return db
}

func (db database) url() string { return db.server.URL(db.name) }

func (db database) drop(t testing.TB) {
	t.Helper()
	administer(t, db.server, "DROP DATABASE IF EXISTS "+db.name)
}

// administer runs one statement without starting psql, which would cost as much as the statement.
func administer(t testing.TB, s *restoretest.Server, sql string) {
	t.Helper()
	ctx := context.Background() // the test's own has ended when its cleanup runs
	conn, err := pgconn.Connect(ctx, s.URL("postgres"))
	restoretest.Require(t, err)
	restoretest.Require(t, errors.Join(conn.Exec(ctx, sql).Close(), conn.Close(ctx)))
}

// exec runs a psql script and returns its rows.
func (db database) exec(t testing.TB, sql string) string {
	t.Helper()
	out, err := db.server.Exec(db.name, sql)
	restoretest.Require(t, err)
	return out
}

func (db database) snapshot(t testing.TB) string {
	t.Helper()
	text, err := db.server.Snapshot(db.name)
	restoretest.Require(t, err)
	return text
}

// toPipe among dump's flags makes pg_dump write to a pipe, so that it records no offsets.
const toPipe = "|"

// dump runs the server's own pg_dump, and returns the archive's path. The
// default format is custom. Equal calls share one archive, so do not change it.
func (db database) dump(t testing.TB, flags ...string) string {
	t.Helper()
	needsFlags(t, flags)
	return dumps.get(t, fmt.Sprintf("%p %s %q", db.server, db.name, flags), func() (string, error) {
		path := filepath.Join(scratchDir, uniqueName("archive"))
		cmd := db.server.Command("pg_dump", "-Fc", "-d", db.name)
		piped := false
		for _, flag := range flags {
			if flag == toPipe {
				piped = true
			} else {
				cmd.Args = append(cmd.Args, flag)
			}
		}
		if !piped {
			cmd.Args = append(cmd.Args, "-f", path)
		}
		var stderr strings.Builder
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if strings.Contains(stderr.String(), "this build does not support") {
			return "", fmt.Errorf("pg_dump was built without a codec: a fuller %w: %s", restoretest.ErrNotInstalled, &stderr)
		}
		if err != nil {
			return "", fmt.Errorf("%v: %w: %s", cmd, err, &stderr)
		}
		if piped {
			err = os.WriteFile(path, out, 0o600)
		}
		return path, err
	})
}

// storeScript builds a database with one of everything, on any version.
const storeScript = "testdata/store.sql"

// sourceDatabase returns a shared database that a script file has built. Do not change it.
func sourceDatabase(t testing.TB, s *restoretest.Server, script string) database {
	t.Helper()
	return database{s, sources.get(t, fmt.Sprintf("%p %s", s, script), func() (string, error) {
		sql, err := os.ReadFile(script)
		if err != nil {
			return "", err
		}
		loadingScript.Lock()
		defer loadingScript.Unlock()
		name := uniqueName("source")
		_, err = s.Exec("postgres", fmt.Sprintf("CREATE DATABASE %[1]s;\n\\connect %[1]s\n%s", name, sql))
		return name, err
	})}
}

// hardCase returns the script in testdata/cases whose name starts with prefix.
func hardCase(t testing.TB, prefix string) string {
	t.Helper()
	return hardCases(t, prefix)[0]
}

func hardCases(t testing.TB, prefix string) []string {
	t.Helper()
	scripts, _ := filepath.Glob(filepath.Join("..", "testdata", "cases", prefix+"*.sql"))
	if len(scripts) == 0 {
		t.Fatalf("no case starts with %q", prefix)
	}
	return scripts
}

// corpusDir returns the folder of archives made elsewhere, or skips the test.
func corpusDir(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("PGRUSH_CORPUS")
	if dir == "" {
		t.Skip("PGRUSH_CORPUS is not set")
	}
	return dir
}

// pipeFrom returns the reading end of a pipe that carries a file.
func pipeFrom(t testing.TB, path string) io.Reader {
	t.Helper()
	file, err := os.Open(path)
	restoretest.Require(t, err)
	r, w, err := os.Pipe()
	restoretest.Require(t, err)
	var feeding sync.WaitGroup
	feeding.Go(func() {
		_, _ = io.Copy(w, file) // The reader may stop early.
		_, _ = w.Close(), file.Close()
	})
	t.Cleanup(func() {
		_ = r.Close()
		feeding.Wait()
	})
	return r
}

// eventually polls until done, and reports whether that came within a minute.
func eventually(done func() bool) bool {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// await fails the test unless done comes true. It does not end the test, because callbacks call it from other goroutines.
func await(t testing.TB, done func() bool) {
	t.Helper()
	if !eventually(done) {
		t.Error("waited a minute in vain")
	}
}

// parallel runs a subtest beside its siblings.
func parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}
