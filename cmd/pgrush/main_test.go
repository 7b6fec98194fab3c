package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// TestMain puts this binary on PATH as pgrush, so that tests meet the real process.
func TestMain(m *testing.M) {
	testscript.Main(suite{m}, map[string]func(){"pgrush": main, "pg_restore_link": asPgRestore})
}

// asPgRestore is the program behind a link of that name. The name itself would hide the real one from the tests.
func asPgRestore() {
	os.Args[0] = "pg_restore"
	main()
}

// The race detector otherwise holds every successful exit for a second.
const raceOptions = "atexit_sleep_ms=0"

type suite struct{ *testing.M }

func (s suite) Run() int {
	if err := os.Setenv("GORACE", raceOptions); err != nil {
		panic(err)
	}
	status := s.M.Run()
	var err error
	if fixtures.server != nil {
		err = errors.Join(fixtures.server.Close(), os.RemoveAll(fixtures.dir))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return status
}

var fixtures struct {
	once   sync.Once
	server *restoretest.Server
	dir    string
	err    error
}

const fixtureSQL = `
CREATE DATABASE shop;
CREATE DATABASE wide;
CREATE DATABASE awkward;
CREATE ROLE gone;
\connect shop
CREATE TABLE items (id int PRIMARY KEY, name text);
INSERT INTO items SELECT g, 'item ' || g FROM generate_series(1, 1200) g;
\connect wide
CREATE TABLE rows AS SELECT g, repeat(md5(g::text), 3) FROM generate_series(1, 100000) g;
\connect awkward
CREATE TABLE U&"red\001b[31m" (a int);
ALTER TABLE U&"red\001b[31m" OWNER TO gone;
CREATE FOREIGN DATA WRAPPER w;
CREATE SERVER s FOREIGN DATA WRAPPER w;
CREATE USER MAPPING FOR gone SERVER s OPTIONS (password 'hunter2');
`

func makeFixtures() (err error) {
	fixtures.server, err = restoretest.Start(restoretest.Config{TCP: true})
	if err != nil {
		return err
	}
	fixtures.dir, err = os.MkdirTemp("", "pgrush-fixtures")
	if err != nil {
		return err
	}
	if _, err := fixtures.server.Exec("postgres", fixtureSQL); err != nil {
		return err
	}
	for name, args := range map[string][]string{
		"shop.dump":    {"-Fc", "shop"},
		"shop.dir":     {"-Fd", "shop"},
		"wide.dump":    {"-Fc", "-Z0", "wide"},
		"awkward.dump": {"-Fc", "awkward"},
	} {
		dump := fixtures.server.Command("pg_dump", append([]string{"-f", filepath.Join(fixtures.dir, name)}, args...)...)
		if out, err := dump.CombinedOutput(); err != nil {
			return fmt.Errorf("pg_dump: %w: %s", err, out)
		}
	}
	_, err = fixtures.server.Exec("postgres", "DROP DATABASE awkward;\nDROP ROLE gone;")
	return err
}

// server returns the server that all tests share.
func server(t *testing.T) *restoretest.Server {
	fixtures.once.Do(func() { fixtures.err = makeFixtures() })
	restoretest.Require(t, fixtures.err)
	return fixtures.server
}

func readReport(t *testing.T, path string) (report restore.Report) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &report)
	}
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestScriptsWithoutServer(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script/offline",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", raceOptions)
			return nil
		},
	})
}

// Each script gets its own copy of the archives, and the command "sql DATABASE TEXT".
func TestScriptsWithServer(t *testing.T) {
	s := server(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script/online",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", raceOptions)
			for _, variable := range s.Env() {
				if strings.HasPrefix(variable, "PG") {
					env.Vars = append(env.Vars, variable)
				}
			}
			return os.CopyFS(env.WorkDir, os.DirFS(fixtures.dir))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"sql": func(ts *testscript.TestScript, _ bool, args []string) {
				out, err := s.Exec(args[0], args[1])
				ts.Check(err)
				fmt.Fprintln(ts.Stdout(), out)
			},
			"halve": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.Truncate(ts.MkAbs(args[0]), int64(len(ts.ReadFile(args[0]))/2)))
			},
		},
	})
}

func TestOwnReportsHaveTheLibrarysVersion(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.json")
	if err := exec.Command("pgrush", "-l", "--report", path, path+".absent").Run(); err == nil {
		t.Fatal("listed an archive that does not exist")
	}
	if got := readReport(t, path).Version; got != reportVersion {
		t.Errorf("the library writes version %d, and the command %d", got, reportVersion)
	}
}
