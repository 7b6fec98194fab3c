package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestABackupInsideOtherFiles(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"age", "zip"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
			t.Skip(err)
		}
	}
	s := newScene(t, "CREATE TABLE t AS SELECT generate_series(1, 1000) n", "-Fp", "--clean", "--if-exists")
	dir := t.TempDir()
	pack := exec.Command("bash", "-ec", `mkdir db; cp "$0" dump.sql; gzip <dump.sql >db/database.sql.gz; echo 'SELECT 1/0;' | gzip >db/ci_database.sql.gz; echo {} >manifest.json
		age-keygen -o key; zip -q odoo.zip manifest.json dump.sql; age -e -i key odoo.zip >odoo.zip.age; tar -cf gitlab.tar db; tar -czf - db manifest.json | age -a -e -i key >all.tgz.age`, s.archive)
	pack.Dir = dir
	if out, err := pack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	web := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer web.Close()
	identity, member := "--identity="+filepath.Join(dir, "key"), "--member=db/database.sql.gz"
	for name, options := range map[string][]string{"odoo.zip": nil, "odoo.zip.age": {identity}, "gitlab.tar": {member}, "all.tgz.age": {identity, member}} {
		for _, s.archive = range []string{filepath.Join(dir, name), web.URL + "/" + name} {
			s.restore(options...).exits(0)
			s.wantRows("SELECT count(*) FROM t; DELETE FROM t WHERE n = 1", "1000")
			if out, err := exec.Command("pgrush", append(options, "--verify", s.archive)...).CombinedOutput(); err != nil || !strings.Contains(string(out), "1,000") {
				t.Errorf("--verify %s: %v: %s", s.archive, err, out)
			}
		}
	}
	for range 2 { // the second replaces the first's report
		args := []string{"--verify", "--latest", identity, "--report=" + filepath.Join(dir, "report"), filepath.Join(dir, "odoo.zip.")}
		if out, err := exec.Command("pgrush", args...).CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
	}
	s.archive = filepath.Join(dir, "gitlab.tar")
	s.restore().exits(1).says("holds 2 dumps", "--member=NAME")
	s.restore(identity, member).exits(1).says("leave out --identity")
}

func TestLatestStaysWithTheDumpThatWasBegun(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, "CREATE TABLE t AS SELECT 'old' v")
		dir, stop := t.TempDir(), "--sql-after="+s.file("SELECT 1/0")
		night := func(name string, age time.Duration) {
			s.dump(format)
			path := filepath.Join(dir, name)
			restoretest.Require(t, errors.Join(os.Rename(s.archive, path), os.Chtimes(path, time.Time{}, time.Now().Add(-age))))
			s.archive = dir
		}
		night("monday", time.Hour)
		s.restore("--latest", stop).exits(1).says(`the latest dump is "` + dir + `/monday"`)
		s.sql(s.source, "UPDATE t SET v = 'new'; CREATE TABLE u ()")
		night("tuesday", time.Minute)
		options := []string{"--latest", "--resume", "--sql-after=" + s.file("SELECT")}
		growing := filepath.Join(dir, "wednesday.dump")
		restoretest.Require(t, os.WriteFile(growing, nil, 0o600))
		s.restore(options...).exits(1).says("may still be being written")
		restoretest.Require(t, os.Remove(growing))
		s.dryRun(options...).exits(0).says(`staying with "` + dir + `/monday"`)
		globals := "--globals=" + s.file("CREATE TABLESPACE nowhere LOCATION '/nonexistent';\n")
		if report := s.restore(append(options, globals)...).exits(1).report; report.Dump != dir+"/monday" || len(report.Errors) != 1 {
			t.Errorf("the report names %s, with the errors %v", report.Dump, report.Errors)
		}
		s.wantRows("SELECT v, to_regclass('u') FROM t", "old|")
		s.restore("--latest", "--swap").exits(0)
		s.wantRows("TABLE t", "new")
	})
}
