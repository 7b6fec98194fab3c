//go:build unix

package restore_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Every value that must not get through has this in it. The tables hold it wherever a dump can: in rows of all kinds, and in statistics.
const (
	marked    = "sekrit"
	markedSQL = `CREATE TABLE users (id int PRIMARY KEY, email varchar(40) NOT NULL UNIQUE, name text, phone text, note text, loud text GENERATED ALWAYS AS (upper(name)) STORED);
	INSERT INTO users SELECT g, 'sekrit' || g || '@example.org', 'sekrit' || g % 5, CASE WHEN g % 2 = 0 THEN E'sekrit\t\\' || g % 7 END, 'kept' || g FROM generate_series(1, 3000) g;
	CREATE INDEX ON users (lower(name)); CREATE STATISTICS contact ON name, phone FROM users;
	CREATE TABLE admins (level int) INHERITS (users); INSERT INTO admins (id, email, name) VALUES (0, 'sekrit@example.org', 'sekrit');
	CREATE TABLE logins (at int, email text REFERENCES users (email)) PARTITION BY RANGE (at);
	CREATE TABLE early PARTITION OF logins FOR VALUES FROM (0) TO (1000); CREATE TABLE late (email text, at int); ALTER TABLE logins ATTACH PARTITION late DEFAULT;
	INSERT INTO logins SELECT id, email FROM ONLY users;
	CREATE VIEW names AS SELECT name, email FROM users; CREATE MATERIALIZED VIEW frequent AS SELECT name, count(*) FROM names GROUP BY 1;
	CREATE TABLE plain AS SELECT 'kept' || g % 3 AS word FROM generate_series(1, 30) g; ANALYZE;`
)

var markedMasks = restore.Masking{Rules: []string{"users.email=email", "public.users.name=null", "users.phone=hash", "logins.email=email"}}

// filesWith lists the files beneath a directory that hold a text, in either case.
func filesWith(t *testing.T, dir, text string) (names []string) {
	t.Helper()
	restoretest.Require(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(text)) || bytes.Contains(content, []byte(strings.ToUpper(text))) {
			names = append(names, strings.TrimPrefix(path, dir))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // the server has removed it since
		}
		return err
	}))
	return names
}

// runUnmarked fails the test if a message or the report has the mark.
func runUnmarked(t *testing.T, o restore.Options) *restore.Report {
	t.Helper()
	var said strings.Builder
	o.Mask, o.Statements.Verbose = markedMasks, true
	o.OnEvent = func(e restore.Event) { fmt.Fprintf(&said, "%+v %+v\n", e, e.Failure) }
	report, err := restore.Run(t.Context(), o)
	restoretest.Require(t, cmp.Or(err, json.NewEncoder(&said).Encode(report)))
	if strings.Contains(said.String(), marked) {
		t.Errorf("a real value was shown:\n%s", &said)
	}
	return report
}

