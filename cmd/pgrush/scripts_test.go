package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/restoretest"
)

// scriptScene restores a script that no pg_dump has written.
func scriptScene(t *testing.T, script string) *scene {
	t.Parallel()
	s := &scene{t: t, server: server(t)}
	s.target, s.archive = s.newDatabase(), s.file(script)
	return s
}

// edit changes the text of a plain dump.
func (s *scene) edit(change func(string) string) {
	text, err := os.ReadFile(s.archive)
	restoretest.Require(s.t, err)
	s.archive = s.file(change(string(text)))
}

func header(name, kind string) string {
	return "--\n-- Name: " + name + "; Type: " + kind + "; Schema: public; Owner: -\n--\n"
}

const opening, closing = "--\n-- PostgreSQL database dump\n--\n", "--\n-- PostgreSQL database dump complete\n--\n"

func TestScriptsThatPsqlTakes(t *testing.T) {
	s := scriptScene(t, `\set ON_ERROR_STOP 1
CREATE TABLE t (v text PRIMARY KEY);
CREATE FUNCTION begin(atomic int) RETURNS text LANGUAGE sql AS $$SELECT 'called'$$;
INSERT INTO t VALUES (public.begin(1)), (E'a\'' -- goes on
	'b\';c'), ('d\');
ALTER DATABASE postgres RESET application_name;
CLUSTER t USING t_pkey;
REINDEX TABLE t;
\unset ON_ERROR_STOP
`)
	for _, options := range [][]string{nil, {"--single-transaction"}, {"--transaction-size=2"}} {
		s.target = s.newDatabase()
		s.restore(options...).exits(0)
		s.wantRows("TABLE t ORDER BY v", "a'b';c\ncalled\nd\\")
	}
	s.archive = s.file("\\set ON_ERROR_STOP\n\\unset ON_ERROR_STOP\nSELECT 1/0;\nDELETE FROM t;\n")
	s.restore().exits(1)
	s.wantRows("TABLE t", "")
	s.archive = s.file("VACUUM;")
	s.restore("--single-transaction").exits(1).says("cannot run in a transaction")
	s.archive = s.file("\\ir tables.sql\n")
	s.restore().exits(1).says("run the script with psql").omits("remove the line")
}

func TestAScriptWithOnlyTheOpeningComment(t *testing.T) {
	s := scriptScene(t, "BEGIN;\nCREATE TABLE t (n int);\n"+opening+"COPY t FROM stdin;\n1\n\\.\nCOMMIT;\n")
	said := s.restore().exits(1)
	s.wantRows("TABLE t", "1")
	lastLine := regexp.MustCompile(`end it with the line "(.+?)"`).FindStringSubmatch(said.output)
	if lastLine == nil {
		t.Fatal("there is no advice")
	}
	s.edit(func(text string) string { return text + lastLine[1] })
	s.target = s.newDatabase()
	s.restore().exits(0)
}

func TestTextBeforeADumpIsNamed(t *testing.T) {
	t.Parallel()
	s := newScene(t, "CREATE TABLE t AS SELECT 1", "-Fp")
	s.edit(func(text string) string {
		if !strings.Contains(text, `\restrict`) {
			t.Skip("this pg_dump writes no restrict line, so the text only spoils its first statement")
		}
		return strings.ReplaceAll("WARNING:  a collation version mismatch\nDETAIL:  more\n"+text, "\n", "\r\n")
	})
	s.restore().exits(1).says(`comes before the dump, starting "WARNING: a collation version mismatch"`, "tail -n +3 FILE")
	s.edit(func(text string) string { return strings.SplitN(text, "\n", 3)[2] })
	s.restore().exits(0)
	s.wantRows("TABLE t", "1")
}

func TestAnEditBeforeEveryTable(t *testing.T) {
	t.Parallel()
	const tables = 120
	s := newScene(t, fmt.Sprintf(`SELECT format('CREATE TABLE t%%s (n int PRIMARY KEY); INSERT INTO t%%1$s VALUES (1)', g) FROM generate_series(1, %d) g \gexec`, tables), "-Fp")
	s.edit(func(text string) string {
		return regexp.MustCompile(`(?m)^COPY (\S+)`).ReplaceAllString(text, "INSERT INTO $1 VALUES (1);\nTRUNCATE $1;\nCOPY $1")
	})
	s.restore().exits(0)
	s.wantRows(`SELECT format('SELECT n FROM t%s', g) FROM generate_series(1, 120) g \gexec`, strings.TrimSpace(strings.Repeat("1\n", tables)))
	s.wantRows("SELECT count(*) FROM pg_index WHERE indrelid >= 16384", fmt.Sprint(tables))
	script, err := exec.Command("pgrush", "--file=-", s.archive).Output()
	if headers := len(regexp.MustCompile(`TABLE DATA;.*\n--\n\nCOPY`).FindAll(script, -1)); err != nil || headers != tables {
		t.Errorf("a script has %d headers of data: %v", headers, err)
	}
}

