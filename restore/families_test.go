package restore_test

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

const familiesScript = "testdata/families.sql"

func families(t *testing.T) database {
	t.Helper()
	return sourceDatabase(t, sharedServer(t, installed), familiesScript)
}

// with returns a kind of dump that is made with more flags.
func (k dumpKind) with(flags ...string) dumpKind {
	k.name, k.flags = k.name+" "+strings.Join(flags, " "), slices.Concat(k.flags, flags)
	return k
}

var (
	familyFiles = []dumpKind{customDump.with("--load-via-partition-root"), plainDump.with("--quote-all-identifiers"), gzipDump.with("--load-via-partition-root")}
	familyDumps = append(slices.Clone(familyFiles), pipedDump.with("--load-via-partition-root"))
)

const familyRows = `SELECT (SELECT string_agg(id::text, '' ORDER BY id) FROM visits), (SELECT string_agg(id::text, '' ORDER BY id) FROM log), count(*) FROM ONLY tagged`

func TestExclusionsCoverChildren(t *testing.T) {
	forEachDump(t, familyDumps, func(t *testing.T, k dumpKind) {
		source := families(t)
		db := newDatabase(t, source.server)
		o := k.options(t, source, db)
		restoretest.Require(t, o.Select.AddFilter("filter", strings.NewReader("exclude table_data_and_children visits\nexclude table_and_children log")))
		mustSucceed(t, o)
		db.want(t, "SELECT (SELECT count(*) FROM visits), count(*), (SELECT count(*) FROM pg_class WHERE relispartition) FROM tagged", "0|1|0")
	})
}

func TestAPartitionIsKnownByItsTrueName(t *testing.T) {
	forEachDump(t, familyDumps, func(t *testing.T, k dumpKind) {
		source := families(t)
		db := newDatabase(t, source.server)
		o := k.options(t, source, db)
		o.Select.ExcludeTableData = []string{"\"a\nb\"", "store.*"}
		mustSucceed(t, o)
		db.want(t, familyRows, "13|1|1")
	})
}

func TestDependentsCoverChildren(t *testing.T) {
	forEachDump(t, familyFiles, func(t *testing.T, k dumpKind) {
		source := families(t)
		db := newDatabase(t, source.server)
		o := k.options(t, source, db)
		o.Select.Tables, o.Select.WithDependents = []string{"visits", "log"}, true
		warnings := warningsOf(&o)
		mustSucceed(t, o)
		db.want(t, familyRows, "123|123|0")
		wantWarnings(t, *warnings, `table "public.tagged" is created without its rows`)

		o.Rename.IntoSchema = "rescue"
		wantRefusal(t, o, `tied to "public.tagged"`)
		o.Select.Tables = append(o.Select.Tables, "tagged")
		mustSucceed(t, o)
		db.want(t, "SET search_path = rescue; "+familyRows, "123|123|1")
		db.exec(t, "DROP SCHEMA public, store CASCADE")
		db.want(t, "INSERT INTO rescue.log (k) VALUES (1) RETURNING id", "4")
	})
}

func TestRowFiltersCoverChildren(t *testing.T) {
	forEachDump(t, familyDumps, func(t *testing.T, k dumpKind) {
		source := families(t)
		db := newDatabase(t, source.server)
		o := k.options(t, source, db)
		o.Select.Tables, o.Load.Where = []string{"visits", "log"}, "id > 1"
		mustSucceed(t, o)
		db.want(t, familyRows, "23|23|0")
	})
}

func TestADataOnlyDumpLearnsChildrenFromTheTarget(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, pipedDump, plainDump.with("--load-via-partition-root")}, func(t *testing.T, k dumpKind) {
		source := families(t)
		db := changed(t, source, "TRUNCATE visits, log, tagged")
		o := k.options(t, source, db, "-a")
		o.Select.ExcludeTableData = []string{"visits", "log"}
		mustSucceed(t, o)
		db.want(t, familyRows, "||1")

		o = k.options(t, source, db, "-a")
		o.Select.Tables, o.Load.Where = []string{"visits", "log"}, "id > 1"
		warnings := warningsOf(&o)
		mustSucceed(t, o)
		db.want(t, familyRows, "23|23|1")
		wantWarnings(t, *warnings)
	})
}

func TestAScriptOfADataOnlyDumpDoesNotGuessAtChildren(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := families(t)
		for pattern, words := range map[string]string{"visits": `inherits from "public.visits"`, "log": "may be a partitioned table", "both": ""} {
			o := k.options(t, source, source, "-a")
			o.Select.ExcludeTableData = []string{pattern}
			if _, err := restore.Script(t.Context(), io.Discard, o); (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
				t.Errorf("%s: got %v, want %q", pattern, err, words)
			}
		}
	})
}

