package restore_test

import (
	"io"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
)

func wantRows(t *testing.T, report *restore.Report, stored int64, skipped restore.SkippedRows) {
	t.Helper()
	if report.Rows != stored || report.SkippedRows != skipped {
		t.Errorf("stored %d and skipped %+v, want %d and %+v", report.Rows, report.SkippedRows, stored, skipped)
	}
}

func TestWhereAndOnConflictBringBackSomeRows(t *testing.T) {
	forEachDump(t, allDumps, func(t *testing.T, k dumpKind) {
		source := orchard(t)
		db := changed(t, source, `TRUNCATE farm.fruit CASCADE; DELETE FROM farm.tree WHERE id <> 2; UPDATE farm.tree SET parent = 2;
			ALTER TABLE farm.tree ADD newer int NOT NULL DEFAULT 7`)
		db.exec(t, "ALTER DATABASE "+db.name+" SET search_path = lib")
		run := func(condition string) *restore.Report {
			o := k.options(t, source, db)
			o.Select.NoSchema, o.Select.Tables, o.Load.Where, o.Load.OnConflictDoNothing = true, []string{"tree"}, condition, true
			o.Load.Resume = condition != "name = 'Apple'"
			warnings := warningsOf(&o)
			report := mustRun(t, o)
			wantWarnings(t, *warnings)
			return report
		}
		// The comparison is citext's only if the user's search path is in force.
		wantRows(t, run("tree.name = 'PEAR' -- a comment"), 0, restore.SkippedRows{Unmatched: 2, Conflicting: 1})
		if report := run("name = 'Apple'"); len(report.Errors) != 1 || !report.Errors[0].DataLost || report.Errors[0].SQLState != "23503" {
			t.Errorf("a row without its parent: %+v", report.Errors)
		}
		// The first row refers to the last.
		wantRows(t, run("id IN (SELECT generate_series(1, 3))"), 2, restore.SkippedRows{Conflicting: 1})
		db.want(t, "SELECT string_agg(tree::text, ' ' ORDER BY id) FROM farm.tree", "(1,Apple,3,2,7) (2,Pear,2,4,7) (3,Quince,,6,7)")
	})
}

func TestOnConflictSiftsOnlyTheTablesThatCanConflict(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE seeded (id int PRIMARY KEY); INSERT INTO seeded VALUES (1), (2); CREATE TABLE bare (); INSERT INTO bare DEFAULT VALUES;"+bigTable)
	db := sourceOf(t, "CREATE TABLE seeded (id int PRIMARY KEY); INSERT INTO seeded VALUES (1); CREATE TABLE bare ()")
	o := optionsInto(db, source.dump(t), way{jobs: 1, split: true})
	o.Load.OnConflictDoNothing = true
	report := mustRun(t, o)
	wantRows(t, report, 20002, restore.SkippedRows{Conflicting: 1})
	wantMethod(t, report, "TABLE DATA", "seeded", "sift")
	wantMethod(t, report, "TABLE DATA", "big", "freeze")
	db.want(t, "SELECT count(*) FROM seeded", "2")
}

func TestAddingSomeRowsNeverTurnsASequenceBack(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, `CREATE SEQUENCE down INCREMENT -1; CREATE TABLE t (ahead serial, behind serial, fresh serial, down int DEFAULT nextval('down'));
			ALTER SEQUENCE down OWNED BY t.down; INSERT INTO t DEFAULT VALUES; SELECT setval('t_behind_seq', 50)`)
		for _, schema := range []string{"public", "copy"} {
			db := changed(t, source, `SELECT setval('t_ahead_seq', 90), setval('t_behind_seq', 2), setval('t_fresh_seq', 1, false), setval('down', -7);
				CREATE SCHEMA copy; ALTER TABLE t SET SCHEMA `+schema)
			o := k.options(t, source, db)
			o.Select.NoSchema, o.Rename.IntoSchema, o.Load.Where = true, schema, "false"
			mustSucceed(t, o)
			db.want(t, "INSERT INTO "+schema+".t DEFAULT VALUES RETURNING *", "91|51|2|-8")
		}
	})
}

