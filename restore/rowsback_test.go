package restore_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
)

// waysBack are the three ways to put rows back.
var waysBack = map[string]func(o *restore.Options, tables []string){
	"on conflict": func(o *restore.Options, _ []string) { o.Load.OnConflictDoNothing = true },
	"where":       func(o *restore.Options, _ []string) { o.Load.Where = "true" },
	"dependents":  func(o *restore.Options, tables []string) { o.Select.Tables, o.Select.WithDependents = tables, true },
}

func rowsBack(t *testing.T, k dumpKind, source, live database, flags ...string) restore.Options {
	t.Helper()
	o := k.options(t, source, live, flags...)
	o.Select.NoSchema, o.Load.OnConflictDoNothing = true, true
	return o
}

// rowsOf lists a table's own rows, or those of its partitions.
func rowsOf(table string) string {
	return `SELECT string_agg(whole::text, ' ' ORDER BY whole::text COLLATE "C") FROM ` + table + " whole"
}

// wantRefusedUnchanged checks the dry run and then the run. Each needs options of its own, in case they hold a pipe.
func wantRefusedUnchanged(t *testing.T, db database, options func() restore.Options, words ...string) {
	t.Helper()
	before := db.text(t)
	_, dry := restore.DryRun(t.Context(), options(), true)
	report, run := restore.Run(t.Context(), options())
	for _, err := range []error{dry, run} {
		if !errors.Is(err, restore.ErrRefused) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
			t.Errorf("got %v, want a refusal with %q", err, words)
		}
	}
	if len(report.Entries) > 0 {
		t.Errorf("entries were tried: %+v", report.Entries)
	}
	wantSameText(t, db.text(t), before)
}

const watchedTables = `
CREATE TABLE keyed (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text);
INSERT INTO keyed (v) VALUES ('a'), ('b'), ('c');
CREATE TABLE "key less" (j json, p point, n numeric, "a""b" text);
INSERT INTO "key less" VALUES ('{}', '(1,2)', 1.0, NULL), ('{}', '(1,2)', 1.0, NULL), ('{}', '(1,2)', 1.0, NULL), ('{}', '(1,2)', 1.00, NULL), ('{}', '(1,2)', 1.0, '');
CREATE TABLE whole (id int UNIQUE DEFERRABLE); INSERT INTO whole VALUES (1), (2);
CREATE TABLE ruled (id int PRIMARY KEY); INSERT INTO ruled VALUES (1), (2);
CREATE TABLE fired (what text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO public.fired VALUES (TG_TABLE_NAME || ' ' || TG_LEVEL); RETURN NEW; END$$;
CREATE TRIGGER note BEFORE INSERT ON keyed FOR EACH ROW EXECUTE PROCEDURE note();
CREATE TRIGGER note BEFORE INSERT ON "key less" FOR EACH ROW EXECUTE PROCEDURE note();
CREATE TRIGGER note AFTER INSERT ON whole FOR EACH STATEMENT EXECUTE PROCEDURE note();
CREATE RULE note AS ON INSERT TO ruled DO ALSO INSERT INTO fired VALUES ('ruled ' || NEW.id);`

func TestOnlyMissingRowsReachAnInsert(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, watchedTables)
	live := changed(t, source, "")
	for _, k := range dumpFiles {
		for name, way := range waysBack {
			if !fullRun() && k.name != customDump.name && name != "dependents" {
				continue
			}
			live.exec(t, `DELETE FROM keyed WHERE id <> 1; UPDATE keyed SET v = 'newer'; INSERT INTO keyed (v) VALUES ('new'); DELETE FROM ruled WHERE id = 2;
				DELETE FROM "key less"; INSERT INTO "key less" VALUES ('{}', '(1,2)', 1.0, NULL), ('[]', NULL, NULL, NULL); TRUNCATE fired`)
			last := live.exec(t, "SELECT last_value FROM keyed_id_seq")
			o := k.options(t, source, live)
			o.Select.NoSchema = true
			way(&o, []string{"keyed", "key less", "whole", "ruled"})
			t.Log(k.name, name)
			wantRows(t, mustSucceed(t, o), 7, restore.SkippedRows{Conflicting: 5})
			live.want(t, `SELECT (SELECT string_agg(v, ' ' ORDER BY id) FROM keyed), (SELECT last_value FROM keyed_id_seq),
				(SELECT string_agg(format('%s=%s', what, n), ',' ORDER BY what COLLATE "C") FROM (SELECT what, count(*) n FROM fired GROUP BY 1) f), (`+rowsOf(`"key less"`)+")",
				"newer b c new|"+last+`|key less ROW=4,keyed ROW=2,ruled 2=1|([],,,) ({},"(1,2)",1.0,"") ({},"(1,2)",1.0,) ({},"(1,2)",1.0,) ({},"(1,2)",1.0,) ({},"(1,2)",1.00,)`)
		}
	}
}

