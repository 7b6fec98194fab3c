package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// place is a directory for -D, or for a drill's TMPDIR.
type place struct {
	t        *testing.T
	dir, bin string
}

func newPlace(t *testing.T) place {
	t.Helper()
	bin, err := restoretest.BinDir("")
	restoretest.Require(t, err)
	dir, err := restoretest.Dir()
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return place{t, dir, bin}
}

func (p place) restore(args ...string) *child {
	return newChild(p.t, append(args, "-D", p.dir, "--pg-bin", p.bin)...)
}

func (p place) drill(args ...string) *child {
	check(p.t, os.Chmod(p.dir, 0o755)) // under root, the drill may run as postgres
	c := newChild(p.t, append(args, "--drill", "--pg-bin", p.bin)...)
	c.Env = append(c.Env, "TMPDIR="+p.dir)
	return c
}

func (c *child) succeed(t *testing.T) restore.Report {
	t.Helper()
	if err := c.Run(); err != nil {
		t.Fatalf("%v: %s", err, &c.stderr)
	}
	return readReport(t, c.report)
}

// processes returns the command lines of those that work in the directory, or name it.
func (p place) processes() (found []string) {
	entries, _ := filepath.Glob("/proc/[0-9]*")
	for _, entry := range entries {
		line, _ := os.ReadFile(entry + "/cmdline")
		if cwd, _ := os.Readlink(entry + "/cwd"); strings.HasPrefix(cwd, p.dir) || strings.Contains(string(line), p.dir) {
			found = append(found, string(line))
		}
	}
	return found
}

func (p place) names() (names []string) {
	_ = filepath.WalkDir(p.dir, func(path string, _ fs.DirEntry, _ error) error {
		names = append(names, strings.TrimPrefix(path, p.dir))
		return nil
	})
	return names[1:]
}

func (p place) wantRows(database, table, count string) {
	p.t.Helper()
	s, err := restoretest.Start(restoretest.Config{DataDir: p.dir})
	check(p.t, err)
	defer func() { _ = s.Close() }()
	if got, err := s.Exec(database, "SELECT count(*) FROM "+table); got != count {
		p.t.Errorf("%s has %s rows, want %s: %v", table, got, count, err)
	}
}

func TestKilledRestoreLeavesNothingThatStarts(t *testing.T) {
	t.Parallel()
	archive, p := fixture(t, "wide.dump"), newPlace(t)
	own := filepath.Join(p.dir, "lost+found", "own")
	check(t, errors.Join(os.Mkdir(filepath.Dir(own), 0o755), os.WriteFile(own, []byte("own"), 0o644)))
	empty := func() {
		entries, _ := os.ReadDir(p.dir)
		for _, entry := range entries {
			if entry.Name() != "lost+found" {
				check(t, os.RemoveAll(filepath.Join(p.dir, entry.Name())))
			}
		}
	}
	has := func(name string) func(time.Duration) bool {
		return func(time.Duration) bool { _, err := os.Lstat(filepath.Join(p.dir, name)); return err == nil }
	}
	whole := time.Duration(p.restore(archive).succeed(t).Seconds * float64(time.Second))
	empty()

	moments := []func(time.Duration) bool{has("pgrush-work/data/global"), has("pgrush-work/data/postmaster.pid"), has("base")}
	random := rand.New(rand.NewPCG(1, 2))
	for range map[bool]int{true: 1, false: 24}[os.Getenv("PGRUSH_FULL") == ""] {
		at := time.Duration(random.Float64() * float64(whole))
		moments = append(moments, func(elapsed time.Duration) bool { return elapsed >= at })
	}
	for i, reached := range moments {
		c := p.restore(archive)
		check(t, c.Start())
		ended := make(chan error, 1)
		go func() { ended <- c.Wait() }()
		for start := time.Now(); len(ended) == 0 && !reached(time.Since(start)); {
			time.Sleep(50 * time.Microsecond)
		}
		_ = c.Process.Signal([]os.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM}[i%4]) // it may have ended
		<-ended
		eventually(t, "the end of all processes", func() bool { return len(p.processes()) == 0 })
		if strings.Contains(c.stderr.String(), "is not empty") {
			t.Fatalf("the run after kill %d did not start over: %s", i-1, &c.stderr)
		}
		if has("PG_VERSION")(0) {
			p.wantRows("wide", "rows", "100000")
			empty()
		} else if j := slices.IndexFunc(p.names(), func(name string) bool { return strings.HasSuffix(name, "data/PG_VERSION") }); j >= 0 {
			t.Errorf("kill %d has left %s", i, p.names()[j])
		}
	}
	p.restore(archive).succeed(t)
	p.wantRows("wide", "rows", "100000")
	if text, err := os.ReadFile(own); string(text) != "own" || has("pgrush-work")(0) {
		t.Errorf("the user's file holds %q (%v), or the work is left", text, err)
	}
}

