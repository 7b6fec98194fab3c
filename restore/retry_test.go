package restore_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Each test here is a restore that pg_restore leaves unfinished.

func TestLoadsFollowTheTargetsForeignKeys(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TABLE zoo (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE zoo_rest PARTITION OF zoo DEFAULT;
		CREATE TABLE keeper (id int PRIMARY KEY, zoo int REFERENCES zoo); CREATE TABLE animal (keeper int REFERENCES keeper);
		INSERT INTO zoo VALUES (1); INSERT INTO keeper VALUES (1, 1); INSERT INTO animal VALUES (1)`)
	for _, c := range []struct{ dump, flags string }{{"-Fc", "-a"}, {"-Fc", "-a -e"}, {"--inserts", "-a"}} {
		parallel(t, c.dump+" "+c.flags, func(t *testing.T) {
			tr := trial{server: source.server, archive: source.dump(t, c.dump), flags: c.flags, create: startingState(t, source, "-s", "")}
			tr.expect(t, outcome{exits: []exit{{}}, snapshot: source.snapshot(t)}, oneJob, fourJobs)
		})
	}
}

func TestALoadThatFailedACheckIsTriedAgainBeforePostData(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TABLE z_allowed AS SELECT 1 AS code;
		CREATE FUNCTION allowed(c int) RETURNS bool LANGUAGE plpgsql STABLE AS 'BEGIN RETURN EXISTS (SELECT FROM public.z_allowed WHERE code = c); END';
		CREATE TABLE small (id int PRIMARY KEY, code int CHECK (allowed(code))); INSERT INTO small VALUES (1, 1);
		CREATE TABLE large (code int CHECK (allowed(code)), v text); INSERT INTO large SELECT 1, md5(g::text) FROM generate_series(1, 1000) g;
		CREATE TABLE needs_small (id int REFERENCES small); INSERT INTO needs_small VALUES (1);
		CREATE FUNCTION discard() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER discard BEFORE INSERT ON large FOR EACH ROW EXECUTE FUNCTION discard()`)
	tr := trial{server: source.server, archive: source.dump(t)}
	tr.expect(t, outcome{exits: []exit{{}}, snapshot: source.snapshot(t)}, oneJob, splitUp, way{jobs: 4, split: true, seed: 1})
	// A pipe cannot be read again, and -e asks to stop.
	tr.expect(t, tr.judge(t), fromPipe)
	tr.flags = "-e"
	tr.expect(t, tr.judge(t), fourJobs)
}

func TestALoadThatFailsTwiceIsReportedOnce(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS SELECT 2 AS id")
	db := sourceOf(t, "CREATE TABLE b (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY); CREATE TABLE a (id int REFERENCES c)")
	report := mustRun(t, optionsInto(db, source.dump(t, "-a"), oneJob))
	if len(report.Errors) != 1 || report.Errors[0].SQLState != "23503" || len(report.Entries) != 2 || report.Rows != 1 {
		t.Errorf("%+v", report)
	}
}

