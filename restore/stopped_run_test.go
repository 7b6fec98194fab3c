package restore_test

import (
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
)

// removeLedger leaves of a stopped run what pg_restore or psql would.
func (db database) removeLedger(t *testing.T) {
	t.Helper()
	if db.exec(t, hasLedger) == "t" {
		db.exec(t, "SET session_replication_role = replica; DROP SCHEMA pgrush_ledger CASCADE")
	}
}

func TestARunThatStopsAtAnErrorGoesOnAtThatStatement(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags      []string
		jobs, size int
	}{
		"archive":                    {jobs: 1},
		"archive, jobs":              {jobs: 3},
		"plain":                      {flags: []string{"-Fp"}, jobs: 1},
		"transactions":               {jobs: 1, size: 1},
		"plain, transactions":        {flags: []string{"-Fp"}, jobs: 1, size: 1},
		"INSERTs, jobs, transaction": {flags: []string{"--inserts"}, jobs: 3, size: 1},
	} {
		sampled(t, 2, name, func(t *testing.T) {
			role := uniqueName("role")
			source := sourceOf(t, twoSmallAndKey+"CREATE ROLE "+role+"; ALTER TABLE b OWNER TO "+role)
			db := newDatabase(t, source.server)
			o := optionsInto(db, source.dump(t, c.flags...), way{jobs: c.jobs})
			o.Load.ExitOnError, o.Statements.TransactionSize = true, c.size
			db.exec(t, "ALTER ROLE "+role+" RENAME TO away_"+role)
			report, err := restore.Run(t.Context(), o)
			if err == nil || !strings.Contains(report.Advice, "with --resume to continue") {
				t.Fatalf("got %v, and the advice %q", err, report.Advice)
			}
			db.want(t, "SELECT to_regclass('b') IS NULL", map[bool]string{false: "f", true: "t"}[c.size > 0]) // as pg_restore leaves it
			refusedByBoth(t, o, "--resume")
			wantRefusal(t, resumed(o), role)
			db.exec(t, "ALTER ROLE away_"+role+" RENAME TO "+role)
			mustSucceed(t, resumed(o))
			db.mustEqualSource(t, source)
		})
	}
}

func TestSizedTransactionsKeepTheirLedgerFromAPublication(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, twoSmallAndKey+"CREATE PUBLICATION p FOR ALL TABLES; CREATE MATERIALIZED VIEW m AS TABLE a")
	db := newDatabase(t, source.server)
	o := optionsInto(db, source.dump(t), oneJob)
	o.Statements.TransactionSize = 1
	stopAt(t, o, "creating MATERIALIZED VIEW DATA")
	db.want(t, hasLedger+", string_agg(tablename, ',' ORDER BY tablename) FROM pg_publication_tables", "t|a,b")
	mustSucceed(t, resumed(o))
	db.mustEqualSource(t, source)
}

func TestALoadThatStopsAtAnErrorGoesOnThere(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE t AS SELECT generate_series(1, 9) AS n")
	for flag, rowsAtStop := range map[string]string{"--inserts": "4", "-Z0": "0"} {
		db := sourceOf(t, "CREATE TABLE a (n int); CREATE TABLE t (n int CONSTRAINT stop CHECK (n <> 5))")
		o := optionsInto(db, source.dump(t, "-a", flag), oneJob)
		o.Load.ExitOnError = true
		wantRefusal(t, o, `"stop"`)
		db.want(t, "SELECT count(*) FROM t", rowsAtStop)
		db.exec(t, "ALTER TABLE t DROP CONSTRAINT stop")
		mustSucceed(t, resumed(o))
		db.want(t, "SELECT (SELECT count(*) FROM a), count(*), sum(n) FROM t", "1|9|45")
	}
}

