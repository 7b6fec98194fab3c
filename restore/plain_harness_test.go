package restore_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func saveScript(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "script.sql")
	restoretest.Require(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	restoretest.Require(t, err)
	return string(text)
}

func gzipped(t *testing.T, path string) string {
	t.Helper()
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, err := w.Write([]byte(readFile(t, path)))
	restoretest.Require(t, errors.Join(err, w.Close()))
	return saveScript(t, packed.String())
}

var ownDatabase = regexp.MustCompile(`\bdb\d+`)

var psqlError = regexp.MustCompile(`(?m)^psql:.*?:\d+: ERROR:  (.*)$`)

// runPsql runs a script as the judge does, and returns the first line of each error, sorted.
func runPsql(t *testing.T, db database, path string) (messages []string) {
	t.Helper()
	bin, err := restoretest.BinDir("")
	restoretest.Require(t, err)
	cmd := db.server.Command(filepath.Join(bin, "psql"), "-X", "-q", "-o", os.DevNull, "-d", db.name, "-f", path)
	cmd.Env = append(cmd.Env, "LC_ALL=C")
	log, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		restoretest.Require(t, err)
	}
	for _, match := range psqlError.FindAllSubmatch(log, -1) {
		messages = append(messages, ownDatabase.ReplaceAllString(string(match[1]), "DB"))
	}
	slices.Sort(messages)
	return messages
}

// plainOptions returns the options for a way. A pipe is gzipped, and has so little memory that a dump takes several parts.
func plainOptions(t *testing.T, db database, path, flags string, w way) restore.Options {
	t.Helper()
	o := optionsFor(t, flags)
	o.Source.Path, o.Target.Database, o.Load.Jobs = path, db.url(), w.jobs
	if w.pipe {
		o.Source.Path, o.Source.Reader = "", pipeFrom(t, gzipped(t, path))
		o.Source.IO.Memory = 1 << 20
	}
	if w.split {
		o.Load.Split = 16 << 10
	}
	return o
}

// runPlain returns the report and, as runPsql does, the errors.
func runPlain(t *testing.T, o restore.Options) (report *restore.Report, messages []string, err error) {
	t.Helper()
	// Only there to turn a deadlock into a failure.
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	o.OnEvent = func(e restore.Event) {
		if e.Failure != nil {
			message, _, _ := strings.Cut(e.Failure.Message, "\n")
			messages = append(messages, ownDatabase.ReplaceAllString(message, "DB"))
		}
	}
	report, err = restore.Run(ctx, o)
	if report.ErrorCount() != len(messages) {
		t.Errorf("the report counts %d errors, and there were events for %q", report.ErrorCount(), messages)
	}
	slices.Sort(messages)
	return report, messages, err
}

var plainWays = []way{oneJob, splitUp, {jobs: 1, pipe: true}, fromPipe}

// equalsPsql demands psql's database and psql's errors in each way, and returns those errors. A quick run takes one of the ways.
func equalsPsql(t *testing.T, s *restoretest.Server, path, create string, ways ...way) []string {
	t.Helper()
	judged := newDatabase(t, s, create)
	wantErrors := runPsql(t, judged, path)
	want := outcome{snapshot: judged.snapshot(t)}
	for _, w := range oneOrAll(t, ways) {
		db := newDatabase(t, s, create)
		_, gotErrors, err := runPlain(t, plainOptions(t, db, path, "", w))
		if err != nil || !slices.Equal(gotErrors, wantErrors) {
			t.Errorf("%v: %v; the errors differ (-psql +pgrush):\n%.2000s", w, err, cmp.Diff(wantErrors, gotErrors))
		}
		want.mustEqual(t, outcome{snapshot: db.snapshot(t)})
	}
	return wantErrors
}

// unaccounted returns the lines of a listing for SQL that no header accounts for.
func unaccounted(t *testing.T, path string) []string {
	t.Helper()
	var listing strings.Builder
	_, err := restore.List(t.Context(), &listing, restore.Options{Source: restore.Source{Path: path}})
	restoretest.Require(t, err)
	return regexp.MustCompile(`(?m)^\d+; 0 0 SQL .*`).FindAllString(listing.String(), -1)
}

// caseOn builds as much of a hard case as a version can.
func caseOn(t *testing.T, version, script string) database {
	t.Helper()
	s := sharedServer(t, version)
	if version != "9.6" {
		return sourceDatabase(t, s, script)
	}
	db := newDatabase(t, s)
	loadingScript.Lock()
	defer loadingScript.Unlock()
	runPsql(t, db, saveScript(t, strings.ReplaceAll(readFile(t, script), "ON_ERROR_STOP on", "ON_ERROR_STOP off")))
	return db
}

// twoTables has a table that is large enough to freeze and to split.
const twoTables = `CREATE TABLE big (id int PRIMARY KEY, v text); CREATE INDEX ON big (v); INSERT INTO big SELECT g, md5(g::text) FROM generate_series(1, 40000) g;
	CREATE TABLE small (id serial PRIMARY KEY, big int REFERENCES big); INSERT INTO small (big) VALUES (1), (2), (3);`

func twoTablesDump(t *testing.T, flags ...string) (*restoretest.Server, string) {
	t.Helper()
	s := sharedServer(t, installed)
	source := database{s, sources.get(t, "two tables", func() (string, error) {
		name := uniqueName("source")
		_, err := s.Exec("postgres", fmt.Sprintf("CREATE DATABASE %[1]s;\n\\connect %[1]s\n%s", name, twoTables))
		return name, err
	})}
	return s, source.dump(t, append(flags, "-Fp")...)
}
