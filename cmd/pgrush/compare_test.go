//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

const bankSQL = `CREATE SCHEMA "it's"; CREATE TABLE users (id int PRIMARY KEY, name text); CREATE TABLE accounts (id int PRIMARY KEY, owner int REFERENCES users);
CREATE TABLE "it's".log (line text) PARTITION BY LIST (line); CREATE TABLE old_log PARTITION OF "it's".log DEFAULT;
CREATE TABLE notes (id serial PRIMARY KEY, owner int REFERENCES users);
INSERT INTO users VALUES (1, 'Ann'), (2, NULL), (3, E'<a\tb>'); INSERT INTO accounts VALUES (1, 3); INSERT INTO old_log VALUES ('a'), ('a'), ('b'); INSERT INTO notes VALUES (DEFAULT, 3);`

func TestCompareWritesTheRowsAndPutsThemBack(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, bankSQL, format, "--create")
		s.target = s.source
		file, report := s.file(`{"schema":"of an earlier run"}`), filepath.Join(t.TempDir(), "report.json")
		restoretest.Require(t, os.Chmod(file, 0o644))
		compare := func() ending { return s.run([]string{"--compare", "--differences=" + file, "--report=" + report}) }
		compare().exits(0).says("No difference found", "4 of 4 tables", "does not look at views")
		if info, err := os.Stat(file); err != nil || info.Size() > 0 || info.Mode().Perm() != 0o600 {
			t.Errorf("the file is %+v, %v", info, err)
		}

		s.sql(s.source, `DROP TABLE notes; DELETE FROM accounts; DELETE FROM users WHERE id = 3; UPDATE users SET name = 'Bob' WHERE id = 2; DELETE FROM old_log WHERE ctid = '(0,1)'`)
		compare().exits(1).says("1 0 1 public.users", "1 0 0 it's.log (no key", "table public.notes is missing").omits("Bob")
		written, err := os.ReadFile(file)
		restoretest.Require(t, err)
		for _, line := range []string{
			`{"schema":"public","table":"users","change":"changed","key":{"id":"2"},"columns":["name"],"dump":{"id":"2","name":null},"database":{"id":"2","name":"Bob"}}`,
			`{"schema":"public","table":"users","change":"missing","key":{"id":"3"},"dump":{"id":"3","name":"<a\tb>"},"database":null}`,
		} {
			if !strings.Contains(string(written), line+"\n") {
				t.Errorf("the file lacks %s:\n%s", line, written)
			}
		}
		found := readReport(t, report)
		if found.Status != restore.StatusDifferent || len(found.Errors) > 0 {
			t.Errorf("status %s, with %+v", found.Status, found.Errors)
		}
		for _, command := range found.Comparison.Commands {
			if out, err := s.server.Command("/bin/sh", "-c", command).CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", command, err, out)
			}
		}
		s.sql(s.source, "UPDATE users SET name = NULL WHERE id = 2")
		compare().exits(0)
	})
}

func TestCompareKeepsPasswordsAndOtherFiles(t *testing.T) {
	t.Parallel()
	s := newScene(t, bankSQL)
	s.sql(s.source, "DELETE FROM accounts")
	s.target = "dbname=" + s.source + " sslpassword=hunter2 application_name='a b'"
	s.run([]string{"--compare"}).exits(1).says("-t accounts", "dbname="+s.source, "a b").omits("hunter2")
	s.run([]string{"--compare", "--report=-"}).exits(1).says(`"result": "different"`).omits("hunter2", "MISSING")
	for option, refusal := range map[string]string{
		"--differences=" + s.archive: "would destroy the archive", "--differences=" + s.file("notes"): "holds other data", "--differences=-": "needs the name of a file",
		"--clean": "cannot be used together", "--where=true": "cannot be used together", "--mask=a.b=null": "cannot be used together",
	} {
		s.run([]string{"--compare", option}).exits(1).says(refusal)
	}
	messages := s.file("")
	_ = s.server.Command("/bin/sh", "-c", `pgrush --compare --differences=/dev/stderr -d "$0" "$1" 2>>"$2"`, s.source, s.archive, messages).Run()
	if said, err := os.ReadFile(messages); !strings.Contains(string(said), "also gets the messages") {
		t.Errorf("%v: %s", err, said)
	}
	s.run([]string{"--differences=" + s.file("")}).exits(1).says("requires option --compare")
}