func TestARunThatStopsBeforeAnyChangeLeavesNoLedger(t *testing.T) {
	t.Parallel()
	dump := sourceOf(t, twoSmallAndKey).dump(t)
	for inTheWay, size := range map[string]int{"a": 0, "b": 100} {
		db := sourceOf(t, "CREATE VIEW "+inTheWay+" AS SELECT 1")
		o := optionsInto(db, dump, oneJob)
		o.Load.ExitOnError, o.Statements.TransactionSize = true, size
		if report, err := restore.Run(t.Context(), o); err == nil || strings.Contains(report.Advice, "--resume") {
			t.Errorf("got %v, and the advice %q", err, report.Advice)
		}
		db.want(t, hasLedger+", count(*) FROM pg_tables WHERE schemaname = 'public'", "f|0")
	}
}

func TestAScriptThatIsRefusedHalfwayGoesOnOnceMended(t *testing.T) {
	t.Parallel()
	const start = "CREATE TABLE t ();\n\\echo next\nINSERT INTO t DEFAULT VALUES;\n\\echo next\n"
	db := newDatabase(t, sharedServer(t, installed))
	o := optionsInto(db, "", oneJob)
	o.Source.Reader = strings.NewReader(start + "\\gexec\n")
	wantRefusal(t, o, "gexec")
	o.Source.Reader = strings.NewReader(start + "CREATE TABLE u ();\n")
	mustSucceed(t, resumed(o))
	db.want(t, hasLedger+", to_regclass('u'), count(*) FROM t", "f|u|1")
}

func TestLargeObjectsThatSpanCommitsAreContinued(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "SELECT lo_from_bytea(g, 'x') FROM generate_series(1, 70) g")
	const objects = "SELECT count(*) FROM pg_largeobject WHERE data = 'x'"

	db := newDatabase(t, source.server)
	o := optionsInto(db, source.dump(t), oneJob)
	o.Statements.TransactionSize = 25
	wantRefusal(t, onMessage(o, startsLedger, func() { db.exec(t, "SELECT lo_create(60)") }), "pg_largeobject_metadata_oid_index")
	db.exec(t, "SELECT lo_unlink(60)")
	mustSucceed(t, resumed(o))
	db.want(t, objects, "70")

	db = newDatabase(t, source.server)
	script := source.dump(t, "-Fp")
	o = optionsInto(db, edited(t, script, "lo_open('69'", "lo_open('96'"), oneJob)
	o.Load.ExitOnError = true
	wantRefusal(t, o, "96 does not exist")
	mustSucceed(t, fromFile(resumed(o), script))
	db.want(t, objects, "70")
}

func TestAFileThatFailsLeavesTheLedger(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, twoSmallAndKey)
	const listing = "CREATE TABLE seen AS SELECT count(*) FROM information_schema.tables WHERE table_schema !~ '^pg_|^information_schema$' AND table_name <> 'seen';"
	for name, c := range map[string]struct {
		sql        string
		beforeData bool
	}{
		"last":               {sql: "CREATE TABLE seen AS SELECT 2; @"},
		"last, a look":       {sql: listing + "@"},
		"last, its own look": {sql: "BEGIN;" + listing + "@ COMMIT;"},
		"last, half done":    {sql: "CREATE TABLE IF NOT EXISTS seen AS SELECT 2; DROP TABLE IF EXISTS b; TRUNCATE a; VACUUM a; @"},
		"before data":        {sql: listing + "@", beforeData: true},
	} {
		parallel(t, name, func(t *testing.T) {
			db := newDatabase(t, source.server)
			with := func(statement string) restore.Options {
				o, path := optionsInto(db, source.dump(t), oneJob), sqlFile(t, strings.Replace(c.sql, "@", statement, 1))
				if c.beforeData {
					o.Hooks.BeforeData = path
				} else {
					o.Hooks.After = path
				}
				return o
			}
			wantRefusal(t, with("SELECT 1 / 0;"), "division by zero")
			refusedByBoth(t, with(""), "--resume")
			mustSucceed(t, resumed(with("")))
			db.want(t, hasLedger+", * FROM seen", "f|2")
		})
	}
}
