package restore_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func sqlFile(t *testing.T, sql string) string {
	t.Helper()
	return saved(t, []byte(sql))
}

// noting returns hooks that each note, in the table seen, how far the restore of big has come.
func noting(t *testing.T) restore.Hooks {
	t.Helper()
	const note = `INSERT INTO seen (what) SELECT format('%s: %%s %%s', (SELECT count(*) FROM big), to_regclass('late'));`
	return restore.Hooks{
		Before:     sqlFile(t, "CREATE TABLE seen (n serial, what text); INSERT INTO seen (what) VALUES (concat('before:', to_regclass('big')))"),
		BeforeData: sqlFile(t, fmt.Sprintf(note, "data")),
		After:      sqlFile(t, fmt.Sprintf(note, "after")),
	}
}

const (
	lateIndex = "CREATE INDEX late ON big (id);"
	seenSQL   = "SELECT string_agg(what, ', ' ORDER BY n) FROM seen"
	seenOnce  = "before:, data: 0 , after: 20000 late"
)

// eachFormat runs a test with a custom archive and with plain SQL.
func eachFormat(t *testing.T, test func(t *testing.T, format string)) {
	t.Helper()
	for _, format := range oneOrAll(t, []string{"-Fc", "-Fp"}) {
		parallel(t, format, func(t *testing.T) { test(t, format) })
	}
}

func TestHooksRunOnceAtTheirPoints(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+lateIndex)
	eachFormat(t, func(t *testing.T, format string) {
		for name, change := range map[string]func(*restore.Options){
			"jobs":             func(o *restore.Options) { o.Load.Jobs = 3 },
			"pipe":             func(o *restore.Options) { o.Source = restore.Source{Reader: pipeFrom(t, o.Source.Path)} },
			"resume":           func(o *restore.Options) { o.Load.Resume = true },
			"one transaction":  func(o *restore.Options) { o.Statements.SingleTransaction = true },
			"transaction size": func(o *restore.Options) { o.Statements.TransactionSize = 2 },
		} {
			t.Run(name, func(t *testing.T) {
				db := newDatabase(t, source.server)
				o := optionsInto(db, source.dump(t, format), oneJob)
				o.Hooks = noting(t)
				change(&o)
				mustSucceed(t, o)
				db.want(t, seenSQL, seenOnce)
			})
		}
		db := newDatabase(t, source.server)
		o := optionsInto(db, source.dump(t, format), oneJob)
		o.Hooks, o.Select.Tables, o.Select.NoData = noting(t), []string{"big"}, true
		mustSucceed(t, o)
		db.want(t, seenSQL, "before:, data: 0 , after: 0 ")
	})
}

func TestHooksRunInTheCreatedDatabase(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, bigTable+lateIndex)
	o := optionsInto(database{db.server, "postgres"}, db.dump(t), fourJobs)
	o.Hooks, o.Statements.Create, o.Statements.Clean, o.Load.Resume = noting(t), true, true, true
	mustSucceed(t, o)
	db.want(t, seenSQL, seenOnce)
}

func TestAScriptsOwnDatabaseMustBePicked(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+lateIndex+"SELECT format('ALTER DATABASE %I SET work_mem = 100', current_database()) \\gexec")
	st := newStaging(t, "staging", "")
	swapped := st.options(t, source.dump(t, "-Fp", "--create", "--clean"))
	hooked := optionsInto(st.db, swapped.Source.Path, oneJob)
	hooked.Hooks = noting(t)
	wantRefusal(t, swapped, "--from-database")
	wantRefusal(t, hooked, "--from-database")
	st.wantBeside(t, "")

	swapped.Hooks, swapped.Select.FromDatabase, swapped.Load.Resume = noting(t), source.name, true
	mustSucceed(t, swapped)
	st.db.want(t, seenSQL, seenOnce)
	source.want(t, "SELECT count(*), to_regclass('seen') FROM big", "20000|")
}