func TestResumeTriesAgainWhatFailedForLackOfDisk(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE FUNCTION has_room(int) RETURNS bool LANGUAGE plpgsql AS $$BEGIN
			IF $1 = 150 AND current_setting('test.full', true) = 'on' THEN RAISE 'no space left' USING ERRCODE = '53100'; END IF; RETURN true; END$$;
		CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b (id int PRIMARY KEY CHECK (has_room(id))); INSERT INTO b SELECT generate_series(1, 200);
		CREATE TABLE c (id int REFERENCES b); INSERT INTO c VALUES (200)`)
	// INSERT data has committed some of its rows by then.
	for _, format := range []string{"-Fc", "--inserts"} {
		db := newDatabase(t, source.server)
		full := resumable(db.url()+"&options=-ctest.full%3Don", source.dump(t, format), "")
		wantRefusal(t, full, "run the same command again")
		mustSucceed(t, resumable(db.url(), source.dump(t, format), ""))
		outcome{snapshot: source.snapshot(t)}.mustEqual(t, outcome{snapshot: db.snapshot(t)})
	}
}

func TestResumedInsertsKeepTheirErrors(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t AS SELECT generate_series(1, 300) AS id")
	db := sourceOf(t, "CREATE TABLE t (id int CHECK (id NOT IN (10, 200)))")
	o := resumable(db.url(), source.dump(t, "-a", "--inserts"), "")
	failures := 0
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, _ = restore.Run(ctx, onMessage(o, "check constraint", func() {
		failures++
		if failures == 2 {
			cancel()
		}
	}))
	db.want(t, "SELECT count(*) BETWEEN 100 AND 200 FROM t", "t")
	if report := mustRun(t, o); report.ErrorCount() != 2 {
		t.Errorf("errors: %+v", report.Errors)
	}
	db.want(t, "SELECT count(*), count(DISTINCT id) FROM t", "298|298")
}

func TestABuildWithoutSharedMemoryRunsInOneProcess(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+"ALTER TABLE big SET (parallel_workers = 2); CREATE INDEX ON big (v); ALTER TABLE big ADD PRIMARY KEY (id)")
	// With mmap the segments are files, so a closed folder stands in for a full /dev/shm.
	s := ownServer(t, map[string]string{"dynamic_shared_memory_type": "mmap", "maintenance_work_mem": "256MB", "autovacuum": "off"})
	segments := filepath.Join(database{s, "postgres"}.exec(t, "SHOW data_directory"), "pg_dynshmem")
	for _, w := range []way{oneJob, splitUp} {
		db := newDatabase(t, s)
		o := optionsInto(db, source.dump(t), w)
		warnings := warningsOf(&o)
		restoretest.Require(t, os.Chmod(segments, 0o500))
		mustSucceed(t, o)
		restoretest.Require(t, os.Chmod(segments, 0o700))
		if len(*warnings) == 0 || !strings.Contains((*warnings)[0], "shared memory") {
			t.Errorf("%v: warnings: %q", w, *warnings)
		}
		db.want(t, "SELECT count(*) FROM pg_index WHERE indrelid = 'big'::regclass AND indisvalid", "2")
	}

	// While other builds wait for a core, none asks for parallel workers.
	jobs := max(runtime.NumCPU(), 2)
	many := sourceOf(t, bigTable+"ALTER TABLE big SET (parallel_workers = 2);"+strings.Repeat("CREATE INDEX ON big (n);", 2*jobs))
	o := optionsInto(newDatabase(t, s), many.dump(t), way{jobs: jobs, split: true})
	warnings := warningsOf(&o)
	restoretest.Require(t, os.Chmod(segments, 0o500))
	mustSucceed(t, o)
	restoretest.Require(t, os.Chmod(segments, 0o700))
	if len(*warnings) >= 2*jobs {
		t.Errorf("every build asked for parallel workers: %q", *warnings)
	}
}

func TestRevokedRightsCostOnlyAShortcut(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE MATERIALIZED VIEW m AS SELECT current_setting('synchronous_commit')")
	for name, revoke := range map[string]string{
		"pg_settings": "REVOKE SELECT ON pg_settings FROM PUBLIC",
		"every way to flush": `SELECT format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', oid::regprocedure)
			FROM pg_proc WHERE proname IN ('pg_logical_emit_message', 'lo_create') \gexec`,
	} {
		parallel(t, name, func(t *testing.T) {
			role, db := uniqueName("role"), newDatabase(t, source.server)
			db.exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN; ALTER DATABASE %s OWNER TO %[1]s; ALTER DATABASE %[2]s SET synchronous_commit = off; %s", role, db.name, revoke))
			o := optionsInto(db, source.dump(t), oneJob)
			o.Target.Database, o.Statements.NoOwner = db.urlAs(t, role), true
			mustSucceed(t, o)
			db.want(t, "TABLE m", "local")
		})
	}
}

func TestTheLastTableIsTriedAgainAfterOneThatItReferences(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TABLE m_allowed AS SELECT 1 AS code;
		CREATE FUNCTION allowed(c int) RETURNS bool LANGUAGE plpgsql STABLE AS 'BEGIN RETURN EXISTS (SELECT FROM public.m_allowed WHERE code = c); END';
		CREATE TABLE checked (code int PRIMARY KEY CHECK (allowed(code))); INSERT INTO checked VALUES (1);
		CREATE TABLE z_last (code int REFERENCES checked); INSERT INTO z_last VALUES (1)`)
	tr := trial{server: source.server, archive: source.dump(t), flags: "-a", create: startingState(t, source, "-s", "")}
	tr.expect(t, outcome{exits: []exit{{}}, snapshot: source.snapshot(t)}, oneJob, fourJobs)
}

func TestResumedInsertsSkipNoRowsThatAreGone(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t AS SELECT generate_series(1, 300) AS id")
	s := ownServer(t, nil)
	const (
		unlogged    = "CREATE UNLOGGED TABLE t (id int CHECK (id <> 200));"
		trigger     = "CREATE TRIGGER idle BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()"
		partitioned = `CREATE TABLE t (id int CHECK (id <> 200)) PARTITION BY RANGE (id);
			CREATE UNLOGGED TABLE low PARTITION OF t FOR VALUES FROM (0) TO (50); CREATE TABLE rest PARTITION OF t DEFAULT`
	)
	for name, c := range map[string]struct {
		format, table    string
		crashes, refused bool
	}{
		"an archive, truncated":     {"-Fc", unlogged, false, true},
		"an archive":                {"-Fc", unlogged, true, false},
		"an archive, partitioned":   {"-Fc", partitioned, true, true},
		"plain SQL":                 {"-Fp", unlogged, true, true},
		"plain SQL, with a trigger": {"-Fp", unlogged + trigger, true, true},
		"plain SQL, partitioned":    {"-Fp", partitioned, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, s)
			db.exec(t, c.table)
			o := resumable(db.url(), source.dump(t, "-a", "--inserts", c.format), "")
			stopAt(t, o, "check constraint")
			if c.crashes {
				db.exec(t, "CHECKPOINT")
				crash(t, s)
			} else {
				db.exec(t, "TRUNCATE t")
			}
			if c.refused {
				wantRefusal(t, o, "to start over")
				return
			}
			mustRun(t, o)
			db.want(t, "SELECT count(*), count(DISTINCT id) FROM t", "299|299")
		})
	}
}
