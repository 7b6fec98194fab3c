package restore_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func ownServer(t *testing.T, settings map[string]string) *restoretest.Server {
	t.Helper()
	s, err := restoretest.Start(restoretest.Config{Settings: settings})
	restoretest.Require(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// forgetful makes a crash lose every asynchronous commit.
var forgetful = map[string]string{"wal_writer_delay": "10s", "bgwriter_lru_maxpages": "0", "autovacuum": "off"}

func crash(t *testing.T, s *restoretest.Server) {
	t.Helper()
	restoretest.Require(t, s.Crash())
	restoretest.Require(t, s.Restart())
}

func warningsOf(o *restore.Options) *[]string {
	var warnings []string
	o.OnEvent = func(e restore.Event) {
		if e.Level == restore.LevelWarning {
			warnings = append(warnings, e.Message)
		}
	}
	return &warnings
}

func TestSuccessIsDurable(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, keyedTable+"CREATE TABLE tiny AS SELECT 1")
	want := source.snapshot(t)
	s := ownServer(t, forgetful)
	for name, setUp := range map[string]string{
		"plain":           "",
		"configured_off":  "ALTER DATABASE configured_off SET synchronous_commit = off",
		"without_message": "DELETE FROM pg_proc WHERE proname = 'pg_logical_emit_message'",
	} {
		db := database{s, name}
		database{s, "postgres"}.exec(t, "CREATE DATABASE "+name)
		db.exec(t, setUp)
		mustSucceed(t, optionsInto(db, source.dump(t), splitUp))
		crash(t, s)
		database{s, "postgres"}.exec(t, "ALTER DATABASE "+name+" RESET ALL")
		if db.snapshot(t) != want {
			t.Errorf("%s: the crash lost work", name)
		}
	}
}

func TestTheConnectionsOwnCommitSettingWins(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE MATERIALIZED VIEW m AS SELECT current_setting('synchronous_commit')")
	for options, want := range map[string]string{"": "off", "&options=-csynchronous_commit%3Dlocal": "local"} {
		db := newDatabase(t, source.server)
		o := optionsInto(db, source.dump(t), oneJob)
		o.Target.Database += options
		mustSucceed(t, o)
		db.want(t, "TABLE m", want)
	}
}

// A batch that overflows the lock table is replayed, so only the server's log tells.
const lockTableOverflowed = "SELECT pg_read_file(current_setting('data_directory') || '/../server.log') LIKE '%out of shared memory%'"

func TestBatchesFitASmallLockTableAndFewConnections(t *testing.T) {
	slow(t)
	t.Parallel()
	// An index waits while a file exists, so that the run cannot end before a connection has been refused.
	gate := filepath.Join(os.TempDir(), fmt.Sprint("pgrush-gate-", os.Getpid()))
	source := sourceOf(t, `SELECT format('CREATE TABLE t%s (id serial PRIMARY KEY, v text)', g) FROM generate_series(1, 400) g \gexec
		CREATE FUNCTION held(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN
			FOR i IN 1..1200 LOOP EXIT WHEN (pg_stat_file('`+gate+`', true)).size IS NULL; PERFORM pg_sleep(0.05); END LOOP; RETURN $1; END$$;
		INSERT INTO t1 DEFAULT VALUES; CREATE INDEX ON t1 (held(id))`)
	s := ownServer(t, map[string]string{"max_locks_per_transaction": "10", "max_connections": "3", "superuser_reserved_connections": "0", "autovacuum": "off"})
	db := database{s, "postgres"}
	o := optionsInto(db, source.dump(t), way{jobs: 8})
	restoretest.Require(t, os.WriteFile(gate, nil, 0o600))
	defer func() { _ = os.Remove(gate) }()
	warnings := warningsOf(&o)
	collect := o.OnEvent
	o.OnEvent = func(e restore.Event) {
		collect(e)
		if len(*warnings) > 0 {
			_ = os.Remove(gate)
		}
	}
	report := mustSucceed(t, o)
	if len(*warnings) != 1 || !strings.Contains((*warnings)[0], "too many clients") || report.Jobs >= 8 {
		t.Errorf("%d jobs, warnings: %q", report.Jobs, *warnings)
	}
	// The run's backends may still be on their way out.
	await(t, func() bool {
		out, _ := s.Exec(db.name, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgrush'")
		return out == "0"
	})
	db.want(t, "SELECT count(*) FROM pg_constraint WHERE contype = 'p' AND oid >= 16384", "400")
	db.want(t, lockTableOverflowed, "f")
}

func TestLargeObjectsAreDroppedWithinTheLockTable(t *testing.T) {
	slow(t)
	t.Parallel()
	source := sourceOf(t, "SELECT count(lo_create(0)) FROM generate_series(1, 20000)")
	db := database{ownServer(t, nil), "postgres"}
	o := optionsInto(db, source.dump(t), way{jobs: 8})
	mustSucceed(t, o)
	o.Statements.Clean, o.Load.Jobs = true, 1
	mustSucceed(t, o)
	db.want(t, lockTableOverflowed, "f")
}

func TestAutoJobs(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	db := newDatabase(t, source.server)
	if report := mustSucceed(t, optionsInto(db, source.dump(t), way{jobs: restore.AutoJobs})); report.Jobs != min(runtime.NumCPU(), 16) {
		t.Errorf("%d jobs on %d cores", report.Jobs, runtime.NumCPU())
	}
}

func TestWhatIsMissingIsSaidOnceUpFront(t *testing.T) {
	t.Parallel()
	role := uniqueName("role")
	source := sourceOf(t, strings.ReplaceAll(`CREATE ROLE @a; CREATE EXTENSION citext; CREATE TABLE t (); CREATE TABLE u ();
		ALTER TABLE t OWNER TO @a; ALTER TABLE u OWNER TO @a`, "@", role))
	db := newDatabase(t, source.server)
	o := optionsInto(db, edited(t, source.dump(t, "-Z0"), role+"a", role+"x", "citext", "nosuch"), fourJobs)
	warnings := warningsOf(&o)
	_, err := restore.DryRun(t.Context(), o, true)
	restoretest.Require(t, err)
	want := []string{`role "` + role + `x" is missing on the server, and 2 entries use it`, `extension "nosuch" is missing on the server`}
	if !slices.Equal(*warnings, want) {
		t.Errorf("got %q, want %q", *warnings, want)
	}
	db.want(t, "SELECT count(*) FROM pg_class WHERE oid >= 16384", "0")
}

func TestDryRunSaysWhatRunDoes(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+`CREATE TABLE tiny AS SELECT 1; CREATE TABLE twin AS SELECT 1; CREATE TABLE kept AS TABLE big;
		CREATE FUNCTION fine(int) RETURNS bool LANGUAGE sql AS 'SELECT true'; CREATE TABLE checked AS TABLE big; ALTER TABLE checked ADD CHECK (fine(id))`)
	db := newDatabase(t, source.server)
	db.exec(t, "CREATE TABLE kept (id int, n int, v text)")
	o := optionsInto(db, source.dump(t, toPipe), splitUp)
	plan, err := restore.DryRun(t.Context(), o, true)
	restoretest.Require(t, err)
	report := mustRun(t, o)
	var methods []string
	for _, table := range plan.Tables {
		methods = append(methods, table.Method)
		if table.Method != "batch" {
			wantMethod(t, report, table.Entry.Type, table.Entry.Name, table.Method)
		}
		if table.Bytes <= 0 || table.Reason == "" {
			t.Errorf("%+v", table)
		}
	}
	if want := []string{"split", "freeze", "copy", "batch", "batch"}; !slices.Equal(methods, want) {
		t.Errorf("got %q, want %q", methods, want)
	}
}

func TestCleanLeavesTheTargetAloneIfTheArchiveIsDamaged(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+"CREATE TABLE last AS TABLE big")
	db := newDatabase(t, source.server, "TEMPLATE", source.name)
	db.exec(t, "DELETE FROM big WHERE id > 10")
	before := db.snapshot(t)
	for _, flags := range [][]string{{"-Z1"}, {"-Z1", toPipe}, {"-Z0"}, {"-Z0", toPipe}, {"-Zzstd", toPipe}, {"-Zlz4"}} {
		t.Run(strings.Join(flags, " "), func(t *testing.T) {
			content, err := os.ReadFile(source.dump(t, flags...))
			restoretest.Require(t, err)
			holed, zeroTailed := slices.Clone(content), slices.Clone(content)
			clear(holed[len(content)/8:][:128<<10])
			clear(zeroTailed[len(content)*3/4:])
			for name, damaged := range map[string][]byte{"cut": content[:len(content)*3/4], "holed": holed, "zero-tailed": zeroTailed} {
				o := optionsInto(db, saved(t, damaged), fourJobs)
				o.Statements.Clean = true
				if _, err := restore.Run(t.Context(), o); !errors.Is(err, restore.ErrDamaged) || !strings.Contains(err.Error(), "nothing was dropped") {
					t.Errorf("%q %s: got %v", flags, name, err)
				}
			}
		})
	}
	if db.snapshot(t) != before {
		t.Error("the target changed")
	}
}

