package restore_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

const orchardScript = "testdata/orchard.sql"

func orchard(t *testing.T) database {
	t.Helper()
	return sourceDatabase(t, sharedServer(t, installed), orchardScript)
}

// dumpKind is one way for a dump to arrive.
type dumpKind struct {
	name       string
	flags      []string
	gzip, pipe bool
}

var (
	customDump = dumpKind{name: "custom"}
	insertDump = dumpKind{name: "inserts", flags: []string{"--rows-per-insert=7"}}
	plainDump  = dumpKind{name: "plain", flags: []string{"-Fp"}}
	gzipDump   = dumpKind{name: "gzipped plain", flags: []string{"-Fp", "--column-inserts"}, gzip: true}
	pipedDump  = dumpKind{name: "piped plain", flags: []string{"-Fp"}, pipe: true}

	dumpFiles = []dumpKind{customDump, insertDump, plainDump, gzipDump}
	allDumps  = append(slices.Clone(dumpFiles), pipedDump)
)

func (k dumpKind) options(t *testing.T, source, target database, flags ...string) restore.Options {
	t.Helper()
	path := source.dump(t, slices.Concat(k.flags, flags)...)
	if k.gzip {
		path = gzipped(t, path)
	}
	o := optionsInto(target, path, way{jobs: 2})
	if k.pipe {
		o.Source = restore.Source{Reader: pipeFrom(t, path)}
	}
	return o
}

func forEachDump(t *testing.T, kinds []dumpKind, test func(*testing.T, dumpKind)) {
	t.Helper()
	t.Parallel()
	for _, k := range oneOrAll(t, kinds) {
		parallel(t, k.name, func(t *testing.T) { test(t, k) })
	}
}

// changed returns a copy of a database in which some SQL has run.
func changed(t *testing.T, source database, sql string) database {
	t.Helper()
	db := newDatabase(t, source.server)
	trial{archive: source.dump(t)}.pgRestoreInto(t, db).clean(t)
	db.exec(t, sql)
	return db
}

// text is pg_dump's output, less the lines that differ between any two runs.
func (db database) text(t *testing.T, flags ...string) string {
	t.Helper()
	out, err := db.server.Command("pg_dump", append(flags, "-d", db.name)...).Output()
	restoretest.Require(t, err)
	lines := slices.DeleteFunc(strings.Split(string(out), "\n"), func(line string) bool { return strings.Contains(line, `restrict `) })
	return strings.Join(lines, "\n")
}

func wantSameText(t *testing.T, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got+"\nEND", "\n"), strings.Split(want+"\nEND", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("line %d:\ngot  %q\nwant %q", i+1, gotLines[i:min(i+5, len(gotLines))], wantLines[i:min(i+5, len(wantLines))])
		}
	}
}

// wantWarnings checks that each text is part of a warning, and that there are no others.
func wantWarnings(t *testing.T, warnings []string, texts ...string) {
	t.Helper()
	if len(warnings) != len(texts) {
		t.Errorf("want %d warnings: %q", len(texts), warnings)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(warnings, "\n"), text) {
			t.Errorf("no warning says %q: %q", text, warnings)
		}
	}
}

// runAsScript writes a script and has psql run it.
func runAsScript(t *testing.T, db database, o restore.Options) {
	t.Helper()
	var script bytes.Buffer
	_, err := restore.Script(t.Context(), &script, o)
	restoretest.Require(t, err)
	db.exec(t, strings.Replace(script.String(), "SET transaction_timeout = 0;", "", 1)) // which older servers lack
}

