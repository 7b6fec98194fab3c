package restore_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestPlainCases(t *testing.T) {
	t.Parallel()
	for i, script := range append(hardCases(t, ""), storeScript) {
		for j, version := range []string{installed, "13", "9.6"} {
			for k, flags := range [][]string{{"-Fp"}, {"-Fp", "--inserts"}} {
				ways := plainWays
				if !fullRun() {
					if (i+j+3*k)%6 != 0 {
						continue
					}
					ways = []way{splitUp, fromPipe}
				}
				parallel(t, fmt.Sprintf("%s/%s/%s", filepath.Base(script), version, []string{"COPY", "INSERT"}[k]), func(t *testing.T) {
					target := sharedServer(t, installed)
					sourceDatabase(t, target, script) // for its roles
					path := caseOn(t, version, script).dump(t, flags...)
					if lines := unaccounted(t, path); len(lines) > 0 {
						t.Errorf("pg_dump's own SQL is taken for an edit: %q", lines)
					}
					equalsPsql(t, target, path, "", ways...)
				})
			}
		}
	}
}

func TestPlainDumpOptions(t *testing.T) {
	slow(t)
	t.Parallel()
	s := sharedServer(t, installed)
	source := sourceDatabase(t, s, storeScript)
	for _, c := range []struct{ flags, start string }{
		{"--clean", ""},
		{"--clean --if-exists --verbose", "whole"},
		{"--data-only --disable-triggers --column-inserts", "schema"},
		{"--data-only", "whole"},
		{"--use-set-session-authorization", ""},
		{"--quote-all-identifiers --rows-per-insert=7", ""},
		{"--encoding=GB18030", ""},
	} {
		sampled(t, 2, c.flags, func(t *testing.T) {
			create := "OWNER store_owner" // who creates a schema under --use-set-session-authorization
			if c.start != "" {
				start := newDatabase(t, s)
				runPsql(t, start, source.dump(t, map[string][]string{"whole": {"-Fp"}, "schema": {"-Fp", "-s"}}[c.start]...))
				create = "TEMPLATE " + start.name
			}
			path := source.dump(t, append(strings.Fields(c.flags), "-Fp")...)
			if lines := unaccounted(t, path); len(lines) > 0 {
				t.Errorf("pg_dump's own SQL is taken for an edit: %q", lines)
			}
			equalsPsql(t, s, path, create, splitUp, fromPipe)
		})
	}
}

func TestPlainBackslashesInShiftJIS(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	source := newDatabase(t, s)
	source.exec(t, `CREATE TABLE "表" (v text DEFAULT '表\'); INSERT INTO "表" VALUES ('表'), ('表\'), ('\''; --'); ALTER DATABASE `+source.name+` SET standard_conforming_strings = off`)
	for _, flags := range [][]string{{"-Fp", "--encoding=SJIS"}, {"-Fp", "--encoding=SJIS", "--inserts"}} {
		if failed := equalsPsql(t, s, source.dump(t, flags...), "", fromPipe); len(failed) > 0 {
			t.Errorf("psql met errors: %q", failed)
		}
	}
}

// An option picks from plain SQL what it picks from an archive, for a restore and for a script.
func TestPlainSelection(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	source := sourceDatabase(t, s, storeScript)
	for _, flags := range []string{
		"-s;-a --disable-triggers", "--section=pre-data;--section=data;--section=post-data", "-O -x --no-comments -1",
		"--exclude-schema=public", "--section=pre-data;--schema=public -a", "--schema=public",
	} {
		sampled(t, 3, flags, func(t *testing.T) {
			want := trial{server: s, archive: source.dump(t), flags: flags}.judge(t)
			restored, scripted := newDatabase(t, s), newDatabase(t, s)
			for run := range strings.SplitSeq(flags, ";") {
				w := map[bool]way{true: {jobs: 1, pipe: true}, false: fromPipe}[strings.Contains(run, "-1")]
				_, _, err := runPlain(t, plainOptions(t, restored, source.dump(t, "-Fp"), run, w))
				restoretest.Require(t, err)
				var script strings.Builder
				o := optionsFor(t, run)
				o.Source.Path = source.dump(t, "-Fp")
				_, err = restore.Script(t.Context(), &script, o)
				restoretest.Require(t, err)
				runPsql(t, scripted, saveScript(t, script.String()))
			}
			want.mustEqual(t, outcome{exits: want.exits, snapshot: restored.snapshot(t)})
			want.mustEqual(t, outcome{exits: want.exits, snapshot: scripted.snapshot(t)})
		})
	}
}

