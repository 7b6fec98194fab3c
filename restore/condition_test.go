package restore_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/internal/testkit/pgbouncertest"
	"github.com/pgrush/pgrush/restore/restoretest"
)

const conditionTables = `
CREATE SCHEMA "a b"; CREATE TYPE "a b"."Mood" AS ENUM ('ok', 'sad'); CREATE EXTENSION citext;
CREATE FUNCTION even(int) RETURNS boolean LANGUAGE sql AS 'SELECT $1 % 2 = 0';
CREATE TABLE base (id int PRIMARY KEY, mood "a b"."Mood" DEFAULT 'ok' NOT NULL, name citext, tags int[] DEFAULT ARRAY[1, 2], CONSTRAINT sane CHECK (id > 0));
CREATE TABLE heir (extra numeric(4, 1)) INHERITS (base);
CREATE TABLE zoo (LIKE base, only_here int);
INSERT INTO base VALUES (1, 'ok', 'A'), (2, 'sad', 'B'); INSERT INTO heir SELECT *, 0 FROM base; INSERT INTO zoo SELECT *, 0 FROM ONLY base;`

func TestAConditionThatCannotRunIsRefusedFirst(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, conditionTables)
	live := changed(t, source, `ALTER TABLE base ADD newer int; ALTER TABLE zoo ADD newer int; ALTER TYPE "a b"."Mood" ADD VALUE 'new'`)
	empty := newDatabase(t, source.server)
	before := live.text(t)
	for _, k := range allDumps {
		for condition, words := range map[string]string{
			"id <": "syntax error", "extra = 0": `table "public.base"`, "newer = 1": "newer", "id = 'x'": "integer", "id": "boolean", "odd(id)": "odd",
			"mood = 'new'": "enum", "even(name)": "even", "id IN (SELECT nil FROM zoo)": "nil", "id IN (TABLE nowhere)": "nowhere", "count(*) > 0": "aggregate",
		} {
			for _, db := range []database{live, empty} {
				if !fullRun() && choice(k.name+condition+strconv.FormatBool(db == empty), 10) > 0 {
					continue
				}
				options := func() restore.Options {
					o := k.options(t, source, db, "--clean")
					o.Statements.Clean, o.Load.Where = true, condition
					return o
				}
				wantRefusal(t, options(), words)
				if _, err := restore.DryRun(t.Context(), options(), true); err == nil {
					t.Errorf("%s: the dry run passes %q", k.name, condition)
				}
			}
		}
	}
	wantSameText(t, live.text(t), before)
	empty.want(t, "SELECT count(*) FROM pg_class WHERE oid >= 16384", "0")

	// Only the last table lacks the column, and a script in parts has loaded the others by then.
	live.exec(t, "DELETE FROM base")
	for _, k := range oneOrAll(t, allDumps) {
		wantRefusedUnchanged(t, live, func() restore.Options {
			o := k.options(t, source, live, "--data-only", "--table=heir", "--table=zoo")
			o.Load.Where = "extra = 0"
			return o
		}, `table "public.zoo"`)
	}
}

func TestAConditionThatFailsOnSomeRowCostsNoTable(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE a (id int, v text, m mood, b bool); CREATE TABLE z (LIKE a);
		INSERT INTO a VALUES (1, '1', 'ok', true), (2, '2', 'ok', NULL); INSERT INTO z VALUES (1, '1', 'ok', true), (0, 'x', 'ok', false)`)
	pipedArchive, gzippedArchive := dumpKind{name: "piped archive", pipe: true}, dumpKind{name: "gzipped archive", gzip: true}
	for _, k := range append(slices.Clone(allDumps), pipedArchive, gzippedArchive) {
		sampled(t, 2, k.name, func(t *testing.T) {
			live := changed(t, source, "")
			options := func(condition string) restore.Options {
				o := k.options(t, source, live, "--clean")
				o.Statements.Clean, o.Load.Where = true, condition
				if o.Statements.SingleTransaction = k.name == insertDump.name; o.Statements.SingleTransaction {
					o.Load.Jobs = 1
				}
				return o
			}
			wantRefusedUnchanged(t, live, func() restore.Options { return options("m = 'ok' AND 2 / id = v::int") }, `fails on the dump's rows of table "public.z"`)
			wantRows(t, mustSucceed(t, options("2 / (id + 1) = 1 AND b")), 2, restore.SkippedRows{Unmatched: 2})
		})
	}
}

