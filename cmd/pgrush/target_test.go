package main

import (
	"strings"
	"testing"
)

func TestCuresArePrintedWithoutATerminal(t *testing.T) {
	t.Parallel()
	s := newScene(t, "CREATE TABLE t ()")
	s.restore().exits(0)
	s.run(nil).exits(1).says("pgrush: hint: objects already exist: 1 statement failed (public.t); restore into an empty database").omits("Finished")
}

func TestColumnsThatTheTargetHasChanged(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, "CREATE TABLE t (id int PRIMARY KEY, twice int); INSERT INTO t VALUES (1, 0)", format)
		s.sql(s.target, "CREATE TABLE t (id int PRIMARY KEY)")
		s.dryRun("--data-only", "--fail-on=all").exits(1).says(`lacks the dump's column "twice"`, "-t and --into-schema")
		s.restore("--table=t", "--into-schema=copy").exits(0)
		s.sql(s.target, "ALTER TABLE t ADD twice int GENERATED ALWAYS AS (2 * id) STORED")
		s.dryRun("--data-only", "--fail-on=all").exits(1).says("is generated")
		option := s.restore("--data-only").exits(1).cure(`pass (--[a-z-]+)`)
		s.dryRun("--data-only", "--fail-on=all", option).exits(0)
		s.restore("--data-only", option).exits(0)
		s.wantRows("TABLE t", "1|2")
	})
}

// The target's table stands in for spatial_ref_sys, of which old dumps hold all rows.
func TestATableThatItsExtensionHasFilled(t *testing.T) {
	s := scriptScene(t, opening+"--\n-- Name: cube; Type: EXTENSION; Schema: -; Owner: -\n--\nCREATE EXTENSION IF NOT EXISTS cube WITH SCHEMA public;\n"+
		"--\n-- Data for Name: refs; Type: TABLE DATA; Schema: public; Owner: -\n--\nCOPY public.refs (id) FROM stdin;\n1\n2\n\\.\n"+closing)
	s.sql(s.target, "CREATE EXTENSION cube; CREATE TABLE refs (id int PRIMARY KEY); INSERT INTO refs VALUES (1); ALTER EXTENSION cube ADD TABLE refs")
	failed := s.restore().exits(1)
	s.restore(failed.cure(`(--exclude-table-data=\S+)`)).exits(0)
	s.wantRows("TABLE refs", "1")
	s.restore(failed.cure(`(--on-conflict\S+)`)).exits(0)
	s.wantRows("TABLE refs", "1\n2")
}

func TestAnExtensionThatTheRoleMayNotDrop(t *testing.T) {
	t.Parallel()
	s := newScene(t, "CREATE EXTENSION pg_trgm; CREATE TABLE t AS SELECT 1", "-Fp", "--clean", "--if-exists", "--no-owner", "--no-acl")
	role := s.newRole()
	s.sql(s.target, "CREATE EXTENSION pg_trgm; GRANT ALL ON SCHEMA public TO "+role)
	s.env = []string{"PGUSER=" + role}
	s.restore(s.restore().exits(1).cure(`pass (--exclude-extension=\S+)`)).exits(0)
	s.wantRows("TABLE t", "1")
}

func TestAnalyzeLeavesNoGap(t *testing.T) {
	t.Parallel()
	s := newScene(t, `CREATE TABLE t WITH (autovacuum_enabled = off) AS SELECT g a, g % 7 b FROM generate_series(1, 100) g; CREATE STATISTICS ab ON a, b FROM t; ANALYZE;
		CREATE MATERIALIZED VIEW m WITH (autovacuum_enabled = off) AS TABLE t; CREATE TABLE unanalyzed WITH (autovacuum_enabled = off) AS TABLE t`)
	formats := [][]string{{"-Fc"}, {"-Fp"}}
	if s.sql(s.source, "SELECT current_setting('server_version_num')::int >= 180000") == "t" {
		formats = append(formats, []string{"--statistics"})
	}
	for _, flags := range formats {
		s.dump(flags...)
		s.target = s.newDatabase()
		s.restore("--analyze").exits(0)
		s.wantRows("SELECT string_agg(DISTINCT tablename, ' '), (SELECT count(n_distinct) FROM pg_stats_ext) FROM pg_stats WHERE schemaname = 'public'", "m t unanalyzed|1")
	}
	if len(formats) > 2 {
		s.target = s.newDatabase()
		s.restore("--analyze", "--no-data").exits(0)
		s.wantRows("SELECT reltuples FROM pg_class WHERE relname = 't'", "100")
	}
}