// growingScript takes about 70 MB, which its size does not show.
const growingScript = "CREATE TABLE t AS SELECT repeat('x', 1000) FROM generate_series(1, 60000);"

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file.sql")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (p place) wantNothingLeft() {
	p.t.Helper()
	if names, processes := p.names(), p.processes(); len(names)+len(processes) > 0 {
		p.t.Errorf("left behind: %.300q and %q", names, processes)
	}
}

func TestALimitOnFileSizesLeavesNoDataDirectory(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	c := p.restore(writeFile(t, growingScript))
	c.Path, c.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 40000 && exec "$@"`, "sh"}, c.Args...)
	check(t, c.Start())
	c.expectFailure(t, restore.StatusFailed, "the disk is full")
	p.wantNothingLeft()
}

func TestAFullDiskLeavesNoDataDirectory(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	info, err := os.Stat(p.dir)
	check(t, err)
	resize := func(flags uintptr, megabytes int) error {
		return syscall.Mount("tmpfs", p.dir, "tmpfs", flags, fmt.Sprintf("size=%dm,uid=%d", megabytes, info.Sys().(*syscall.Stat_t).Uid))
	}
	if err := resize(0, 20); err != nil {
		t.Skipf("a small disk cannot be mounted: %v", err)
	}
	defer func() { check(t, syscall.Unmount(p.dir, syscall.MNT_DETACH)) }()
	script := writeFile(t, growingScript)
	for _, c := range []struct {
		megabytes      int
		input, message string
	}{
		{20, script, "is free at"}, {34, script, "No space left"}, {36, fixture(t, "wide.dump"), "is free at"}, {80, script, "the disk is full"},
	} {
		check(t, resize(syscall.MS_REMOUNT, c.megabytes))
		run := p.restore(c.input)
		check(t, run.Start())
		run.expectFailure(t, restore.StatusFailed, c.message)
		p.wantNothingLeft()
	}
	check(t, resize(syscall.MS_REMOUNT, 300))
	p.restore(script).succeed(t)
	p.wantRows("postgres", "t", "60000")
}

func TestTheStartCommandWorks(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	c := p.restore(fixture(t, "shop.dir"), "--initdb", "-c listen_addresses= -c 'unix_socket_directories="+p.dir+"'")
	out, err := c.Output()
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	if err != nil || len(lines) != 2 || !strings.Contains(lines[0], `is ready. It holds database "shop"`) {
		t.Fatalf("%v: %s%s", err, out, &c.stderr)
	}
	for _, command := range []string{lines[1], strings.TrimSuffix(lines[1], "start") + "stop"} {
		cmd := exec.Command("sh", "-c", command)
		cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/sbin:/sbin:" + os.Getenv("PATH")}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", command, err, out)
		}
	}
}

func resultsOf(report restore.Report) string {
	var results []string
	for _, check := range report.Drill.Checks {
		results = append(results, check.Kind+" "+filepath.Base(check.Name)+" "+check.Result)
	}
	return strings.Join(results, ", ")
}

func TestDrillPasses(t *testing.T) {
	t.Parallel()
	archive, p := fixture(t, "shop.dump"), newPlace(t)
	content, err := os.ReadFile(archive)
	check(t, err)
	queries := writeFile(t, "\xef\xbb\xbf-- as Notepad saves it\r\nSET search_path = public;\r\nSELECT id > 0 FROM items;\r\nSELECT count(*) = 1200 FROM items")
	for _, piped := range []bool{false, true} {
		c := p.drill("--check", queries, "--max-age=1d")
		if piped {
			c.Stdin = strings.NewReader(string(content))
		} else {
			c.Args = append(c.Args, archive)
		}
		report := c.succeed(t)
		drill := report.Drill
		if got, want := resultsOf(report), "age at most 24h0m0s passed, rows public.items passed, query file.sql:3 passed, query file.sql:4 passed, amcheck tables and indexes passed"; got != want {
			t.Errorf("got %s", got)
		}
		if drill.SHA256 != fmt.Sprintf("%x", sha256.Sum256(content)) || drill.Bytes != int64(len(content)) || time.Since(drill.Date) > 2*time.Hour ||
			drill.ServerVersion == "" || drill.RestoreSeconds <= 0 || drill.CheckSeconds <= 0 || drill.Dump != map[bool]string{false: archive, true: "-"}[piped] {
			t.Errorf("the report says %+v", drill)
		}
		p.wantNothingLeft()
	}
	sums, err := exec.Command("sh", "-c", `cd "$0" && LC_ALL=C sha256sum * | sha256sum`, fixture(t, "shop.dir")).Output()
	check(t, err)
	if got := p.drill(fixture(t, "shop.dir")).succeed(t).Drill.SHA256; got != string(sums[:64]) {
		t.Errorf("the directory's sum is %s, want %s", got, sums)
	}
}

// flawedScript loses a row to a trigger and a table to a check, and has an index that its function has left behind.
const flawedScript = `CREATE TABLE lossy (id int); CREATE TABLE strict (id int CHECK (id > 1)); CREATE TABLE sorted (id int);
CREATE TABLE tree (id int) PARTITION BY HASH (id);
CREATE TABLE tree_0 PARTITION OF tree FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE tree_1 PARTITION OF tree FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER skip BEFORE INSERT ON lossy FOR EACH ROW WHEN (NEW.id = 2) EXECUTE FUNCTION skip();
CREATE TABLE shrunk (id int); CREATE TABLE typed (id int); INSERT INTO typed VALUES (1);
CREATE TABLE mixed (id int) PARTITION BY LIST (id); CREATE TABLE near PARTITION OF mixed DEFAULT;
CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w; CREATE FOREIGN TABLE far PARTITION OF mixed FOR VALUES IN (0) SERVER s;
COPY mixed FROM stdin;
1
\.
COPY shrunk FROM stdin;
1
\.
COPY lossy FROM stdin;
1
2
\.
COPY strict FROM stdin;
1
\.
COPY sorted FROM stdin;
1
\.
COPY tree FROM stdin;
1
3
\.
CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE INDEX stale ON sorted (f(id));
CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN -$1; END';
`

func TestDrillFails(t *testing.T) {
	t.Parallel()
	p, script := newPlace(t), writeFile(t, flawedScript)
	check(t, os.Chtimes(script, time.Time{}, time.Now().Add(-27*time.Hour)))
	queries := writeFile(t, "SELECT false;\nSELECT NULL::bool;\nSELECT true WHERE false;\nSELECT true, true;\nSELECT nothing;\nVALUES (true), (false);\nSELECT true;")
	c := p.drill(script, "--max-age=26h", "--check", queries, "--sql-after", writeFile(t, "DELETE FROM shrunk;"), "--fail-on=comment")
	check(t, c.Start())
	c.expectFailure(t, restore.StatusErrors, "the dump has 2 rows, and the table 1")
	const want = "age at most 26h0m0s failed, rows some rows skipped, rows mixed passed, rows shrunk failed, rows lossy failed, rows strict failed, rows sorted passed, rows tree passed, " +
		"query file.sql:1 failed, query file.sql:2 failed, query file.sql:3 failed, query file.sql:4 failed, query file.sql:5 failed, " +
		"query file.sql:6 failed, query file.sql:7 passed, amcheck stale failed"
	if got := strings.ReplaceAll(resultsOf(readReport(t, c.report)), "public.", ""); got != want {
		t.Errorf("got %s", got)
	}
	p.wantNothingLeft()

	c = p.drill(script, "--check", writeFile(t, "-- nothing"))
	check(t, c.Start())
	c.expectFailure(t, restore.StatusFailed, "has no query")
}

func TestKilledDrillIsRemoved(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	c := p.drill(writeFile(t, "SELECT pg_sleep(100);"))
	check(t, c.Start())
	eventually(t, "the restore", func() bool {
		return slices.ContainsFunc(p.processes(), func(line string) bool { return strings.Contains(line, "[local] SELECT") })
	})
	check(t, c.Process.Kill())
	_ = c.Wait()
	eventually(t, "the cleaning up", func() bool { return len(p.processes())+len(p.names()) == 0 })
}