// rolesScript names roles in every place that a dump has for one. Only ROLE and OTHER are roles.
const rolesScript = `CREATE SCHEMA s AUTHORIZATION ROLE; GRANT USAGE ON SCHEMA s TO OTHER;
	CREATE TABLE s.grower (grower text DEFAULT 'grower', role text, "to" text, boss regrole); ALTER TABLE s.grower OWNER TO ROLE;
	INSERT INTO s.grower VALUES ('grower', 'OWNER TO grower;', 'picker');
	COMMENT ON TABLE s.grower IS 'GRANT ALL ON t TO grower';
	GRANT SELECT, UPDATE ("to", grower) ON s.grower TO OTHER WITH GRANT OPTION;
	SET ROLE OTHER; GRANT SELECT ON s.grower TO pg_monitor; RESET ROLE;
	CREATE POLICY grower ON s.grower TO ROLE USING (grower = 'grower');
	ALTER DEFAULT PRIVILEGES FOR ROLE ROLE IN SCHEMA s GRANT SELECT ON TABLES TO OTHER;
	CREATE FUNCTION s.grower() RETURNS void LANGUAGE sql SET role TO ROLE AS $$UPDATE s.grower SET role = 'grower' /* ; GRANT picker TO grower */$$;
	ALTER FUNCTION s.grower OWNER TO OTHER;
	CREATE FOREIGN DATA WRAPPER picker; CREATE SERVER grower FOREIGN DATA WRAPPER picker;
	CREATE USER MAPPING FOR ROLE SERVER grower OPTIONS (user 'grower');
	SELECT lo_create(4242); ALTER LARGE OBJECT 4242 OWNER TO ROLE; GRANT SELECT ON LARGE OBJECT 4242 TO OTHER`

func withRoles(t *testing.T, role, other string) database {
	t.Helper()
	orchard(t) // for its roles
	return sourceOf(t, strings.NewReplacer("SET ROLE OTHER", "SET ROLE "+other, "RESET ROLE", "RESET ROLE", "FOR ROLE ROLE", "FOR ROLE "+role, "ROLE", role, "OTHER", other).Replace(rolesScript))
}

func TestMapRole(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump, pipedDump}, func(t *testing.T, k dumpKind) {
		// The second role takes the first one's old name, so nothing may be mapped twice.
		source, want := withRoles(t, "grower", "picker"), withRoles(t, `"Stand ""in""; 2"`, "grower").text(t)
		for _, flags := range [][]string{nil, {"--use-set-session-authorization", "-x"}} {
			db := newDatabase(t, source.server)
			o := k.options(t, source, db, flags...)
			o.Rename.Roles = map[string]string{"grower": `Stand "in"; 2`, "picker": "grower", "nobody": "picker"}
			warnings := warningsOf(&o)
			if flags == nil {
				mustSucceed(t, o)
				wantSameText(t, db.text(t), want)
			} else {
				db.exec(t, "GRANT CREATE ON DATABASE "+db.name+" TO PUBLIC")
				mustRun(t, o)
				db.want(t, "SELECT relowner::regrole FROM pg_class WHERE relname = 'grower'", `"Stand ""in""; 2"`)
			}
			wantWarnings(t, *warnings, `does not name role "nobody"`)
		}
	})
}

func TestMapRoleInTheDatabasesOwnEntries(t *testing.T) {
	t.Parallel()
	orchard(t)
	source := sourceOf(t, "")
	source.exec(t, fmt.Sprintf(`ALTER DATABASE %[1]s OWNER TO grower; GRANT CREATE ON DATABASE %[1]s TO picker;
		ALTER ROLE picker IN DATABASE %[1]s SET role TO grower`, source.name))
	for _, k := range []dumpKind{customDump, plainDump} {
		o := k.options(t, source, source, "-C")
		o.Statements.Create, o.Rename.Roles = true, map[string]string{"grower": "boss", "picker": "hand"}
		var script bytes.Buffer
		_, err := restore.Script(t.Context(), &script, o)
		restoretest.Require(t, err)
		if text := script.String(); strings.Contains(text, "grower") || strings.Contains(text, "picker") ||
			!strings.Contains(text, "ALTER ROLE hand IN DATABASE "+source.name+" SET role TO 'boss';") {
			t.Errorf("%s:\n%s", k.name, text)
		}
	}
}

func TestExcludeTable(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump, gzipDump, pipedDump}, func(t *testing.T, k dumpKind) {
		source := orchard(t)
		db := newDatabase(t, source.server)
		o := k.options(t, source, db)
		restoretest.Require(t, o.Select.AddFilter("filter", strings.NewReader("exclude table FARM.fr?it\nexclude extension hs*\nexclude table late\nexclude table_data nosuch")))
		warnings := warningsOf(&o)
		mustSucceed(t, o)
		wantSameText(t, db.text(t), changed(t, source, "DROP TABLE farm.fruit, farm.late CASCADE; DROP EXTENSION hstore").text(t))
		wantWarnings(t, *warnings, `view "farm.ripe" is left out`, `foreign key "crate_fruit_fkey" on "farm.crate" is left out`, `"nosuch" matches nothing`)
	})
}