func TestJobsWithoutAnOption(t *testing.T) {
	t.Parallel()
	s := newScene(t, "CREATE TABLE t AS SELECT 1")
	want := func(jobs int, options ...string) {
		t.Helper()
		if got := s.restore(options...).exits(0).report.Jobs; got != jobs {
			t.Errorf("%v: %d jobs, want %d", options, got, jobs)
		}
	}
	auto := s.restore("--jobs=auto").exits(0).report.Jobs
	want(1, "--clean")
	want(auto, "--swap")
	for option, jobs := range map[string]int{"--resume": auto, "--exit-on-error": 1, "--single-transaction": 1, "--transaction-size=9": 1, "--jobs=1": 1} {
		s.target = s.newDatabase()
		want(jobs, option)
	}
	s.target = s.newDatabase()
	role := s.newRole()
	s.sql(s.target, "GRANT ALL ON SCHEMA public TO "+role+"; ALTER ROLE "+role+" CONNECTION LIMIT 2")
	want(1, "--no-owner", "--username="+role)
	s.sql("postgres", "DROP DATABASE "+s.source)
	s.target = "postgres"
	want(auto, "--create")
}

// createScene restores under --create a database that has been dropped since it was dumped.
func createScene(t *testing.T, format, settings string) *scene {
	s := newScene(t, "CREATE TABLE t AS SELECT 1")
	role := s.source + "_owner"
	s.sql("postgres", strings.NewReplacer("@db", s.source, "@role", role).Replace("CREATE ROLE @role; ALTER DATABASE @db OWNER TO @role;"+settings))
	s.dump(format, "--create")
	s.sql("postgres", "DROP DATABASE "+s.source)
	return s
}

func TestTheFirstFileMayCreateTheDatabasesOwner(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"", "ALTER ROLE @role IN DATABASE @db SET work_mem = 77"} {
		s := createScene(t, "-Fc", settings)
		role := s.source + "_owner"
		s.sql("postgres", "DROP ROLE "+role)
		s.restore("--create", "--resume", "--sql-before="+s.file("CREATE ROLE "+role)).exits(0).omits("warning")
		s.wantRows("SELECT datdba::regrole FROM pg_database WHERE datname = '"+s.source+"'", role)
	}
}

func TestSettingsOfADatabaseDoNotShutItsRestoreOut(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		for _, options := range [][]string{{"--create"}, {"--create", "--resume"}} {
			s := createScene(t, format, "ALTER DATABASE @db SET default_transaction_read_only = on; ALTER DATABASE @db SET role = @role;"+
				`\c @db`+"\nSET default_transaction_read_only = off; RESET ROLE; SET ROLE NONE; ALTER TABLE t OWNER TO @role")
			s.restore(options...).exits(0)
			s.target = s.source
			s.wantRows("SELECT *, current_setting('transaction_read_only'), current_user, to_regnamespace('pgrush_ledger') FROM t", "1|on|"+s.source+"_owner|")
		}
	})
}

func TestTimescaleDBGetsOneJobUnasked(t *testing.T) {
	t.Parallel()
	s := newScene(t, "CREATE SCHEMA _timescaledb_catalog; CREATE TABLE _timescaledb_catalog.hypertable AS SELECT 1 AS id")
	for _, format := range []string{"--format=custom", "--format=plain"} {
		s.dump(format)
		s.target = s.newDatabase()
		if jobs := s.restore().exits(0).report.Jobs; jobs != 1 {
			t.Errorf("%s: %d jobs", format, jobs)
		}
	}
}
