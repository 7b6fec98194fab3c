package restore_test

import (
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
)

func TestIntoSchemaLeavesTheOriginalsAlone(t *testing.T) {
	forEachDump(t, dumpFiles, func(t *testing.T, k dumpKind) {
		source := orchard(t)
		// This is what the copy must equal.
		want := changed(t, source, `CREATE SCHEMA "re.scue"; DROP VIEW farm.ripe; DROP TABLE farm.tree CASCADE; DROP TRIGGER stamp ON farm.fruit;
			ALTER STATISTICS farm.fruit_stats SET SCHEMA "re.scue";
			SELECT format('ALTER TABLE %s SET SCHEMA "re.scue"', t) FROM unnest('{farm.fruit,farm.ticket,farm.crate,farm.early,farm.late,lib.latest}'::text[]) t \gexec`).
			text(t, "-n", `"re.scue"`)
		for _, scripted := range []bool{false, true} {
			db := changed(t, source, "")
			before := db.text(t)
			var flags []string
			if scripted {
				flags = []string{"--clean", "--if-exists"} // which plain SQL obeys unasked
			}
			o := k.options(t, source, db, flags...)
			o.Select.Tables, o.Rename.IntoSchema = []string{"fruit", "crate"}, "re.scue"
			warnings := warningsOf(&o)
			if scripted {
				runAsScript(t, db, o)
			} else {
				mustSucceed(t, o)
			}
			wantWarnings(t, *warnings, `trigger "stamp" on "farm.fruit" is left out`, `foreign key "fruit_tree_fkey" on "farm.fruit" is left out`)
			wantSameText(t, db.text(t, "-n", `"re.scue"`), want)
			db.exec(t, `INSERT INTO "re.scue".fruit DEFAULT VALUES; DROP SCHEMA "re.scue" CASCADE`)
			wantSameText(t, db.text(t), before)
		}
	})
}

func TestIntoSchemaNeedsNoRightOutsideItsSchema(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := orchard(t)
		db := changed(t, source, "CREATE SCHEMA copy AUTHORIZATION picker; GRANT USAGE ON SCHEMA lib, farm TO picker; GRANT ALL ON FUNCTION lib.positive TO picker")
		o := k.options(t, source, db)
		o.Select.Tables, o.Rename.IntoSchema = []string{"tree", "fruit"}, "copy"
		o.Statements = restore.Statements{Role: "picker", NoOwner: true, SingleTransaction: true}
		o.Load.Jobs = 1
		warnings := warningsOf(&o)
		mustSucceed(t, o)
		wantWarnings(t, *warnings, `trigger "stamp"`)
		db.want(t, "SELECT count(*) FROM copy.fruit", "30")
	})
}

func TestIntoSchemaMovesStatistics(t *testing.T) {
	needsVersion(t, 18)
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := orchard(t)
		db := changed(t, source, "")
		o := k.options(t, source, db, "--statistics")
		o.Select.Tables, o.Rename.IntoSchema = []string{"fruit"}, "copy"
		mustSucceed(t, o)
		db.want(t, "SELECT schemaname, most_common_vals FROM pg_stats WHERE tablename = 'fruit' AND attname = 'grower'", "copy|{farm.fruit}")
	})
}

func TestHostileNamesAreMovedAndMapped(t *testing.T) {
	forEachDump(t, dumpFiles, func(t *testing.T, k dumpKind) {
		orchard(t) // for its roles
		source := sourceDatabase(t, sharedServer(t, installed), hardCase(t, "08"))
		const schema, quoted = `x"; DROP TABLE public.canary; $q$ 'é`, `"x""; DROP TABLE public.canary; $q$ 'é"`
		want := changed(t, source, "CREATE SCHEMA "+quoted+`; REASSIGN OWNED BY "case ""odd""; role" TO "Stand ""in""; 2";
			SELECT format('ALTER TABLE %s SET SCHEMA %s', oid::regclass, $x$`+quoted+`$x$) FROM pg_class WHERE relkind = 'r' AND oid >= 16384 \gexec`).text(t, "-n", quoted)
		db := changed(t, source, "")
		before := db.text(t)
		o := k.options(t, source, db)
		o.Rename = restore.Rename{IntoSchema: schema, Roles: map[string]string{`case "odd"; role`: `Stand "in"; 2`}}
		mustSucceed(t, o)
		wantSameText(t, db.text(t, "-n", quoted), want)
		wantSameText(t, db.text(t, "-N", quoted), before)
	})
}

func TestWhatCannotBeMovedExactlyIsRefused(t *testing.T) {
	forEachDump(t, []dumpKind{customDump, plainDump}, func(t *testing.T, k dumpKind) {
		source := sourceOf(t, `CREATE TABLE parent (id int); CREATE TABLE child () INHERITS (parent); CREATE VIEW seen AS TABLE parent;
			CREATE TABLE holder (p parent); CREATE TABLE guarded (id int); CREATE POLICY p ON guarded USING (id IN (SELECT id FROM parent));
			CREATE SEQUENCE s; CREATE TABLE late (id int DEFAULT nextval('public.s'::text));
			CREATE SCHEMA other; CREATE TABLE twin (); CREATE TABLE other.twin ();
			CREATE TABLE root (id int) PARTITION BY LIST (id); CREATE TABLE leaf PARTITION OF root DEFAULT`)
		db := changed(t, source, "")
		before := db.text(t)
		o := k.options(t, source, db, "--load-via-partition-root")
		o.Rename.IntoSchema = "copy"
		for table, words := range map[string]string{
			"child": `tied to "public.parent"`, "seen": "only tables and sequences", "holder": "row type", "guarded": "--no-policies",
			"late": "by a string", "twin": "pick one with -n", "leaf": `select "public.root"`,
		} {
			o.Select.Tables = []string{table}
			wantRefusal(t, o, words)
		}
		wantSameText(t, db.text(t), before)

		o.Select.Tables = []string{"parent", "child", "guarded", "root"}
		mustSucceed(t, o)
		if text := db.text(t, "-n", "copy"); strings.Contains(text, "public.") || !strings.Contains(text, "FROM copy.parent") {
			t.Error(text)
		}
	})
}