func TestPlainTakesTheShortcuts(t *testing.T) {
	t.Parallel()
	s, path := twoTablesDump(t)
	for w, want := range map[way]string{fourJobs: "freeze", splitUp: "split", {jobs: 1, pipe: true}: "freeze", fromPipe: "split"} {
		o := plainOptions(t, newDatabase(t, s), path, "", w)
		if !w.pipe {
			plan, err := restore.DryRun(t.Context(), o, true)
			if err != nil || len(plan.Tables) != 2 || plan.Tables[0].Method != want {
				t.Errorf("%v: the dry run says %+v, %v", w, plan, err)
			}
		}
		report, _, err := runPlain(t, o)
		methods := map[string]string{}
		for _, e := range report.Entries {
			methods[e.Type+" "+e.Name] = e.Method
		}
		if err != nil || report.Rows != 40003 || report.Selected != len(report.Entries) || methods["TABLE DATA big"] != want || methods["TABLE small"] != "batch" {
			t.Errorf("%v: %d rows, %v, and %v", w, report.Rows, err, methods)
		}
	}
}

func TestEditedDumps(t *testing.T) {
	t.Parallel()
	s, path := twoTablesDump(t)
	const beforeData, beforeKeys = "--\n-- Data for Name: big;", "--\n-- Name: big big_pkey;"
	for name, edits := range map[string][]string{
		"a row added first":    {beforeData, "INSERT INTO public.big VALUES (0, 'first');\n" + beforeData},
		"rows changed":         {beforeKeys, "UPDATE public.big SET v = 'masked' WHERE id % 2 = 0; DELETE FROM public.big WHERE id = 3;\n" + beforeKeys},
		"one transaction":      {"SET row_security", "BEGIN;\nSET row_security", "--\n-- PostgreSQL database dump complete", "COMMIT;\n--\n-- PostgreSQL database dump complete"},
		"a temporary table":    {beforeData, "CREATE TEMP TABLE kept AS SELECT 7 AS id;\n" + beforeData, beforeKeys, "INSERT INTO public.big SELECT -id FROM kept;\n" + beforeKeys},
		"settings":             {beforeData, "SET maintenance_work_mem TO '70MB'; SET no_such_setting = 1; SET default_tablespace = nowhere;\n" + beforeData},
		"another schema":       {"public.", "moved.", "SET row_security", "CREATE SCHEMA moved;\nSET row_security"},
		"no schema":            {"public.", "", "'search_path', ''", "'search_path', 'public'"},
		"a concurrent index":   {"CREATE INDEX", "CREATE INDEX CONCURRENTLY"},
		"a table that is lost": {"CREATE TABLE public.small (", "CREATE TABLE public.small (bad bad,", "COPY public.small (id, big) FROM stdin;\n1\t1\n2\t2\n3\t3\n\\.", ""},
	} {
		sampled(t, 3, name, func(t *testing.T) {
			text := readFile(t, path)
			for i := 0; i < len(edits); i += 2 {
				if !strings.Contains(text, edits[i]) {
					t.Fatalf("the dump lacks %q", edits[i])
				}
				text = strings.ReplaceAll(text, edits[i], edits[i+1])
			}
			equalsPsql(t, s, saveScript(t, text), "", splitUp, fromPipe)
		})
	}
}