func TestChildrenInAnOldDump(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := newDatabase(t, sharedServer(t, "9.6"))
		source.exec(t, `CREATE SCHEMA s; CREATE TABLE s.a (id int); CREATE TABLE s.b () INHERITS (s.a); CREATE TABLE c () INHERITS (s.b); CREATE TABLE a (id int);
			INSERT INTO s.b VALUES (1); INSERT INTO c VALUES (2); INSERT INTO a VALUES (3)`)
		db := newDatabase(t, sharedServer(t, installed))
		o := k.options(t, source, db, "-n", "s", "-t", "*.[abc]")
		db.exec(t, "CREATE SCHEMA s")
		o.Select.ExcludeTableData = []string{"s.a"}
		mustSucceed(t, o)
		db.want(t, "SELECT id FROM s.a UNION ALL TABLE a", "3")
	})
}

func TestStatisticsQuoteNoRowThatIsLeftOut(t *testing.T) {
	needsVersion(t, 18)
	t.Parallel()
	source := sourceOf(t, `CREATE TABLE parent (v text); CREATE TABLE cards () INHERITS (parent); CREATE INDEX ON cards (lower(v));
		CREATE TABLE log (v text) PARTITION BY LIST (v); CREATE TABLE part PARTITION OF log DEFAULT; CREATE TABLE open (v text);
		INSERT INTO cards VALUES ('secret'), ('secret'); INSERT INTO log TABLE cards; INSERT INTO open VALUES ('open'), ('open');
		CREATE VIEW seen AS TABLE parent; CREATE MATERIALIZED VIEW by_view AS TABLE seen; CREATE INDEX ON by_view (lower(v));
		CREATE FUNCTION f() RETURNS SETOF text LANGUAGE sql SET search_path = public AS 'SELECT v FROM part'; CREATE MATERIALIZED VIEW by_call AS SELECT f();
		CREATE FUNCTION g() RETURNS SETOF text LANGUAGE plpgsql AS $$BEGIN RETURN QUERY EXECUTE 'TABLE public.ca' || 'rds'; END$$;
		CREATE MATERIALIZED VIEW by_string AS SELECT g(); CREATE MATERIALIZED VIEW apart AS TABLE open; ANALYZE`)
	const described = "SELECT string_agg(DISTINCT tablename, ' ') FROM pg_stats WHERE schemaname = 'public'"
	for _, k := range []dumpKind{customDump, plainDump.with("--quote-all-identifiers"), pipedDump} {
		db := newDatabase(t, source.server)
		o := k.options(t, source, db, "--statistics")
		o.Select.ExcludeTableData = []string{"cards", "part"}
		mustSucceed(t, o)
		db.want(t, described, "apart open")

		db.exec(t, "DELETE FROM pg_statistic")
		o = k.options(t, source, db, "--statistics-only")
		o.Select.ExcludeTableData = []string{"cards"}
		mustSucceed(t, o)
		o = k.options(t, source, db, "--statistics", "--no-schema")
		o.Load.Where = "v = 'open'"
		mustSucceed(t, o)
		db.want(t, described, "")
	}
}

func TestStatisticsQuoteNoRowOfAnExcludedSchema(t *testing.T) {
	needsVersion(t, 18)
	forEachDump(t, []dumpKind{customDump, pipedDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, `CREATE SCHEMA hidden; CREATE TABLE parent (v text); CREATE TABLE hidden.child () INHERITS (parent); CREATE TABLE open (v text);
			INSERT INTO hidden.child VALUES ('secret'); INSERT INTO open VALUES ('open'); CREATE MATERIALIZED VIEW seen AS TABLE parent; ANALYZE`)
		db := newDatabase(t, source.server)
		o := k.options(t, source, db, "--statistics")
		o.Select.ExcludeSchemas = []string{"hidden"}
		mustSucceed(t, o)
		db.want(t, "SELECT tablename FROM pg_stats WHERE schemaname = 'public'", "open")
	})
}

func TestADumpOfSomeTablesLearnsTheOthersFromTheTarget(t *testing.T) {
	t.Parallel()
	source := families(t)
	db := changed(t, source, "TRUNCATE log")
	o := customDump.options(t, source, db, "-t", "store.last")
	o.Select.NoSchema, o.Select.ExcludeTableData = true, []string{"log"}
	mustSucceed(t, o)
	db.want(t, "SELECT count(*) FROM log", "0")
}