func TestLaterConnectionsSeeWhatAHookDid(t *testing.T) {
	t.Parallel()
	role := uniqueName("role")
	source := sourceOf(t, strings.ReplaceAll(`CREATE ROLE @a; CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS TABLE a; ALTER TABLE a OWNER TO @a;
		CREATE MATERIALIZED VIEW m AS SELECT current_setting('my.mode', true) AS mode`, "@", role))
	db := newDatabase(t, source.server)
	o := optionsInto(db, edited(t, source.dump(t, "-Z0"), role+"a", role+"b"), fourJobs)
	o.Hooks.Before = sqlFile(t, "CREATE ROLE "+role+"b; ALTER DATABASE "+db.name+" SET my.mode = 'restoring'")
	o.Hooks.BeforeData = sqlFile(t, "ALTER TABLE a ADD mode text DEFAULT current_setting('my.mode'); ALTER TABLE b ADD mode text DEFAULT current_setting('my.mode')")
	warnings := warningsOf(&o)
	mustSucceed(t, o)
	db.want(t, "SELECT a.mode, b.mode, m.mode FROM a, b, m", "restoring|restoring|restoring")
	if len(*warnings) > 0 {
		t.Errorf("warnings: %q", *warnings)
	}
}

func TestAHookReadsAsInPsql(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t AS SELECT 'é' AS v")
	db := newDatabase(t, source.server)
	o := optionsInto(db, source.dump(t, "-ELATIN1"), oneJob)
	o.Hooks.BeforeData = sqlFile(t, "\ufeff"+strings.ReplaceAll(`\set ON_ERROR_STOP on
COPY t FROM stdin (FORMAT csv);
"ü;"
\.
\echo vacuuming
VACUUM t;
CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$SELECT 'a\';$$;
BEGIN; INSERT INTO t VALUES (f()); COMMIT`, "\n", "\r\n"))
	echoed := false
	mustSucceed(t, onMessage(o, "vacuuming", func() { echoed = true }))
	db.want(t, "SELECT string_agg(v, ' ' ORDER BY v) FROM t", `a\ é ü;`)
	if !echoed {
		t.Error(`\echo said nothing`)
	}
}

func TestAHookThatCannotRunIsRefusedBeforeAnyChange(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t ()")
	db := newDatabase(t, source.server)
	for words, path := range map[string]string{
		"absent.sql":           "absent.sql",
		"never committed":      sqlFile(t, "BEGIN; SELECT 1;"),
		`remove \connect`:      sqlFile(t, `\connect other`),
		"the file ends inside": sqlFile(t, "SELECT 'cut"),
		"line 2 cannot be par": sqlFile(t, "SELECT 1;\nVACUUM;"),
	} {
		o := optionsInto(db, source.dump(t), oneJob)
		o.Hooks.After, o.Statements.SingleTransaction = path, true
		report, err := restore.Run(t.Context(), o)
		if !errors.Is(err, restore.ErrRefused) || !strings.Contains(err.Error(), words) || len(report.Entries) > 0 {
			t.Errorf("got %v after %d entries, want %q", err, len(report.Entries), words)
		}
	}
}

func TestAFailedHookStopsTheRunAndIsAllThatResumeRepeats(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+lateIndex)
	eachFormat(t, func(t *testing.T, format string) {
		db := newDatabase(t, source.server)
		o := optionsInto(db, source.dump(t, format), fourJobs)
		o.Hooks, o.Load.Resume = noting(t), true
		broken := sqlFile(t, "INSERT INTO seen (what) VALUES ('half');\nSELECT misspelt;")

		first := o
		first.Hooks.BeforeData = broken
		wantRefusal(t, first, "failed at line 2")
		db.want(t, "SELECT count(*) FROM big", "0")

		second := o
		second.Hooks.After = broken
		wantRefusal(t, second, "--sql-after="+broken)

		second.Hooks.After = ""
		wantRefusal(t, second, "different options")

		wantMethod(t, mustSucceed(t, o), "TABLE DATA", "big", "resumed")
		db.want(t, seenSQL, seenOnce)
	})
}

func TestAFailedLastHookIsAllThatIsLeftToDo(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t ()")
	eachFormat(t, func(t *testing.T, format string) {
		broken := sqlFile(t, "SELECT misspelt")
		for want, c := range map[string]struct {
			hooks    restore.Hooks
			noLedger bool
		}{
			"run it with psql": {restore.Hooks{After: broken}, true}, "Start over": {restore.Hooks{BeforeData: broken}, true},
			"Mend it, then run the same command with --resume": {restore.Hooks{After: broken}, false},
		} {
			o := optionsInto(newDatabase(t, source.server), source.dump(t, format), oneJob)
			o.Hooks, o.Load.NoLedger = c.hooks, c.noLedger
			if report, err := restore.Run(t.Context(), o); err == nil || !strings.Contains(report.Advice, want) {
				t.Errorf("got %v and %q, want %q", err, report.Advice, want)
			}
		}
	})
}

