package restore_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// scriptedSQL returns the script that some options make of a dump, without its comments and settings.
func scriptedSQL(t *testing.T, o restore.Options, path string) (string, error) {
	t.Helper()
	var script strings.Builder
	o.Source.Path = path
	_, err := restore.Script(t.Context(), &script, o)
	lines := slices.DeleteFunc(strings.Split(script.String(), "\n"), func(line string) bool {
		return line == "" || slices.ContainsFunc([]string{"--", `\restrict`, `\unrestrict`, "SET "}, func(start string) bool { return strings.HasPrefix(line, start) })
	})
	return strings.Join(lines, "\n"), err
}

func privilegesIn(script string) []string {
	lines := regexp.MustCompile(`(?ms)^(GRANT|REVOKE|ALTER DEFAULT PRIVILEGES) .*?;$`).FindAllString(script, -1)
	slices.Sort(lines)
	return lines
}

const privilegesSQL = `CREATE SCHEMA other; CREATE SCHEMA "new
line"; GRANT ALL ON SCHEMA other TO PUBLIC; ALTER SCHEMA public OWNER TO CURRENT_USER; REVOKE ALL ON SCHEMA public FROM PUBLIC;
	CREATE FOREIGN DATA WRAPPER w; CREATE SERVER far FOREIGN DATA WRAPPER w; GRANT ALL ON FOREIGN DATA WRAPPER w TO PUBLIC; GRANT ALL ON FOREIGN SERVER far TO PUBLIC;
	CREATE FUNCTION handler() RETURNS language_handler AS '$libdir/plpgsql', 'plpgsql_call_handler' LANGUAGE c;
	CREATE TRUSTED LANGUAGE pl HANDLER handler; REVOKE ALL ON LANGUAGE pl FROM PUBLIC;
	CREATE FUNCTION pay(amount int, more text[] DEFAULT ARRAY['a', 'b'], OUT paid int) LANGUAGE sql AS 'SELECT 1';
	CREATE FUNCTION pay(amount text) RETURNS int LANGUAGE sql AS 'SELECT 1';
	CREATE FUNCTION "new
line"."f(x)"(n int) RETURNS int LANGUAGE sql AS 'SELECT 1';
	CREATE AGGREGATE total(n int) (sfunc = int4pl, stype = int); CREATE AGGREGATE total(*) (sfunc = int8inc, stype = int8, initcond = 0);
	REVOKE ALL ON FUNCTION pay(int, text[]), total(int), total(), "new
line"."f(x)"(int) FROM PUBLIC;
	CREATE TYPE e AS ENUM (); CREATE DOMAIN other.d AS int; REVOKE ALL ON TYPE e, other.d FROM PUBLIC;
	CREATE TABLE t (id serial, v int); CREATE VIEW "a
view" AS TABLE t; CREATE FOREIGN TABLE other.ft () SERVER far; CREATE MATERIALIZED VIEW m AS SELECT 1;
	GRANT SELECT ON t, t_id_seq, "a
view", other.ft, m TO PUBLIC; GRANT UPDATE (v) ON t TO PUBLIC;
	SELECT lo_create(7); GRANT SELECT ON LARGE OBJECT 7 TO PUBLIC;
	ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC; ALTER DEFAULT PRIVILEGES IN SCHEMA other, "new
line" GRANT SELECT ON TABLES TO PUBLIC`

func TestPlainSelectionKeepsTheArchivesPrivileges(t *testing.T) {
	t.Parallel()
	for _, version := range []string{installed, "9.6"} {
		parallel(t, version, func(t *testing.T) {
			source := newDatabase(t, sharedServer(t, version))
			source.exec(t, privilegesSQL)
			for _, flags := range [][]string{nil, {"-O"}, {"-O", "--quote-all-identifiers"}} {
				archive, plain := source.dump(t, flags...), source.dump(t, append(flags, "-Fp")...)
				for _, s := range []restore.Selection{
					{ExcludeSchemas: []string{"other"}}, {ExcludeSchemas: []string{"new\nline", "public"}}, {Schemas: []string{"other", "new\nline"}},
					{Tables: []string{"t", "t_id_seq", "a\nview", "m", "ft"}}, {Tables: []string{"t"}, WithDependents: true}, {ExcludeTables: []string{"t"}},
					{Functions: []string{"pay(integer, text[])", `pay(integer, "text"[])`, "total(*)"}}, {Functions: []string{"total(integer)", "f(x)(integer)", "pay(text)"}},
					{ExcludeSchemas: []string{"other"}, NoData: true}, {ExcludeSchemas: []string{"other"}, NoSchema: true},
				} {
					want, errOfArchive := scriptedSQL(t, restore.Options{Select: s}, archive)
					got, err := scriptedSQL(t, restore.Options{Select: s}, plain)
					restoretest.Require(t, errors.Join(errOfArchive, err))
					if diff := cmp.Diff(privilegesIn(want), privilegesIn(got)); diff != "" {
						t.Errorf("%q, %v (-archive +plain):\n%s", flags, s, diff)
					}
				}
			}
		})
	}
}