func TestHandWrittenScripts(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	for name, script := range map[string]string{
		"errors": `create table t (id serial primary key, v int unique deferrable initially deferred); create table t ();
			insert into t (v) values (1); insert into t (v) values (1); insert into missing values (1); insert into t (v) values (2);
			update t set v = nextval('t_id_seq') / 0; create type e as enum ('a'); alter type e add value 'b'; create table u (v e default 'b');
			copy t (v) from stdin with (format csv, header);` + "\nv\n\"10\"\n\\.\n" + `vacuum t; insert into t (v) values (3)`,
		"transactions": "begin; create table t (v text); copy t from stdin;\nkept\n\\.\nsavepoint s; insert into t values ('gone'); rollback to s; commit;\n" +
			"begin; insert into t values ('lost'); select 1/0; set work_mem = '9MB'; insert into t values ('lost too'); commit; set work_mem = '8MB';\n" +
			"insert into t values (current_setting('work_mem')); copy t from stdin;\na\tb\n\\.\ncopy t to stdout;",
		"session state": `create table t (v text); prepare p (text) as insert into t values ($1); execute p ('a');
			do $$ begin create temp table x as select 'b' v; commit; end $$; insert into t table x;
			select set_config('my.value', 'c', false); insert into t values (current_setting('my.value'));`,
		"settings that no statement follows": `create table t (v text); set work_mem = '7MB'; set work_mem = 'bad'; insert into t values (current_setting('work_mem'));
			set role pg_write_all_data; insert into t values (current_user);
			reset role; set session_replication_role = replica; set role pg_write_all_data; insert into t values (current_setting('session_replication_role'));
			set before_connecting = 1;` + "\n\\c\n" + `begin; set in_a_transaction = 1; set in_a_transaction = 2; commit; set at_the_end = 1;`,
		"routines": `create table t (v int); create table log (v int); create rule r as on insert to t do also (insert into log values (1); insert into log values (2));
			create schema s; set search_path = s, public; create table t2 as select 1; /* ; /* ; */ */ reset search_path; insert into t values (1);
			create function f() returns int language sql as $a$ select 1; -- $$ ;
			$a$;`,
	} {
		parallel(t, name, func(t *testing.T) { equalsPsql(t, s, saveScript(t, script), "", fourJobs, fromPipe) })
	}
}

func TestPlainErrorsGiveTheirLine(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	rows := strings.Repeat("1\n", 20000)
	body := "CREATE TABLE t (v int);\n\nCREATE TABLE\nt ();\nINSERT INTO t VALUES (1);\n-- a\n\nINSERT INTO t VALUES\n('x');\nINSERT INTO t VALUES ('y');\n" +
		"COPY t FROM stdin;\n1\nx\n\\.\nCOPY t FROM stdin;\n" + rows + "x\n\\.\nCOPY missing FROM stdin;\n\\.\n"
	for _, start := range []string{"\n", "DO 'BEGIN END';\n"} {
		for _, w := range []way{oneJob, fromPipe} {
			report, _, err := runPlain(t, plainOptions(t, newDatabase(t, s), saveScript(t, start+body), "", w))
			var lines []int64
			for _, f := range report.Errors {
				lines = append(lines, f.Line)
			}
			if want := []int64{4, 9, 11, 14, 20017, 20019}; err != nil || !slices.Equal(lines, want) {
				t.Errorf("after %q, %v: got %v and %v, want %v", start, w, lines, err, want)
			}
		}
	}
}

func TestAListCannotMoveEntriesBehindSessionState(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed))
	o := plainOptions(t, db, saveScript(t, "CREATE TABLE a ();\nCREATE TABLE b ();\nDO 'BEGIN END';\n"), "", oneJob)
	for _, list := range []string{"3\n1\n", "1\n3\n2\n"} {
		o.Select.UseList = saveScript(t, list)
		wantRefusal(t, o, "line 3: from here on the script may rely on the state of its session")
	}
	const tables = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"
	db.want(t, tables, "0")
	o.Select.UseList = saveScript(t, "2\n1\n3\n")
	mustSucceed(t, o)
	db.want(t, tables, "2")
}