func TestAFailedHookTakesBackASingleTransaction(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+lateIndex)
	db := newDatabase(t, source.server)
	o := optionsInto(db, source.dump(t), oneJob)
	o.Hooks, o.Statements.SingleTransaction = noting(t), true
	o.Hooks.After = sqlFile(t, "SELECT misspelt")
	wantRefusal(t, o, "misspelt")
	db.want(t, "SELECT count(*) FROM pg_class WHERE oid >= 16384", "0")
}

func TestAResumedSwapDoesNotMaskTwice(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t AS SELECT 'secret' AS v; CREATE TABLE emptied AS TABLE t; CREATE TABLE dropped AS TABLE t")
	eachFormat(t, func(t *testing.T, format string) {
		st := newStaging(t, "staging", "")
		o := st.options(t, source.dump(t, format))
		o.Load.Resume, o.Hooks.After = true, sqlFile(t, "SELECT misspelt")
		wantRefusal(t, o, "misspelt")
		o.Hooks.After = sqlFile(t, "BEGIN; UPDATE t SET v = left(v, -3); TRUNCATE emptied; DROP TABLE dropped; COMMIT;")
		stopAt(t, o, "ending the sessions")
		st.db.want(t, "TABLE old", "old")
		mustSucceed(t, o)
		st.db.want(t, "SELECT v, (SELECT count(*) FROM emptied), to_regclass('dropped') FROM t", "sec|0|")
	})
}

func TestNoShortcutOnATableThatAHookHasMadeDoubtful(t *testing.T) {
	t.Parallel()
	var sql string
	for _, table := range []string{"untouched", "triggered", "other_method"} {
		sql += strings.ReplaceAll(bigTable+"ALTER TABLE big ADD PRIMARY KEY (id), ADD UNIQUE (n); CREATE INDEX ON big (v);", "big", table)
	}
	source := sourceOf(t, sql)
	db := newDatabase(t, source.server)
	o := optionsInto(db, source.dump(t), splitUp)
	o.Hooks.BeforeData = sqlFile(t, `
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'truncated'; END$$;
		CREATE TRIGGER refuse BEFORE TRUNCATE ON triggered EXECUTE FUNCTION refuse();
		CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
		DROP TABLE other_method; CREATE TABLE other_method (LIKE untouched) USING other`)
	report := mustSucceed(t, o)
	wantMethod(t, report, "TABLE DATA", "untouched", "split")
	wantMethod(t, report, "CONSTRAINT", "untouched untouched_pkey", "build-attach")
	for _, table := range []string{"triggered", "other_method"} {
		wantMethod(t, report, "TABLE DATA", table, "copy")
		wantMethod(t, report, "CONSTRAINT", table+" "+table+"_pkey", "sql")
		db.want(t, "SELECT count(*) FROM "+table, "20000")
	}
}

func TestTimescaleDBWantsItsRestoringMode(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE SCHEMA _timescaledb_catalog; CREATE TABLE _timescaledb_catalog.hypertable AS SELECT 1 AS id")
	const restoring = "DO $$BEGIN EXECUTE format('ALTER DATABASE %I SET timescaledb.restoring = on', current_database()); END$$"
	eachFormat(t, func(t *testing.T, format string) {
		for hooks, want := range map[restore.Hooks]int{
			{}:                                   1,
			{BeforeData: sqlFile(t, "SELECT 1")}: 1,
			{Before: sqlFile(t, restoring)}:      0,
			{BeforeData: sqlFile(t, restoring)}:  0,
		} {
			o := optionsInto(newDatabase(t, source.server), source.dump(t, format), oneJob)
			o.Hooks = hooks
			warnings := warningsOf(&o)
			if hooks == (restore.Hooks{}) {
				_, err := restore.DryRun(t.Context(), o, true)
				restoretest.Require(t, err)
				want++
			}
			mustSucceed(t, o)
			if got := slices.DeleteFunc(*warnings, func(w string) bool { return !strings.Contains(w, "restoring mode") }); len(got) != want {
				t.Errorf("%+v: got %q, want %d", hooks, got, want)
			}
		}
	})
}