const editableSQL = `CREATE SCHEMA hidden; CREATE TABLE hidden.notes (v text); CREATE TABLE hidden.more (v text); CREATE TABLE open (v text); CREATE VIEW seen AS TABLE hidden.notes;
	CREATE TABLE secret (id serial PRIMARY KEY, v text); CREATE TABLE secret_child () INHERITS (secret); CREATE INDEX ON secret (v);
	CREATE FUNCTION note(v text) RETURNS void LANGUAGE sql AS 'INSERT INTO public.secret (v) VALUES (v)'; REVOKE ALL ON FUNCTION note(text) FROM PUBLIC;
	CREATE TABLE log (k int, v text) PARTITION BY LIST (k); CREATE TABLE log_1 PARTITION OF log FOR VALUES IN (1); CREATE TABLE log_2 PARTITION OF log DEFAULT;
	INSERT INTO secret_child (v) VALUES ('marked'); INSERT INTO hidden.notes VALUES ('marked'); INSERT INTO hidden.more VALUES ('marked');
	INSERT INTO open VALUES ('open'); INSERT INTO log VALUES (1, 'marked'), (2, 'open'); GRANT SELECT ON open, secret, hidden.notes TO PUBLIC;
	COMMENT ON TABLE secret IS 'a comment'`

// Whatever happens to one header, each option picks the same SQL as before, or refuses.
func TestOptionsDoNotRestOnOneHeader(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, editableSQL)
	header := regexp.MustCompile(`(?m)^-- (Data for )?Name: .*$`)
	edits := map[string]string{
		"removed": "", "renamed": "-- Name: open; Type: ${type}; Schema: public; Owner: -", "retyped": "-- Name: open; Type: TABLE DATA; Schema: public; Owner: -",
	}
	options := []restore.Options{
		{Select: restore.Selection{ExcludeTables: []string{"secret"}, ExcludeTableData: []string{"log_1"}}},
		{Select: restore.Selection{ExcludeSchemas: []string{"hidden"}, NoComments: true}},
		{Select: restore.Selection{NoPrivileges: true}, Statements: restore.Statements{NoOwner: true}},
		{Select: restore.Selection{Tables: []string{"secret"}}},
		{Select: restore.Selection{NoSchema: true}},
		{Select: restore.Selection{Tables: []string{"secret", "log"}}, Rename: restore.Rename{IntoSchema: "copy"}},
	}
	for _, flags := range [][]string{{"-Fp"}, {"-Fp", "--inserts"}} {
		text := readFile(t, source.dump(t, flags...))
		var wants []string
		for _, o := range options {
			want, err := scriptedSQL(t, o, source.dump(t, flags...))
			restoretest.Require(t, err)
			wants = append(wants, want)
		}
		for _, at := range header.FindAllStringIndex(text, -1) {
			for name, edit := range edits {
				old := text[at[0]:at[1]]
				sampled(t, 3, fmt.Sprint(flags, name, old), func(t *testing.T) {
					path := saveScript(t, text[:at[0]]+regexp.MustCompile(`.*Type: (?P<type>[A-Z ]+);.*`).ReplaceAllString(old, edit)+text[at[1]:])
					for i, o := range options {
						got, err := scriptedSQL(t, o, path)
						if errors.Is(err, restore.ErrRefused) && o.Rename.IntoSchema != "" && len(flags) > 1 {
							continue // INSERTs are moved only under their header
						}
						restoretest.Require(t, err)
						wantSameText(t, got, wants[i])
					}
				})
			}
		}
	}
}

