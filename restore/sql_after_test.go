package restore_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Each table has its secrets in some place that a plain ANALYZE would not reach.
const secretTables = `CREATE TABLE users AS SELECT g AS id, 'secret' || g % 3 AS email FROM generate_series(1, 30) g;
	CREATE INDEX ON users (upper(email)); CREATE INDEX ON users (lower(email)) WHERE email LIKE 'secret%';
	CREATE TABLE "Emp tied" AS TABLE users; CREATE INDEX ON "Emp tied" (upper(email));
	CREATE STATISTICS both_columns ON id, email FROM "Emp tied"; COMMENT ON STATISTICS both_columns IS 'kept';
	ALTER TABLE "Emp tied" ENABLE ROW LEVEL SECURITY; CREATE VIEW window_on WITH (security_barrier) AS SELECT email COLLATE "C" FROM "Emp tied";
	CREATE TABLE split (LIKE users) PARTITION BY LIST (id); CREATE TABLE piece PARTITION OF split DEFAULT; INSERT INTO split TABLE users;
	CREATE TABLE parent (LIKE users); CREATE TABLE child () INHERITS (parent); INSERT INTO child TABLE users;
	CREATE TABLE untouched AS SELECT 1 AS id; CREATE MATERIALIZED VIEW unrelated AS SELECT id, clock_timestamp() AS at FROM untouched;
	CREATE FUNCTION emails() RETURNS SETOF text LANGUAGE plpgsql AS $$BEGIN RETURN QUERY SELECT email FROM public.users; END$$;
	CREATE MATERIALIZED VIEW called AS SELECT emails() AS email;
	CREATE MATERIALIZED VIEW inner_view AS SELECT email FROM split; CREATE VIEW between_them AS TABLE inner_view;
	CREATE MATERIALIZED VIEW outer_view AS TABLE between_them; CREATE MATERIALIZED VIEW unfilled AS TABLE users WITH NO DATA;
	ANALYZE;`

const (
	updateSQL = `UPDATE users SET email = 'masked'; UPDATE piece SET email = 'masked';`
	removeSQL = `ALTER TABLE "Emp tied" FORCE ROW LEVEL SECURITY; TRUNCATE "Emp tied"; DROP TABLE child;`
	// The ANALYZE stands for autovacuum's.
	maskSQL    = `ANALYZE; CREATE TABLE noted AS TABLE unrelated;` + updateSQL + removeSQL
	secretsSQL = `SELECT string_agg(place, ', ') FROM (SELECT tablename::text, s::text FROM pg_stats s WHERE schemaname = 'public'
		UNION ALL SELECT statistics_name, s::text FROM pg_stats_ext s
		UNION ALL SELECT 'called', email FROM called UNION ALL SELECT 'outer_view', email FROM outer_view) t (place, content) WHERE content ~* 'secret'`
)

func wantMasked(t *testing.T, db database) {
	t.Helper()
	db.want(t, secretsSQL, "")
	db.want(t, `SELECT (SELECT count(*) FROM outer_view), (SELECT most_common_vals::text FROM pg_stats WHERE (tablename, attname) = ('users', 'email')),
		(SELECT relispopulated FROM pg_class WHERE relname = 'unfilled'), (SELECT relforcerowsecurity FROM pg_class WHERE relname = 'Emp tied'),
		(SELECT obj_description(oid, 'pg_statistic_ext') FROM pg_statistic_ext),
		(SELECT reloptions::text || (pg_get_viewdef(oid) ~ 'Emp tied') FROM pg_class WHERE relname = 'window_on'),
		(SELECT count(*) FROM pg_indexes WHERE schemaname = 'public')`, "30|{masked}|f|t|kept|{security_barrier=true}true|3")
}

