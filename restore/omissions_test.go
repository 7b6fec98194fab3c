package restore_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// withAdded returns the path of a dump that has some SQL at its end.
func withAdded(t *testing.T, dump, sql string) string {
	t.Helper()
	const end = "--\n-- PostgreSQL database dump complete"
	return saveScript(t, strings.Replace(readFile(t, dump), end, sql+"\n"+end, 1))
}

func TestAddedSQLOnWhatIsSelectedIsPickedOrRefused(t *testing.T) {
	t.Parallel()
	dump := sourceOf(t, editableSQL).dump(t, "-Fp")
	table, child := restore.Selection{Tables: []string{"open"}}, restore.Selection{Tables: []string{"secret_child"}}
	schema, family := restore.Selection{Schemas: []string{"hidden"}}, restore.Selection{Tables: []string{"secret"}, WithDependents: true}
	const leftOut, kept, refused = "left out", "kept", "refused"
	for _, c := range []struct {
		selection    restore.Selection
		sql, outcome string
	}{
		{table, "UPDATE public.open SET v = 'added';", refused},
		{table, "UPDATE public.secret SET v = 'added';", leftOut},
		{table, "BEGIN; REVOKE ALL ON public.open FROM added; COMMIT;", kept},
		{table, "BEGIN; REVOKE ALL ON public.secret FROM added; COMMIT;", leftOut},
		{table, "BEGIN; GRANT ALL ON public.open TO added; ROLLBACK;", refused},
		{table, "BEGIN; INSERT INTO public.open VALUES ('added'); COMMIT;", refused},
		{table, "SELECT 1;\nCOPY public.open FROM stdin;\nadded\n\\.", refused},
		{table, "SET search_path = public, hidden;\nCOPY open FROM stdin;\nadded\n\\.", refused},
		{table, "REVOKE ALL ON public.secret, public.open FROM added;", refused},
		{table, "REVOKE ALL ON ALL TABLES IN SCHEMA public FROM added;", refused},
		{table, "REVOKE ALL ON ALL TABLES IN SCHEMA hidden FROM added;", leftOut},
		{table, "DO $$BEGIN EXECUTE 'REVOKE ALL ON op' || 'en FROM added'; END$$;", refused},
		{table, "DO $$BEGIN CREATE ROLE added; END$$; ANALYZE public.open;", leftOut},
		{restore.Selection{Tables: []string{"open"}, NoPrivileges: true}, "REVOKE ALL ON public.secret, public.open FROM added;", leftOut},
		{child, "DELETE FROM public.secret WHERE v = 'added';", refused},
		{family, "SELECT public.note('added');", refused},
		{family, "SELECT 1; CREATE POLICY added ON public.secret USING (true);", kept},
		{schema, "CREATE POLICY added ON hidden.notes USING (true);", kept},
		{schema, "UPDATE public.seen SET v = 'added';", refused},
		{schema, "CREATE TABLE hidden.fresh AS SELECT 'added';", refused},
		{schema, "CREATE TABLE public.fresh AS SELECT 'added';", leftOut},
		{restore.Selection{NoData: true}, "UPDATE public.open SET v = 'added';", leftOut},
		{restore.Selection{NoSchema: true}, "UPDATE public.open SET v = 'added';", refused},
		{restore.Selection{NoSchema: true}, "ALTER TABLE public.open RENAME TO added;", leftOut},
	} {
		path := withAdded(t, dump, c.sql)
		for _, path := range []string{path, gzipped(t, path)} {
			script, err := scriptedSQL(t, restore.Options{Select: c.selection}, path)
			got := leftOut
			if errors.Is(err, restore.ErrRefused) {
				got = refused
			} else if restoretest.Require(t, err); strings.Contains(script, "added") {
				got = kept
			}
			if got != c.outcome {
				t.Errorf("%s: it is %s, and should be %s: %v", c.sql, got, c.outcome, err)
			}
		}
	}
}