func TestExcludeTableData(t *testing.T) {
	forEachDump(t, allDumps, func(t *testing.T, k dumpKind) {
		source := orchard(t)
		db := newDatabase(t, source.server)
		o := k.options(t, source, db)
		o.Select.ExcludeTableData = []string{"crate", "farm.tree"}
		warnings := warningsOf(&o)
		mustSucceed(t, o)
		wantSameText(t, db.text(t), changed(t, source, "ALTER TABLE farm.fruit DROP CONSTRAINT fruit_tree_fkey; TRUNCATE farm.crate, farm.tree").text(t))
		wantWarnings(t, *warnings, "fruit_tree_fkey")
	})
}

func TestCleanLeavesAnExcludedTableAlone(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump, gzipDump, pipedDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, `CREATE TABLE kept (id serial PRIMARY KEY); CREATE INDEX ON kept (id);
			CREATE TABLE emptied (id int PRIMARY KEY); CREATE TABLE refers (id int REFERENCES emptied)`)
		db := changed(t, source, "INSERT INTO kept DEFAULT VALUES; INSERT INTO emptied VALUES (1)")
		before := db.text(t, "-t", "kept")
		o := k.options(t, source, db, "--clean")
		o.Statements.Clean, o.Select.ExcludeTables, o.Select.ExcludeTableData = true, []string{"kept"}, []string{"emptied"}
		mustSucceed(t, o)
		wantSameText(t, db.text(t, "-t", "kept"), before)
		db.want(t, "SELECT count(*) FROM emptied", "0")
	})
}

func TestCleanRefusesToDropWhatIsExcludedWithItsTable(t *testing.T) {
	needsVersion(t, 11)
	forEachDump(t, []dumpKind{customDump, plainDump, gzipDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, `CREATE TABLE root (id serial) PARTITION BY LIST (id); CREATE TABLE leaf PARTITION OF root DEFAULT`)
		db := changed(t, source, "INSERT INTO root DEFAULT VALUES")
		before := db.text(t)
		o := k.options(t, source, db, "--clean")
		o.Statements.Clean = true
		for _, name := range []string{"leaf", "root_id_seq"} {
			o.Select.ExcludeTables = []string{name}
			wantRefusal(t, o, name+`" is excluded, but would be dropped with table "public.root"`)
		}
		o.Select.ExcludeTables = []string{"root", "leaf", "root_id_seq"}
		mustSucceed(t, o)
		wantSameText(t, db.text(t), before)
	})
}

func TestWithDependentsIntoAnEmptyDatabase(t *testing.T) {
	forEachDump(t, dumpFiles, func(t *testing.T, k dumpKind) {
		source := orchard(t)
		want := changed(t, source, `DROP VIEW farm.ripe; DROP TABLE farm.tree CASCADE; DROP EXTENSION citext; DROP SCHEMA unused CASCADE; DROP TYPE lib.spare`).text(t)
		for _, scripted := range []bool{false, true} {
			db := newDatabase(t, source.server)
			o := k.options(t, source, db)
			o.Select.Tables, o.Select.WithDependents = []string{"fruit", "crate"}, true
			warnings := warningsOf(&o)
			if scripted {
				runAsScript(t, db, o)
			} else {
				mustSucceed(t, o)
			}
			wantWarnings(t, *warnings)
			wantSameText(t, db.text(t), want)
		}
	})
}

func TestWithDependentsTouchesNothingThatTheTargetHas(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := orchard(t)
		const since = `ALTER TYPE lib.ripeness OWNER TO picker; COMMENT ON TYPE lib.ripeness IS 'newer'; GRANT ALL ON FUNCTION lib.positive TO PUBLIC;
			ALTER SCHEMA farm OWNER TO picker; SELECT setval('farm.ticket', 9000); DROP VIEW farm.ripe;`
		want := changed(t, source, since).text(t)
		db := changed(t, source, since+"DROP TABLE farm.fruit CASCADE")
		for _, clean := range []bool{false, true} {
			var flags []string
			if clean {
				flags = append(flags, "--clean")
			}
			o := k.options(t, source, db, flags...)
			o.Select.Tables, o.Select.WithDependents, o.Statements.Clean = []string{"fruit"}, true, clean
			warnings := warningsOf(&o)
			mustSucceed(t, o)
			wantWarnings(t, *warnings)
			wantSameText(t, db.text(t), want)
		}
	})
}