func TestPsqlCommands(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	tables := func(db database) string {
		return db.exec(t, "SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname = 'public'")
	}
	for _, c := range []struct{ script, flags, wantErr, wantTables string }{
		{"CREATE TABLE a (); bad; CREATE TABLE b ();\n\\set ON_ERROR_STOP on\nbad; CREATE TABLE c ();", "", "stopped at the first error", "a b"},
		{"CREATE TABLE a ();\n\\set ON_ERROR_STOP 1\nCREATE TABLE a (); CREATE TABLE c ();", "", "stopped at the first error", "a"},
		{"CREATE TABLE a ();\n\\i other.sql\n", "", `line 2: psql's command \i is not supported`, ""},
		{"CREATE TABLE a ();\r\n\\i other.sql\r\n", "", `line 2: psql's command \i is not supported`, ""},
		{"CREATE TABLE a ();\n\\c no_such_database\nCREATE TABLE b ();", "", `line 2: could not connect to database "no_such_database"`, "a"},
		{"CREATE TABLE a (); BEGIN; CREATE TABLE b (); COMMIT;", "-1", "leave out -1", ""},
		{"CREATE TABLE a (); SELECT 1; CREATE TABLE a ();", "-1", "stopped at the first error", ""},
		{"CREATE TABLE a (); BEGIN; CREATE TABLE b ();", "-e", "ends inside a transaction", "a"},
	} {
		db := newDatabase(t, s)
		_, _, err := runPlain(t, plainOptions(t, db, saveScript(t, c.script), c.flags, oneJob))
		if got := strings.TrimSpace(tables(db)); err == nil || !strings.Contains(err.Error(), c.wantErr) || got != c.wantTables {
			t.Errorf("%q: got %v and the tables %q", c.script, err, got)
		}
	}

	db := newDatabase(t, s)
	o := plainOptions(t, db, saveScript(t, "CREATE TABLE a ();\n\\echo 'so far'\nCREATE TABLE b ();"), "", oneJob)
	var echoed string
	o.OnEvent = func(e restore.Event) {
		if e.Echo {
			text, _ := db.server.Exec(db.name, "SELECT to_regclass('a'), to_regclass('b')")
			echoed = e.Message + " " + strings.TrimSpace(text)
		}
	}
	if _, err := restore.Run(t.Context(), o); err != nil || echoed != "so far a|" {
		t.Errorf("echoed %q; error %v", echoed, err)
	}
}

func TestCutPlainDumps(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ flags, before, wantRows string }{
		{"--no-sync", "30000\t", "0 0"},
		{"--no-sync", "2\t2\n", "40000 0"},
		{"--inserts", "INSERT INTO public.big VALUES (9000,", "0 0"},
		{"--no-sync", "ADD CONSTRAINT big_pkey", "40000 3"},
		{"--no-sync", "-- PostgreSQL database dump complete", "40000 3"},
	} {
		s, path := twoTablesDump(t, c.flags)
		text, _, _ := strings.Cut(readFile(t, path), c.before)
		cut := saveScript(t, text)
		for _, w := range []way{splitUp, fromPipe} {
			db := newDatabase(t, s)
			report, err := restore.Verify(t.Context(), plainOptions(t, db, cut, "", w))
			if err != nil || len(report.Errors) != 1 || report.Errors[0].Line == 0 || !strings.Contains(report.Errors[0].Message, "cut short") {
				t.Errorf("verifying up to %q, %v: %v, %+v", c.before, w, err, report.Errors)
			}
			_, _, err = runPlain(t, plainOptions(t, db, cut, "", w))
			rows := strings.TrimSpace(db.exec(t, "SELECT (SELECT count(*) FROM big) || ' ' || (SELECT count(*) FROM small)"))
			if !errors.Is(err, restore.ErrDamaged) || rows != c.wantRows {
				t.Errorf("restoring up to %q, %v: %v, and the rows are %s", c.before, w, err, rows)
			}
		}
	}
}

func TestAPlainDumpThatDropsIsCheckedFirst(t *testing.T) {
	t.Parallel()
	s, path := twoTablesDump(t, "--clean")
	db, text := newDatabase(t, s), readFile(t, path)
	db.exec(t, "CREATE TABLE big AS SELECT 'old' AS v")
	want := db.snapshot(t)
	for name, spoilt := range map[string]string{"cut": text[:len(text)/2], "a column short": strings.Replace(text, "\n30000\t", "\n30000 ", 1)} {
		for _, path := range []string{saveScript(t, spoilt), gzipped(t, saveScript(t, spoilt))} {
			_, _, err := runPlain(t, plainOptions(t, db, path, "", fourJobs))
			if !errors.Is(err, restore.ErrDamaged) || !strings.Contains(err.Error(), "nothing was dropped") || db.snapshot(t) != want {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

func TestAScriptKeepsTheNameOfAPartitionsRootInsideItsComment(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE \"a\nb\" (k int) PARTITION BY LIST (k); CREATE TABLE part PARTITION OF \"a\nb\" DEFAULT; INSERT INTO part VALUES (1)")
	db := newDatabase(t, source.server)
	runAsScript(t, db, restore.Options{Source: restore.Source{Path: source.dump(t, "-Fp", "--load-via-partition-root")}})
	db.want(t, "TABLE part", "1")
}