func TestWhichRowsATableLacks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name            string
		since           int
		source, changes string
		want            string
		blocked         bool
	}{
		{name: "nullable key", source: "CREATE TABLE t (k int UNIQUE, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (NULL, 'c'), (NULL, 'c'), (NULL, 'd')",
			changes: "DELETE FROM t; INSERT INTO t VALUES (1, 'z'), (NULL, 'c'), (NULL, 'd')", want: "(,c) (,c) (,d) (1,z) (2,b)"},
		{name: "nulls not distinct", since: 15, source: "CREATE TABLE t (k int, l text, v text, UNIQUE NULLS NOT DISTINCT (k, l)); INSERT INTO t VALUES (NULL, 'a', 'a'), (NULL, 'b', 'b')",
			changes: "DELETE FROM t WHERE l = 'b'; UPDATE t SET v = 'z'", want: "(,a,z) (,b,b)"},
		{name: "expression", source: "CREATE TABLE t (k varchar(9) NOT NULL); CREATE UNIQUE INDEX ON t (lower(k)); INSERT INTO t VALUES ('a'), ('b')",
			changes: "DELETE FROM t WHERE k = 'b'; UPDATE t SET k = 'A'", want: "(A) (b)"},
		{name: "keys of odd types", source: `CREATE TYPE e AS ENUM ('a', 'b'); CREATE DOMAIN d AS e; CREATE TYPE c AS (x int, y int);
			CREATE TABLE t (d d, c c, a text[], b char(3), v int, PRIMARY KEY (d, c, a, b)); INSERT INTO t VALUES ('a', '(,)', '{x}', 'ab', 1), ('a', '(,)', '{x}', 'ac', 1)`,
			changes: "DELETE FROM t WHERE b = 'ac'; UPDATE t SET v = 2", want: `(a,"(,)",{x},"ab ",2) (a,"(,)",{x},"ac ",1)`},
		{name: "generated key", since: 12, source: "CREATE TABLE t (n int, v text, k int GENERATED ALWAYS AS (n * 2) STORED PRIMARY KEY); INSERT INTO t VALUES (1, 'a'), (2, 'b')",
			changes: "DELETE FROM t WHERE n = 2; UPDATE t SET v = 'z'", want: "(1,z,2) (2,b,4)"},
		{name: "key that the dump lacks", source: "CREATE TABLE t (v text); INSERT INTO t VALUES ('a'), ('b')",
			changes: "DELETE FROM t WHERE v = 'b'; ALTER TABLE t ADD id serial PRIMARY KEY", want: "(a,1) (b,2)"},
		{name: "no columns", source: "CREATE TABLE t (); INSERT INTO t SELECT FROM generate_series(1, 2)", changes: "DELETE FROM t; INSERT INTO t DEFAULT VALUES", want: "() ()"},
		{name: "floats", source: "CREATE TABLE t (f float8); INSERT INTO t VALUES (0.1), (0.10000000000000002)",
			changes: "DELETE FROM t WHERE f = 0.1; ALTER DATABASE :DBNAME SET extra_float_digits = -3", want: "(0.1) (0.10000000000000002)"},
		{name: "heir with an equal row", source: "CREATE TABLE t (id int); CREATE TABLE heir () INHERITS (t); INSERT INTO t VALUES (1); INSERT INTO heir VALUES (1)",
			changes: "DELETE FROM ONLY t", want: "(1) (1)"},
		{name: "trigger that routes", source: "CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2)",
			changes: `CREATE TABLE heir () INHERITS (t); DELETE FROM t; INSERT INTO heir VALUES (1);
			CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.heir VALUES (NEW.id); RETURN NULL; END';
			CREATE TRIGGER route BEFORE INSERT ON t FOR EACH ROW EXECUTE PROCEDURE route()`, want: "(1) (2)"},

		{name: "second key", source: "CREATE TABLE t (id int PRIMARY KEY, email text UNIQUE); INSERT INTO t VALUES (1, 'a'), (2, 'b')",
			changes: "DELETE FROM t; INSERT INTO t VALUES (3, 'a')", want: "(2,b) (3,a)", blocked: true},
		{name: "partial index", source: "CREATE TABLE t (k int, v int); CREATE UNIQUE INDEX ON t ((6 / k)) WHERE k > 0; INSERT INTO t VALUES (0, 1), (0, 2), (1, 1), (2, 1)",
			changes: "DELETE FROM t WHERE v = 2; UPDATE t SET v = 9 WHERE k = 1", want: "(0,1) (0,2) (1,9) (2,1)", blocked: true},
		{name: "exclusion", source: "CREATE TABLE t (r int4range, EXCLUDE USING gist (r WITH &&) DEFERRABLE); INSERT INTO t VALUES ('[1,3)'), ('[5,7)'), ('[8,9)')",
			changes: "DELETE FROM t WHERE lower(r) < 8; INSERT INTO t VALUES ('[2,4)')", want: `("[2,4)") ("[5,7)") ("[8,9)")`, blocked: true},
		{name: "newer key", source: "CREATE TABLE t (id int); INSERT INTO t VALUES (1), (1)", changes: "DELETE FROM t; ALTER TABLE t ADD PRIMARY KEY (id)", want: "(1)", blocked: true},
		{name: "rule that drops", source: "CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2)",
			changes: "DELETE FROM t WHERE id = 2; CREATE RULE closed AS ON INSERT TO t DO INSTEAD NOTHING", want: "(1)", blocked: true},
	} {
		sampled(t, 3, c.name, func(t *testing.T) {
			needsVersion(t, c.since)
			source := sourceOf(t, c.source)
			live := changed(t, source, c.changes)
			// The second run finds all that the first has put back.
			for _, k := range []dumpKind{customDump, gzipDump} {
				report := mustRun(t, rowsBack(t, k, source, live))
				if errs := report.Errors; c.blocked != (len(errs) > 0) || c.blocked != (len(report.NotLoaded) == 1) ||
					c.blocked && (!errs[0].DataLost || !strings.Contains(errs[0].Message, `1 missing row of table "public.t" was not restored`)) {
					t.Errorf("%s: %+v", k.name, errs)
				}
				live.want(t, "SET extra_float_digits = 1; "+rowsOf("t"), c.want)
				if c.name == "newer key" {
					break // the dump's two rows are then versions of the one that is there
				}
			}
		})
	}
}