func TestASettingBeforeEveryStatement(t *testing.T) {
	var script strings.Builder
	script.WriteString("CREATE TABLE t (n int, v text);\n")
	for i := range 300 {
		fmt.Fprintf(&script, "SET app.v%d = '%[1]d';\nSET app.v0 = 'x';\nINSERT INTO t VALUES (%[1]d, current_setting('app.v%[1]d'));\n", i)
	}
	s := scriptScene(t, script.String()+"INSERT INTO t VALUES (-1, '"+strings.Repeat("x", 600_000)+"');\nINSERT INTO t VALUES (-2, 'y');")
	s.restore().exits(0)
	s.wantRows("SELECT count(*) FILTER (WHERE v = n::text), count(*), max(length(v)) FROM t", "299|302|600000")
}

func TestARoutineOfACleanDumpIsReplaced(t *testing.T) {
	t.Parallel()
	const routines = `CREATE OR REPLACE FUNCTION pay(amount int, INOUT "time" double precision, OUT x text) LANGUAGE sql AS $$SELECT 0.0::float8, '@'$$;
		CREATE OR REPLACE FUNCTION pay(amount int) RETURNS text LANGUAGE sql AS $$SELECT '@'$$;`
	s := newScene(t, strings.ReplaceAll(routines, "@", "dumped"), "-Fp", "--clean")
	s.sql(s.target, strings.ReplaceAll(routines, "@", "live"))
	s.restore("--function=pay(integer, double precision)").exits(0)
	s.wantRows("SELECT (pay(1, 1)).x, pay(1)", "dumped|live")
}

func TestACleanPlainDumpIsSwappedIn(t *testing.T) {
	t.Parallel()
	s := newScene(t, "CREATE SCHEMA app; CREATE TABLE app.t (n serial PRIMARY KEY); INSERT INTO app.t DEFAULT VALUES; SELECT lo_create(7);"+
		"CREATE DOMAIN app.d AS int; ALTER DOMAIN app.d ADD CHECK (VALUE > 0) NOT VALID", "-Fp", "--clean")
	s.restore("--swap").exits(0)
	s.wantRows("TABLE app.t", "1")
	s.restore("--swap", "--drop-previous", "--sql-before="+s.file("CREATE SCHEMA app; CREATE TABLE app.t (n int)")).exits(0)
	s.wantRows("TABLE app.t", "1")
}

func TestASwapWithPgCronIsRefusedFirst(t *testing.T) {
	s := scriptScene(t, opening+"--\n-- Name: pg_cron; Type: EXTENSION; Schema: -; Owner: -\n--\nCREATE EXTENSION IF NOT EXISTS pg_cron WITH SCHEMA pg_catalog;\n"+
		header("t", "TABLE")+"CREATE TABLE public.t ();\n--\n-- Data for Name: job; Type: TABLE DATA; Schema: cron; Owner: -\n--\nCOPY cron.job (jobid) FROM stdin;\n1\n\\.\n"+closing)
	s.restore("--swap").exits(1).says("cron.database_name", "pass --exclude-extension=pg_cron -N cron")
	s.wantRows("SELECT count(*) FROM pg_database WHERE datname LIKE current_database() || '\\_%'", "0")
	s.restore("--swap", "--exclude-extension=pg_cron", "-N", "cron").exits(0)
	s.wantRows("SELECT count(*) FROM t", "0")
}

func TestDependentsOfADumpWithoutSchemasInItsNames(t *testing.T) {
	s := scriptScene(t, opening+"SET search_path = public, pg_catalog;\n"+
		header("rating", "DOMAIN")+"CREATE DOMAIN rating AS integer;\n"+header("unused", "DOMAIN")+"CREATE DOMAIN unused AS integer;\n"+
		header("ids", "SEQUENCE")+"CREATE SEQUENCE ids START WITH 5;\n"+
		header("book", "TABLE")+"CREATE TABLE book (\n    id integer DEFAULT nextval('ids'::regclass),\n    stars rating\n);\n"+closing)
	s.restore("--table=book", "--with-dependents").exits(0)
	s.wantRows("INSERT INTO book (stars) VALUES (3) RETURNING *, to_regtype('unused')", "5|3|")
}