func TestOptionsHoldForAddedSQL(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, editableSQL)
	text := readFile(t, source.dump(t, "-Fp"))
	emptied := restore.Options{Select: restore.Selection{ExcludeTableData: []string{"secret", "log_1", "hidden.*"}}}
	hidden := restore.Options{Select: restore.Selection{ExcludeSchemas: []string{"hidden"}}}
	bare := restore.Options{Select: restore.Selection{NoPrivileges: true}, Statements: restore.Statements{NoOwner: true}}
	const leftOut, kept = "", "kept"
	for _, c := range []struct {
		options      restore.Options
		sql, outcome string
	}{
		{emptied, "COPY public.secret_child (v) FROM stdin;\nadded\n\\.", leftOut},
		{emptied, "INSERT INTO public.open VALUES ('x'); INSERT INTO public.secret (v) VALUES (lower('added'));", leftOut},
		{emptied, "INSERT INTO public.open VALUES ('added');", kept},
		{emptied, "BEGIN; UPDATE public.secret SET v = 'added'; INSERT INTO public.open VALUES ('x'); COMMIT;", kept},
		{emptied, "INSERT INTO public.log VALUES (1, 'added');", "does not say in which partition"},
		{emptied, "INSERT INTO public.seen VALUES ('added');", "may add excluded rows"},
		{emptied, "BEGIN; INSERT INTO public.open VALUES ('x'); INSERT INTO public.secret (v) VALUES ('added'); COMMIT;", "may add excluded rows"},
		{emptied, "SET search_path = public, hidden; INSERT INTO notes VALUES ('added');", "may add excluded rows"},
		{emptied, "INSERT INTO postgres.public.secret (v) VALUES ('added');", "may add excluded rows"},
		{emptied, "SELECT public.note('added');", "may add excluded rows"},
		{emptied, "CREATE TABLE hidden.fresh AS SELECT 'added';", "may add excluded rows"},
		{emptied, "DO $$BEGIN EXECUTE 'INSERT INTO public.sec' || 'ret (v) VALUES (''added'')'; END$$;", "builds statements"},
		{hidden, "CREATE TABLE hidden.added (); COPY hidden.notes FROM stdin;\nadded\n\\.", leftOut},
		{hidden, "REVOKE ALL ON ALL TABLES IN SCHEMA public FROM added;", kept},
		{hidden, "UPDATE hidden.notes SET v = 'added';", "excluded schema"},
		{bare, "GRANT ALL ON ALL TABLES IN SCHEMA public TO added; ALTER TABLE public.open OWNER TO added;", leftOut},
		{bare, "SELECT 'added'; CREATE ROLE other;", kept},
		{bare, "DO $$BEGIN GRANT ALL ON public.open TO added; END$$;", "-x"},
		{bare, "CREATE SCHEMA s AUTHORIZATION added;", "-O"},
		{restore.Options{Select: restore.Selection{Tables: []string{"open"}}}, "REVOKE ALL ON public.open FROM added;", kept},
	} {
		path := saveScript(t, strings.Replace(text, "--\n-- PostgreSQL database dump complete", c.sql+"\n--\n-- PostgreSQL database dump complete", 1))
		for _, path := range []string{path, gzipped(t, path)} {
			got, err := scriptedSQL(t, c.options, path)
			refused := c.outcome != leftOut && c.outcome != kept
			if strings.Contains(got, "added") != (c.outcome == kept) || (err != nil) != refused || refused && !strings.Contains(err.Error(), c.outcome) {
				t.Errorf("%s: want %q, got %v and ...%s", c.sql, c.outcome, err, got[max(len(got)-200, 0):])
			}
		}
	}
}

func TestRowsAheadOfTheirPartitionsAttachmentAreLeftOut(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, editableSQL)
	const next = "--\n-- Name: log_2; Type: TABLE;"
	text := readFile(t, source.dump(t, "-Fp"))
	if !strings.Contains(text, next) {
		t.Fatalf("the dump lacks %q", next)
	}
	db := newDatabase(t, source.server)
	o := optionsInto(db, "", oneJob)
	o.Source = restore.Source{Reader: pipeFrom(t, saveScript(t, strings.Replace(text, next, "INSERT INTO public.log_1 VALUES (1, 'added');\n"+next, 1)))}
	o.Select.ExcludeTableData = []string{"log"}
	mustSucceed(t, o)
	db.want(t, "SELECT count(*), (TABLE open) FROM log", "0|open")
}

func TestAnEditIsRefusedBeforeAnyChange(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, editableSQL)
	path := saveScript(t, readFile(t, source.dump(t, "-Fp"))+"WITH added AS (INSERT INTO hidden.notes VALUES ('added')) SELECT;\n")
	db := newDatabase(t, source.server)
	for _, change := range []func(*restore.Options){
		func(o *restore.Options) { o.Select.ExcludeSchemas = []string{"hidden"} },
		func(o *restore.Options) { o.Select.ExcludeTableData = []string{"notes"} },
		func(o *restore.Options) { o.Load.Where = "v = 'open'" },
	} {
		o := optionsInto(db, gzipped(t, path), oneJob)
		change(&o)
		wantRefusal(t, o, "this SQL")
	}
	db.want(t, "SELECT count(*) FROM pg_class WHERE oid >= 16384", "0")
}