func TestAListGoesWithoutAddedSQL(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, editableSQL)
	db := newDatabase(t, source.server)
	o := optionsInto(db, withAdded(t, source.dump(t, "-Fp"), "UPDATE public.open SET v = 'added';"), oneJob)
	o.Select.Tables = []string{"open"}
	wantRefusal(t, o, "-L")
	o.Select.UseList = listOf(t, o)
	mustSucceed(t, o)
	db.want(t, "TABLE open", "open")
}

func TestRowsAreNeverSentUnpicked(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t AS SELECT generate_series(1, 2) id")
	db, dump := newDatabase(t, source.server), readFile(t, source.dump(t, "-Fp"))
	o := optionsInto(db, saveScript(t, "DO 'BEGIN DROP VIEW IF EXISTS v; END';\n"+dump), oneJob)
	o.Load.Where = "id = 1"
	wantRefusal(t, o, "cannot be picked from")

	const data = "--\n-- Data for"
	o.Source.Path, o.Select.Tables = saveScript(t, strings.Replace(dump, data, "BEGIN; GRANT SELECT ON public.t TO PUBLIC; COMMIT;\n"+data, 1)), []string{"t"}
	mustSucceed(t, o)
	db.want(t, "SELECT id, has_table_privilege('public', 't', 'SELECT') FROM t", "1|t")
}

// listOf returns the path of what -l lists under some options.
func listOf(t *testing.T, o restore.Options) string {
	t.Helper()
	var list strings.Builder
	_, err := restore.List(t.Context(), &list, restore.Options{Source: o.Source, Select: o.Select})
	restoretest.Require(t, err)
	return saveScript(t, list.String())
}

func TestAnEditInAPipeIsRefusedBeforeAnyChange(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, editableSQL)
	path := withAdded(t, source.dump(t, "-Fp"), "WITH added AS (INSERT INTO hidden.notes VALUES ('added')) SELECT;")
	db := newDatabase(t, source.server)
	for _, selection := range []restore.Selection{
		{ExcludeSchemas: []string{"hidden"}}, {ExcludeTableData: []string{"notes"}}, {ExcludeTables: []string{"notes"}}, {Tables: []string{"open", "notes"}},
	} {
		o := optionsInto(db, "", oneJob)
		o.Source, o.Select = restore.Source{Reader: pipeFrom(t, path)}, selection
		wantRefusal(t, o, "this SQL")
	}
	db.want(t, "SELECT count(*) FROM pg_class WHERE oid >= 16384", "0")
}

// The rest of the script comes only once its first rows are in, which they never are from a spool.
func TestAPipeStreamsWithoutOwnersAndGrants(t *testing.T) {
	t.Parallel()
	source, role := sourceOf(t, "CREATE TABLE t AS SELECT 1 id"), plainRole(t)
	for name, change := range map[string]func(*restore.Options){
		"-O -x": func(*restore.Options) {},
		"-N":    func(o *restore.Options) { o.Select.ExcludeSchemas, o.Load.NoPrecheck = []string{"other"}, true },
	} {
		parallel(t, name, func(t *testing.T) {
			db := newDatabase(t, source.server)
			arrived := make(chan struct{})
			start := readFile(t, source.dump(t, "-Fp")) + "SELECT 1;\n\\echo arrived\n\\echo on\nSELECT 2;\n" + strings.Repeat("-- padding\n", 1<<17)
			rest := "BEGIN; GRANT ALL ON public.t TO " + role + "; ALTER TABLE public.t OWNER TO " + role + "; INSERT INTO public.t VALUES (2); COMMIT;\n"
			r, w := io.Pipe()
			go func() {
				_, _ = io.WriteString(w, start)
				await(t, func() bool { return isClosed(arrived) })
				_, _ = io.WriteString(w, rest)
				_ = w.Close()
			}()
			o := onMessage(optionsInto(db, "", oneJob), "processing data", func() { close(arrived) })
			o.Source, o.Select.NoPrivileges, o.Statements.NoOwner = restore.Source{Reader: r}, true, true
			change(&o)
			mustSucceed(t, o)
			db.want(t, "SELECT (SELECT sum(id) FROM t), relacl, pg_get_userbyid(relowner) FROM pg_class WHERE relname = 't'", "3||postgres")
		})
	}
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