func TestRowsGoBackThroughTheirRoot(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TABLE t (id int, v text) PARTITION BY RANGE (id);
		CREATE TABLE low (v text, id int PRIMARY KEY); ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (10);
		CREATE TABLE high PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 'a'), (2, 'b'), (11, 'c'), (11, 'c'), (21, 'd')`)
	for _, k := range []dumpKind{customDump, gzipDump} {
		live := changed(t, source, `DELETE FROM t WHERE id > 1; UPDATE t SET v = 'z';
			CREATE TABLE middle PARTITION OF t FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (11, 'c')`)
		wantRows(t, mustSucceed(t, rowsBack(t, k, source, live, "--load-via-partition-root")), 3, restore.SkippedRows{Conflicting: 2})
		live.want(t, rowsOf("t"), "(1,z) (11,c) (11,c) (2,b) (21,d)")
	}
}

func TestRowsThatCannotBeSeenAreNotDoubled(t *testing.T) {
	t.Parallel()
	role := plainRole(t)
	source := sourceOf(t, "CREATE TABLE log (n int); CREATE TABLE keyed (n int PRIMARY KEY); INSERT INTO log VALUES (1), (2); INSERT INTO keyed VALUES (1), (2)")
	live := changed(t, source, "DELETE FROM keyed WHERE n = 2; GRANT INSERT ON log, keyed TO "+role)
	options := func(table string) func() restore.Options {
		return func() restore.Options {
			o := rowsBack(t, insertDump, source, live)
			o.Select.Tables, o.Statements.Role, o.Statements.EnableRowSecurity = []string{table}, role, true
			return o
		}
	}
	wantRefusedUnchanged(t, live, options("log"), "may not read")
	for _, table := range []string{"log", "keyed"} {
		live.exec(t, strings.ReplaceAll("GRANT SELECT ON @ TO PUBLIC; ALTER TABLE @ ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON @ USING (n < 2 OR '@' = 'keyed') WITH CHECK (true)", "@", table))
	}
	wantRefusedUnchanged(t, live, options("log"), "row security")
	wantRows(t, mustSucceed(t, options("keyed")()), 1, restore.SkippedRows{Conflicting: 1})
	live.exec(t, "REVOKE TEMPORARY ON DATABASE "+live.name+" FROM PUBLIC")
	wantRefusedUnchanged(t, live, options("keyed"), "GRANT TEMPORARY")
}

func TestSequencesOnlyMoveForward(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, `CREATE SEQUENCE restarted; CREATE SEQUENCE unused; CREATE SEQUENCE wide INCREMENT 10; CREATE SEQUENCE down INCREMENT -1; CREATE SEQUENCE same;
			SELECT setval('restarted', 5), setval('wide', 15, false), setval('down', -9), setval('same', 4)`)
		live := changed(t, source, "ALTER SEQUENCE restarted START 1000 RESTART; SELECT setval('unused', 1), setval('wide', 11), setval('down', -3), setval('same', 4, false)")
		o := k.options(t, source, live, "--data-only", "--quote-all-identifiers")
		o.Load.OnConflictDoNothing = true
		mustSucceed(t, o)
		live.want(t, "SELECT nextval('restarted'), nextval('unused'), nextval('wide'), nextval('down'), nextval('same')", "1000|2|21|-10|5")
	})
}

const largeObjectFacts = `SELECT string_agg(concat_ws(' ', oid, encode(lo_get(oid), 'escape'), lomowner = 10, lomacl IS NULL, obj_description(oid, 'pg_largeobject')), ', ' ORDER BY oid)
	FROM pg_largeobject_metadata`

func TestExistingLargeObjectsStay(t *testing.T) {
	t.Parallel()
	role := plainRole(t)
	source := sourceOf(t, `SELECT lo_from_bytea(n, 'old') FROM generate_series(5001, 5003) n; COMMENT ON LARGE OBJECT 5001 IS 'was'; COMMENT ON LARGE OBJECT 5002 IS 'was';
		GRANT SELECT ON LARGE OBJECT 5001, 5002, 5003 TO PUBLIC`)
	const newer = "SELECT lo_unlink(oid) FROM pg_largeobject_metadata; SELECT lo_from_bytea(5001, 'NEWER'), lo_create(5003); ALTER LARGE OBJECT 5001 OWNER TO "
	const want = "5001 NEWER f t, 5002 old t f was, 5003  t t"
	live := newDatabase(t, source.server)
	for _, k := range []dumpKind{customDump, plainDump, pipedDump} {
		live.exec(t, newer+role)
		mustSucceed(t, rowsBack(t, k, source, live))
		live.want(t, largeObjectFacts, want)
	}

	// A later run tells the objects that an earlier one created from those that it found.
	for _, k := range []dumpKind{customDump, plainDump} {
		live.exec(t, newer+role)
		o := rowsBack(t, k, source, live)
		o.Load.Resume, o.Load.Jobs = true, 1
		stopAt(t, o, "creating ACL")
		mustSucceed(t, o)
		live.want(t, largeObjectFacts, want)
	}

	var list strings.Builder
	if _, err := restore.List(t.Context(), &list, restore.Options{Source: restore.Source{Path: source.dump(t)}}); err != nil {
		t.Fatal(err)
	}
	contents := slices.DeleteFunc(strings.Split(list.String(), "\n"), func(line string) bool { return !strings.Contains(line, " BLOBS ") })
	wantRefusedUnchanged(t, live, func() restore.Options {
		o := rowsBack(t, customDump, source, live)
		o.Select.UseList = saveScript(t, strings.Join(contents, "\n"))
		return o
	}, "large objects")
}

func TestAScriptCannotPutRowsBack(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t (v text); CREATE TABLE heir () INHERITS (t); INSERT INTO heir VALUES ('marked')")
	for _, path := range []string{source.dump(t), source.dump(t, "-Fp")} {
		o := restore.Options{Source: restore.Source{Path: path}, Select: restore.Selection{Tables: []string{"t"}, WithDependents: true, NoSchema: true}}
		if script, err := scriptedSQL(t, o, path); !errors.Is(err, restore.ErrRefused) || script != "" {
			t.Errorf("got %v and %q", err, script)
		}
		if script, err := scriptedSQL(t, restore.Options{Select: restore.Selection{UseList: listOf(t, o)}}, path); !strings.Contains(script, "marked") {
			t.Errorf("the way out gives %v and %q", err, script)
		}
	}
}