func TestWithDependentsBringsExtensionsAndLonePartitions(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := orchard(t)
		db := newDatabase(t, source.server)
		o := k.options(t, source, db)
		o.Select.Tables, o.Select.WithDependents = []string{"tree", "early"}, true
		warnings := warningsOf(&o)
		mustSucceed(t, o)
		db.want(t, "SELECT string_agg(extname, ' ' ORDER BY extname) FROM pg_extension", "citext plpgsql")
		db.want(t, "INSERT INTO farm.tree (name) VALUES ('Plum') RETURNING id", "4")
		db.want(t, "SELECT count(*) FROM farm.early", "19")
		wantWarnings(t, *warnings, `table "farm.early" comes without its parent`)
	})
}

func TestWithDependentsFindsRarerNeeds(t *testing.T) {
	needsVersion(t, 14)
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, `CREATE SCHEMA o; CREATE EXTENSION pg_trgm SCHEMA o; CREATE EXTENSION btree_gist;
			CREATE TYPE o.span AS RANGE (subtype = float8); CREATE COLLATION o.c (locale = 'C');
			CREATE FUNCTION o.near(int, int) RETURNS bool IMMUTABLE RETURN true; CREATE OPERATOR o.~~~ (leftarg = int, rightarg = int, function = o.near);
			CREATE FUNCTION o.near(text, text) RETURNS bool IMMUTABLE RETURN true; CREATE OPERATOR o.~~~ (leftarg = text, rightarg = text, function = o.near);
			CREATE TEXT SEARCH DICTIONARY o.d (template = simple); CREATE TEXT SEARCH CONFIGURATION o.words (copy = english);
			ALTER TEXT SEARCH CONFIGURATION o.words ALTER MAPPING FOR word WITH o.d;
			CREATE TABLE t (i int CHECK (i OPERATOR(o.~~~) 1), m o.span_multirange, s text COLLATE o.c CHECK (s OPERATOR(o.~~~) ''), EXCLUDE USING gist (i WITH =));
			CREATE INDEX ON t USING gin (s o.gin_trgm_ops); CREATE INDEX ON t USING gin (to_tsvector('o.words', s))`)
		db := newDatabase(t, source.server)
		o := k.options(t, source, db)
		o.Select.Tables, o.Select.WithDependents = []string{"t"}, true
		mustSucceed(t, o)
		wantSameText(t, db.text(t), source.text(t))
		o.Rename.IntoSchema = "copy" // now that the target has them all
		mustSucceed(t, o)
	})
}

func TestPlainTableOptionSaysWhatItLeavesOut(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, pipedDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, "CREATE TABLE item (id serial PRIMARY KEY, v text); CREATE INDEX ON item (v); CREATE TABLE other (id serial)")
		o := k.options(t, source, newDatabase(t, source.server))
		o.Select.Tables, o.Select.WarnOfDependents = []string{"item"}, true
		warnings := warningsOf(&o)
		mustSucceed(t, o)
		if want := []string{"-t leaves out 1 sequence, 1 default, 1 constraint, 1 index"}; !slices.Equal(*warnings, want) {
			t.Errorf("got %q, want %q", *warnings, want)
		}
	})
}

func TestRefinementsAreAPartOfTheLedgersIdentity(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := orchard(t)
		db := newDatabase(t, source.server)
		o := k.options(t, source, db)
		o.Load.Resume, o.Load.Jobs, o.Select.Tables = true, 1, []string{"fruit", "tree"}
		o.Rename = restore.Rename{IntoSchema: "copy", Roles: map[string]string{"grower": "stand_in"}}
		stopAt(t, o, `processing data for table "copy.tree"`)
		for _, change := range []func(*restore.Options){
			func(o *restore.Options) { o.Rename.IntoSchema = "other" },
			func(o *restore.Options) { o.Rename.Roles = nil },
			func(o *restore.Options) { o.Load.Where = "id = 1" },
			func(o *restore.Options) { o.Load.OnConflictDoNothing = true },
		} {
			other := o
			change(&other)
			wantRefusal(t, other, "different options")
		}
		mustSucceed(t, o)
		db.want(t, "SELECT count(*) FROM copy.fruit JOIN copy.tree ON tree.id = tree", "30")
	})
}