func TestNoCopyOfARowOutlivesTheLastFile(t *testing.T) {
	t.Parallel()
	archive := sourceOf(t, secretTables).dump(t)
	for name, c := range map[string]struct {
		sql                         string
		asOwner, single, renewsMore bool
	}{
		"superuser":       {sql: maskSQL},
		"owner":           {sql: maskSQL, asOwner: true},
		"one transaction": {sql: maskSQL, asOwner: true, single: true, renewsMore: true},
		"own commits":     {sql: "BEGIN; SELECT 1; COMMIT AND CHAIN; CREATE TABLE undone (); ROLLBACK;" + maskSQL + "VACUUM;"},
		"hidden commits":  {sql: "DO $do$BEGIN " + maskSQL + " COMMIT; END$do$", asOwner: true, renewsMore: true},
	} {
		parallel(t, name, func(t *testing.T) {
			st := newStaging(t, "staging", "")
			o := optionsInto(st.db, archive, oneJob)
			if c.asOwner {
				o.Target.Database = st.db.urlAs(t, st.owner)
			}
			o.Statements.NoOwner, o.Statements.SingleTransaction, o.Load.Analyze, o.Hooks.After = true, c.single, true, sqlFile(t, c.sql)
			mustSucceed(t, o)
			wantMasked(t, st.db)
			if !c.renewsMore {
				st.db.want(t, "SELECT noted.at = unrelated.at, to_regclass('undone') FROM noted, unrelated", "t|")
			}
		})
	}
}

func TestDumpedStatisticsDoNotOutliveTheLastFile(t *testing.T) {
	t.Parallel()
	needsVersion(t, 18)
	source := sourceOf(t, secretTables)
	eachFormat(t, func(t *testing.T, format string) {
		st := newStaging(t, "staging", "")
		o := st.options(t, source.dump(t, format, "--statistics"))
		o.Hooks.After = sqlFile(t, strings.TrimPrefix(maskSQL, "ANALYZE;"))
		mustSucceed(t, o)
		wantMasked(t, st.db)
	})
}

func TestAResumedRunRenewsWhatAnEarlierOneChanged(t *testing.T) {
	t.Parallel()
	archive := sourceOf(t, secretTables).dump(t)
	for _, failsHalfway := range []bool{false, true} {
		db := newDatabase(t, sharedServer(t, installed))
		o := optionsInto(db, archive, oneJob)
		o.Load.Resume, o.Hooks.After = true, sqlFile(t, maskSQL)
		if failsHalfway {
			o.Hooks.After = sqlFile(t, "BEGIN; ANALYZE;"+updateSQL+"COMMIT; SELECT misspelt;")
			wantRefusal(t, o, "misspelt")
			o.Hooks.After = sqlFile(t, removeSQL)
		} else {
			stopAt(t, o, "refreshing materialized view")
		}
		mustSucceed(t, o)
		wantMasked(t, db)
	}
}

func TestAFailureOfTheLastFileQuotesNoRow(t *testing.T) {
	t.Parallel()
	archive := sourceOf(t, `CREATE TABLE users (id int NOT NULL, email text); INSERT INTO users VALUES (1, 'secret'), (2, 'secret');
		CREATE MATERIALIZED VIEW m AS TABLE users; CREATE UNIQUE INDEX ON m (id, email)`).dump(t)
	for sql, words := range map[string]string{
		"UPDATE users SET id = NULL":        "violates not-null constraint",
		"SELECT email::int FROM users":      "SQLSTATE 22P02",
		"SELECT email::regclass FROM users": "SQLSTATE 42P01",
		"DROP TABLE absent":                 `"absent" does not exist`,
		"DO $$BEGIN RAISE 'not yet'; END$$": "not yet",
		"UPDATE users SET id = 1":           "refreshing materialized view public.m failed",
		"DO $$BEGIN RAISE check_violation USING MESSAGE = (SELECT min(email) FROM users), CONSTRAINT = 'c'; END$$": "SQLSTATE 23514",
	} {
		o := optionsInto(newDatabase(t, sharedServer(t, installed)), archive, oneJob)
		o.Hooks.After = sqlFile(t, sql)
		report, _ := restore.Run(t.Context(), o)
		text, err := json.Marshal(report)
		restoretest.Require(t, err)
		if !strings.Contains(report.Fatal, words) || strings.Contains(string(text), "secret") {
			t.Errorf("%s: got %s", sql, report.Fatal)
		}
	}
}