func wantMaskedRows(t *testing.T, db database) {
	t.Helper()
	const sql = `SELECT count(*), count(DISTINCT email), count(name), count(loud), count(phone), count(DISTINCT phone), count(*) FILTER (WHERE note = 'kept' || id),
		(SELECT count(*) FROM logins l JOIN users u USING (email) WHERE at = id), (SELECT count FROM frequent) FROM users WHERE email ~ '^[a-z0-9]{16}@example.invalid$'`
	if got, want := db.exec(t, sql), "3001|3001|0|0|1500|7|3000|3000|3001"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMarkedValuesReachNoFileOfTheServer(t *testing.T) {
	t.Parallel()
	source := newDatabase(t, sharedServer(t, installed))
	source.exec(t, markedSQL)
	var flags []string
	if majorVersion(t, source.server) >= 18 {
		flags = []string{"--statistics"}
	}
	archive := source.dump(t, flags...)
	script := source.dump(t, append(flags, "-Fp", "--load-via-partition-root")...)

	s := ownServer(t, map[string]string{"logging_collector": "on", "log_statement": "all"})
	for name, change := range map[string]func(*restore.Options){
		"archive": func(o *restore.Options) { o.Load.Jobs, o.Load.Split, o.Load.Analyze = 2, 16<<10, true },
		"swap":    func(o *restore.Options) { o.Load.Swap, o.Source.Path = true, gzipped(t, script) },
		"piped":   func(o *restore.Options) { o.Source = restore.Source{Reader: pipeFrom(t, script)} },
		"sifted":  func(o *restore.Options) { o.Load.Where = "true" },
		"verbatim": func(o *restore.Options) {
			o.Source.Path = saveScript(t, strings.Replace(readFile(t, script), "\n-- Data for ", "\nSELECT 1;\n-- Data for ", 1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := database{s, name}
			administer(t, s, "CREATE DATABASE "+name)
			o := restore.Options{Source: restore.Source{Path: archive}, Target: restore.Target{Database: db.url()}}
			change(&o)
			if report := runUnmarked(t, o); !report.Succeeded() {
				t.Fatalf("errors: %+v", report.Errors)
			}
			wantMaskedRows(t, db)
			if got := db.exec(t, "SELECT count(*) FROM pg_stats WHERE tablename = 'plain'"); flags != nil && name != "sifted" && got != "1" {
				t.Errorf("an unmasked table has %s statistics", got)
			}
		})
	}

	// A refusal quotes the row.
	db := newDatabase(t, s)
	mustSucceed(t, restore.Options{Source: restore.Source{Path: archive}, Target: restore.Target{Database: db.url()}, Select: optionsFor(t, "-s").Select})
	db.exec(t, "ALTER TABLE users ADD CHECK (id < 2000)")
	report := runUnmarked(t, restore.Options{Source: restore.Source{Path: archive}, Target: restore.Target{Database: db.url()}, Select: restore.Selection{NoSchema: true}})
	if !slices.ContainsFunc(report.Errors, func(f restore.Failure) bool { return strings.Contains(f.Detail, "kept2000") }) {
		t.Errorf("no error quotes the row: %+v", report.Errors)
	}

	dir := db.exec(t, "CHECKPOINT; SHOW data_directory")
	if found := filesWith(t, dir, marked); len(found) > 0 {
		t.Errorf("real values are in %s", found)
	}
	for _, place := range []string{"base", "pg_wal", "log"} {
		if len(filesWith(t, filepath.Join(dir, place), "kept2000")) == 0 {
			t.Errorf("the search does not find even an unmasked value in %s", place)
		}
	}
}

func TestMarkedValuesReachNoPageAndNoScript(t *testing.T) {
	t.Parallel()
	source := newDatabase(t, sharedServer(t, installed))
	source.exec(t, markedSQL)
	d := intoNewDir(t, installed, source.dump(t))
	d.DataDir.Pages = restore.PagesOn
	report := runUnmarked(t, d.Options)
	wantMethod(t, report, "TABLE DATA", "late", "pages")
	if found := filesWith(t, d.DataDir.Path, marked); len(found) > 0 {
		t.Errorf("real values are in %s", found)
	}
	wantMaskedRows(t, database{d.start(t), report.DataDir.Database})

	for _, format := range []string{"-Fc", "-Fp"} {
		var script strings.Builder
		_, err := restore.Script(t.Context(), &script, restore.Options{Source: restore.Source{Path: source.dump(t, format)}, Mask: markedMasks})
		if err != nil || strings.Contains(script.String(), marked) {
			t.Fatalf("%s: the script has real values, or: %v", format, err)
		}
		db := newDatabase(t, source.server)
		db.exec(t, strings.Replace(script.String(), "SET transaction_timeout = 0;", "", 1)) // which is new in PostgreSQL 17
		wantMaskedRows(t, db)
	}
}

func TestResumeNeedsTheSameMasksAndKey(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	source, db := newDatabase(t, s), newDatabase(t, s)
	source.exec(t, markedSQL)
	mended := filepath.Join(t.TempDir(), "after.sql")
	restoretest.Require(t, os.WriteFile(mended, []byte("SELECT 1/0"), 0o600))
	run := func(resume bool, key string, rules ...string) (*restore.Report, error) {
		return restore.Run(t.Context(), restore.Options{
			Source: restore.Source{Path: source.dump(t)}, Target: restore.Target{Database: db.url()}, Hooks: restore.Hooks{After: mended},
			Load: restore.Load{Resume: resume}, Mask: restore.Masking{Rules: rules, Key: []byte(key)},
		})
	}
	if report, err := run(false, "", markedMasks.Rules...); err == nil || !strings.Contains(report.Advice, "cannot be continued") {
		t.Fatalf("with a random key: %v; %s", err, report.Advice)
	}
	db = newDatabase(t, s)
	if _, err := run(true, "", markedMasks.Rules...); err == nil || !strings.Contains(err.Error(), "needs --mask-key") {
		t.Fatalf("--resume without a key: %v", err)
	}
	if _, err := run(false, "one", markedMasks.Rules...); err == nil {
		t.Fatal("the file did not fail")
	}
	restoretest.Require(t, os.WriteFile(mended, []byte("SELECT 1"), 0o600))
	for key, rules := range map[string][]string{"two": markedMasks.Rules, "one": {"users.name=null"}, "": nil} {
		if _, err := run(true, key, rules...); err == nil || !strings.Contains(err.Error(), "different options") {
			t.Errorf("key %q, masks %s: %v", key, rules, err)
		}
	}
	_, err := run(true, "one", `"logins".email=email`, "users.phone=hash", "public.users.name=null", "users.email=email")
	restoretest.Require(t, err)
	wantMaskedRows(t, db)
}