func TestAConditionIsTriedThroughAPooler(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t AS SELECT generate_series(0, 1) id")
	live := changed(t, source, "")
	o := optionsThrough(poolerFor(t, live, pgbouncertest.Transaction, 2), live, source.dump(t), oneJob)
	o.Statements.Clean, o.Load.Where = true, "1 / id = 1"
	wantRefusal(t, o, "division by zero")
	o.Load.Where = "id = 1"
	mustSucceed(t, o)
	live.want(t, "TABLE t", "1")
}

func TestAConditionMayUseWhatTheDumpCreates(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, conditionTables)
	const condition = `mood = 'sad'::"a b"."Mood" AND name = 'b' AND even(id) AND 1 = ANY (tags) AND NOT EXISTS (SELECT FROM public.zoo z WHERE z.only_here > 5)`
	for _, k := range []dumpKind{customDump, gzipDump} {
		db := newDatabase(t, source.server)
		for _, clean := range []bool{false, true} {
			o := k.options(t, source, db, "--clean", "--quote-all-identifiers")
			o.Load.Where, o.Statements.Clean = condition, clean
			_, err := restore.DryRun(t.Context(), o, true)
			restoretest.Require(t, err)
			wantRows(t, mustSucceed(t, o), 3, restore.SkippedRows{Unmatched: 3})
			db.exec(t, `ALTER TYPE "a b"."Mood" RENAME VALUE 'sad' TO 'blue'; ALTER TABLE zoo RENAME tags TO labels`)
		}
	}

	o := customDump.options(t, source, newDatabase(t, source.server))
	o.Load.Where, o.Hooks.BeforeData = "hstore('k', 'v') ? 'k' AND late(id)", sqlFile(t, "CREATE EXTENSION hstore; CREATE FUNCTION late(int) RETURNS boolean LANGUAGE sql AS 'SELECT $1 = 1';")
	o.Statements.SingleTransaction, o.Load.Jobs = true, 1
	wantRows(t, mustSucceed(t, o), 3, restore.SkippedRows{Unmatched: 3})
}

func TestAConditionIsCheckedAgainstTablesThatNoEntryCreates(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t AS SELECT generate_series(1, 2) id")
	db := newDatabase(t, source.server)
	options := func(condition string) restore.Options {
		o := customDump.options(t, source, db, "--data-only")
		o.Load.Where, o.Hooks.BeforeData = condition, sqlFile(t, "CREATE TABLE t (id int);")
		return o
	}
	wantRefusedUnchanged(t, db, func() restore.Options { return options("idd = 1") }, "idd")
	wantRows(t, mustSucceed(t, options("id = 1")), 1, restore.SkippedRows{Unmatched: 1})
}

func TestAConditionIsNotTriedOnRowsWhoseTypesAreUnknown(t *testing.T) {
	t.Parallel()
	// The dump has the rows of an extension's table, and not its columns.
	source := sourceOf(t, `CREATE EXTENSION citext; CREATE TABLE t AS SELECT generate_series(1, 2) id; ALTER EXTENSION citext ADD TABLE t;
		UPDATE pg_extension SET extconfig = ARRAY['t'::regclass], extcondition = '{""}' WHERE extname = 'citext'; CREATE TABLE dropped (id int)`)
	db := sourceOf(t, "CREATE EXTENSION citext; CREATE TABLE dropped AS SELECT 1 id")
	o := customDump.options(t, source, db, "--exclude-table-data=dropped")
	o.Statements.Clean, o.Load.Where, o.Hooks.BeforeData = true, "id = 1", sqlFile(t, "CREATE TABLE t (id int);")
	wantRows(t, mustSucceed(t, o), 1, restore.SkippedRows{Unmatched: 1})
}

func TestAConditionCallsPartitionsByTheirParent(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE visits (id int) PARTITION BY LIST (id); CREATE TABLE rest PARTITION OF visits DEFAULT; INSERT INTO visits VALUES (1), (2)")
	live := changed(t, source, "DELETE FROM visits")
	o := rowsBack(t, plainDump, source, live)
	o.Select.Tables, o.Load.Where = []string{"visits"}, "visits.id = 2"
	wantRows(t, mustSucceed(t, o), 1, restore.SkippedRows{Unmatched: 1})
}