func TestAWrappersChecksumCoversTheSchema(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t (v text DEFAULT 'sound')")
	content, err := os.ReadFile(source.dump(t, "-s"))
	restoretest.Require(t, err)
	var wrapped bytes.Buffer
	w, err := gzip.NewWriterLevel(&wrapped, gzip.NoCompression)
	restoretest.Require(t, err)
	_, err = w.Write(content)
	restoretest.Require(t, errors.Join(err, w.Close()))
	path := saved(t, bytes.ReplaceAll(wrapped.Bytes(), []byte("sound"), []byte("found")))

	db := newDatabase(t, source.server)
	o := optionsInto(db, path, oneJob)
	wantRefusal(t, o, "checksum")
	db.exec(t, "CREATE TABLE t AS SELECT 'kept' AS v")
	o.Statements.Clean, o.Load.NoPrecheck = true, true
	wantRefusal(t, o, "checksum")
	db.want(t, "TABLE t", "kept")
	if _, err := restore.Verify(t.Context(), restore.Options{Source: o.Source}); err == nil {
		t.Error("Verify found no damage")
	}
}

func TestProgressFollowsAnIndexBuild(t *testing.T) {
	t.Parallel()
	// In the target, the build waits at one row until a sequence has been used.
	source := sourceOf(t, bigTable+`CREATE FUNCTION held(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN
		WHILE $1 = 15000 AND pg_sequence_last_value(to_regclass('public.gate')) = 1 LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN $1; END$$;
		CREATE INDEX slow ON big (held(id))`)
	db := sourceOf(t, "CREATE SEQUENCE gate; SELECT nextval('gate')")
	// One stream keeps that row past the middle of the heap. The split size makes the table count as large.
	o := optionsInto(db, source.dump(t), way{jobs: 1, split: true})
	var seen restore.Progress
	o.OnProgress = func(p restore.Progress) {
		building := func(w restore.WorkerProgress) bool { return w.Entry.Name == "slow" && w.Fraction > 0.5 }
		if seen.Phase == "" && (slices.ContainsFunc(p.Workers, building) || p.Elapsed > time.Minute) {
			seen = p
			_, _ = db.server.Exec(db.name, "SELECT nextval('gate')")
		}
	}
	mustSucceed(t, o)
	if seen.Phase != restore.PhasePostData || seen.Rows != 20000 || seen.Remaining <= 0 || seen.Limit != restore.LimitServer ||
		seen.Bytes == 0 || seen.Entries != seen.TotalEntries-1 || seen.Elapsed > time.Minute {
		t.Errorf("%+v", seen)
	}
}