func TestALiveSequenceIsSparedWithoutDataOnly(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, `CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES; ALTER SEQUENCE t_id_seq START 100`)
		live := changed(t, source, "INSERT INTO t DEFAULT VALUES")
		o := k.options(t, source, live, "--data-only")
		o.Load.OnConflictDoNothing = true
		mustSucceed(t, o)
		live.want(t, "SELECT last_value FROM t_id_seq", "2")

		o = k.options(t, source, live)
		o.Select.Tables, o.Select.WithDependents = []string{"t"}, true
		if report, _ := restore.Run(t.Context(), o); report.Status != restore.StatusErrors {
			t.Errorf("the table exists, and the status is %v", report.Status)
		}
		live.want(t, "SELECT last_value FROM t_id_seq", "2")

		// A new sequence takes its value even if that is behind its start.
		for _, where := range []string{"", "true"} {
			empty := newDatabase(t, source.server)
			o = k.options(t, source, empty)
			o.Select.Tables, o.Select.WithDependents, o.Load.Where = []string{"t"}, true, where
			mustSucceed(t, o)
			empty.want(t, "SELECT nextval('t_id_seq')", "2")
		}
	})
}

func TestADumpsOwnDropsSpareATargetThatIsAddedTo(t *testing.T) {
	forEachDump(t, []dumpKind{plainDump, gzipDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, `CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (id int PRIMARY KEY, m mood); INSERT INTO t VALUES (1), (2)`)
		live := changed(t, source, "DELETE FROM t; INSERT INTO t VALUES (3)")
		o := k.options(t, source, live, "--clean")
		o.Select.Tables, o.Load.Where = []string{"t"}, "id = 1"
		if report, _ := restore.Run(t.Context(), o); report.Status != restore.StatusErrors {
			t.Errorf("the table exists, and the status is %v", report.Status)
		}
		live.want(t, "SELECT sum(id) FROM t", "4")

		o.Load.Where, o.Rename.IntoSchema = "", "rescue"
		mustSucceed(t, o)
		live.want(t, "SELECT sum(id) FROM rescue.t", "3")

		o.Load.Where, o.Statements.Clean = "id = 2", true
		o.OnEvent = func(e restore.Event) {
			if e.Level == restore.LevelWarning {
				t.Errorf("got the warning %q", e.Message)
			}
		}
		mustSucceed(t, o)
		live.want(t, "SELECT (SELECT sum(id) FROM t), sum(id) FROM rescue.t", "4|2")
	})
}

func TestWhereOverManyRounds(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, insertDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, bigTable+"UPDATE big SET v = repeat('long', 50000) WHERE id = 7000; CREATE TABLE twin AS TABLE big")
		db := newDatabase(t, source.server)
		o := k.options(t, source, db)
		o.Load.Where, o.Load.Split, o.Load.Jobs, o.Statements.SingleTransaction = "id % 1000 = 0", 16<<10, 1, true
		wantRows(t, mustSucceed(t, o), 40, restore.SkippedRows{Unmatched: 39960})
		const digest = "SELECT md5(string_agg(big::text, '' ORDER BY id)) FROM big WHERE id % 1000 = 0"
		db.want(t, digest, source.exec(t, digest))
	})
}

func TestASiftedLoadNamesItsBadLineAndKeepsNothing(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+"UPDATE big SET n = 99999 WHERE id = 20000")
	db := sourceOf(t, "CREATE TABLE big (id int, n smallint, v text)")
	o := optionsInto(db, source.dump(t, "-a"), way{jobs: 1, split: true})
	o.Load.Where = "true"
	if errs := mustRun(t, o).Errors; len(errs) != 1 || !strings.HasPrefix(errs[0].Context, "COPY big, line 20000,") {
		t.Errorf("%+v", errs)
	}
	db.want(t, "SELECT count(*) FROM big", "0")
	if _, err := restore.Script(t.Context(), io.Discard, o); err == nil || !strings.Contains(err.Error(), "need a server") {
		t.Errorf("a script: %v", err)
	}
	o.Load.Where = "true); DELETE FROM big WHERE (true"
	wantRefusal(t, o, "one condition")
}