func TestMappedRolesKeepWorkingPasswords(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed))
	const scram = "SCRAM-SHA-256$4096:c2FsdA==$" + "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
	md5 := "md5" + strings.Repeat("0", 32)
	for _, c := range []struct {
		secret, want string
		exists       bool
	}{{md5, "", false}, {scram, scram, false}, {md5, "own", true}, {scram, "own", true}} {
		role := uniqueName("mapped")
		password := "SELECT rolpassword FROM pg_authid WHERE rolcanlogin AND rolname = '" + role + "'"
		if c.exists {
			c.want = strings.TrimSpace(db.exec(t, "CREATE ROLE "+role+" LOGIN PASSWORD 'own'; "+password))
		}
		o := optionsInto(db, saveScript(t, "-- PostgreSQL database cluster dump\nCREATE ROLE password;\nALTER ROLE password WITH LOGIN PASSWORD '"+c.secret+
			"' VALID UNTIL 'infinity';\n-- PostgreSQL database cluster dump complete\n"), oneJob)
		o.Rename.Roles = map[string]string{"password": role}
		warnings := warningsOf(&o)
		mustRun(t, o)
		db.want(t, "SELECT count(*), max(rolpassword) FROM ("+password+") r", "1|"+c.want)
		if warned := strings.Contains(strings.Join(*warnings, ""), "MD5"); warned != (c.secret == md5) {
			t.Errorf("%+v: warnings %q", c, *warnings)
		}
		db.exec(t, "DROP ROLE "+role)
	}
}

func TestCompressedChunksAreNotPassedOver(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, `CREATE SCHEMA _timescaledb_internal; CREATE TABLE metrics (at date, v int[] DEFAULT ARRAY[1, 2], CHECK (true)); CREATE TABLE other (at date, w int);
			CREATE TABLE _timescaledb_internal.chunk_1 () INHERITS (metrics); CREATE TABLE _timescaledb_internal.chunk_2 () INHERITS (other);
			CREATE TABLE _timescaledb_internal.packed (_ts_meta_count int, at bytea, v bytea)`)
		o := k.options(t, source, newDatabase(t, source.server))
		copied := o
		copied.Select.Tables, copied.Rename.IntoSchema = []string{"metrics"}, "copy"
		wantRefusal(t, copied, "only a whole restore")
		o.Select.ExcludeTableData = []string{"metrics"}
		wantRefusal(t, o, `"_timescaledb_internal.packed" may hold compressed rows`)
		o.Select.ExcludeTableData = []string{"metrics", "other", "packed"}
		mustSucceed(t, o)
	})
}

func TestStatisticsQuoteNoRowThatIsNotSelected(t *testing.T) {
	needsVersion(t, 18)
	forEachDump(t, []dumpKind{customDump, pipedDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, `CREATE SCHEMA hidden; CREATE TABLE parent (v text); CREATE TABLE hidden.child () INHERITS (parent);
			CREATE TABLE open (id serial PRIMARY KEY, v text); CREATE INDEX lowered ON open (lower(v));
			INSERT INTO hidden.child VALUES ('secret'); INSERT INTO open (v) VALUES ('open'); CREATE MATERIALIZED VIEW seen AS TABLE parent; ANALYZE`)
		public, tables, roles := []string{"public"}, []string{"parent", "open"}, map[string]string{"postgres": "postgres"}
		for i, c := range []struct {
			selection restore.Selection
			roles     map[string]string
			want      string
		}{
			{restore.Selection{Tables: tables}, nil, "open parent"}, // as pg_restore
			{restore.Selection{Tables: tables}, roles, "open"},
			{restore.Selection{Schemas: public, ExcludeTables: []string{"other"}}, nil, "lowered open"},
			{restore.Selection{Tables: []string{"open"}, WithDependents: true}, nil, "lowered open"},
			{restore.Selection{Tables: tables, WithDependents: true}, nil, "child lowered open parent"},
		} {
			sampled(t, 2, strconv.Itoa(i), func(t *testing.T) {
				db := newDatabase(t, source.server)
				o := k.options(t, source, db, "--statistics")
				o.Select, o.Rename.Roles = c.selection, c.roles
				mustSucceed(t, o)
				db.want(t, "SELECT string_agg(DISTINCT tablename, ' ') FROM pg_stats WHERE schemaname IN ('public', 'hidden')", c.want)
			})
		}
	})
}
