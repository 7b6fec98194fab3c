//go:build unix

package restore_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

const pagesScript = "testdata/pages.sql"

// auditSQL returns a row for each fault that the server's own checks find.
const auditSQL = `SET client_min_messages = warning; SET session_replication_role = replica; SET statement_timeout = 0; BEGIN;
CREATE SCHEMA audit; SET search_path = audit; CREATE EXTENSION amcheck; CREATE EXTENSION pg_visibility;
SELECT FROM (SELECT oid FROM pg_class WHERE oid >= 16384 AND relkind = 'i' AND relam = 403 OFFSET 0) i WHERE bt_index_parent_check(oid, true, true) IS NULL;
SELECT relname, pg_check_frozen(oid), pg_check_visible(oid) FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 't');
SELECT 'SELECT relname, msg FROM (SELECT oid, relname FROM pg_class WHERE oid >= 16384 AND relkind IN (''r'', ''t'') OFFSET 0) t, verify_heapam(oid, check_toast => true)'
WHERE to_regproc('verify_heapam') IS NOT NULL \gexec
ROLLBACK;`

// strayFilesSQL lists the files of the database that no relation has.
const strayFilesSQL = `SELECT f FROM pg_ls_dir('base/' || (SELECT oid FROM pg_database WHERE datname = current_database())) f
WHERE f ~ '^\d+$' AND pg_filenode_relation(0, f::oid) IS NULL`

func (d *newDir) withPages() *newDir {
	d.DataDir.Pages, d.DataDir.Initdb = restore.PagesOn, append(d.DataDir.Initdb, "--data-checksums")
	return d
}

// checksummed runs pg_checksums on the stopped cluster.
func (d *newDir) checksummed(t *testing.T, s *restoretest.Server) {
	t.Helper()
	if out, err := s.Command("pg_checksums", "--check", d.DataDir.Path).CombinedOutput(); err != nil {
		t.Errorf("pg_checksums: %v: %.1000s", err, out)
	}
}

// churnSQL changes, deletes and adds rows in each table that allows it.
const churnSQL = `SET session_replication_role = replica; SET statement_timeout = 0; SET client_min_messages = error;
DO $$DECLARE t record; BEGIN
	FOR t IN SELECT oid::regclass AS name, (SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attidentity = '' AND attgenerated = '' LIMIT 1) AS first
		FROM pg_class c WHERE oid >= 16384 AND relkind = 'r' LOOP
		BEGIN
			EXECUTE format('UPDATE ONLY %s SET %2$I = %2$I WHERE hashtext(ctid::text) %% 9 = 0', t.name, t.first);
			EXECUTE format('WITH gone AS (DELETE FROM ONLY %1$s WHERE hashtext(ctid::text) %% 9 = 1 RETURNING *) INSERT INTO %1$s OVERRIDING SYSTEM VALUE TABLE gone', t.name);
		EXCEPTION WHEN generated_always OR syntax_error OR null_value_not_allowed OR check_violation THEN END;
	END LOOP;
END$$;`

// audited checks a restored database, and again after changes that leave its rows the same, VACUUM and a crash.
func audited(t *testing.T, db database) {
	t.Helper()
	db.want(t, strayFilesSQL, "")
	db.want(t, auditSQL, "")
	before := db.snapshot(t)
	db.exec(t, churnSQL+"VACUUM;"+churnSQL+"SELECT pg_switch_wal();")
	crash(t, db.server)
	db.want(t, auditSQL, "")
	// A crash empties unlogged tables, and lets sequences skip.
	if after := db.snapshot(t); !strings.Contains(before, "UNLOGGED") && after != before {
		t.Errorf("the rows have changed:\n%.2000s", cmp.Diff(before, after))
	}
}

func pagesVersions() []string {
	if fullRun() && os.Getenv("PGRUSH_PG_VERSIONS") == "" {
		return []string{"13", "14", "15", "16", "17", reference}
	}
	return []string{installed}
}

// leftToServer lists the tables, indexes and keys of a report that pgrush did not write.
func leftToServer(report *restore.Report) (names []string) {
	for _, e := range report.Entries {
		if slices.Contains([]string{"TABLE DATA", "INDEX", "CONSTRAINT", "FK CONSTRAINT"}, e.Type) && (e.Method != "pages" || e.Reason != "") {
			if names = append(names, e.Name); e.Reason == "" {
				names = append(names, "without a reason")
			}
		}
	}
	slices.Sort(names)
	return names
}

func reasons(report *restore.Report) map[string]string {
	found := map[string]string{}
	for _, e := range report.Entries {
		if e.Reason != "" {
			found[e.Name] = e.Reason
		}
	}
	return found
}

// wantForecast compares a dry run with the report. Only a long key, and the keys of a partitioned table, cannot be foreseen.
func wantForecast(t *testing.T, d *newDir, report *restore.Report) {
	t.Helper()
	plan, err := restore.DryRun(t.Context(), d.Options, false)
	restoretest.Require(t, err)
	foreseen := &restore.Report{}
	for _, way := range append(plan.Tables, plan.Indexes...) {
		if way.Method == "pages" {
			way.Reason = ""
		}
		foreseen.Entries = append(foreseen.Entries, restore.EntryReport{EntryRef: way.Entry, Method: way.Method, Reason: way.Reason})
	}
	unforeseen := func(name string) bool { return name == "by_toasted" || strings.HasPrefix(name, "child ") }
	if diff := cmp.Diff(slices.DeleteFunc(leftToServer(report), unforeseen), slices.DeleteFunc(leftToServer(foreseen), unforeseen)); diff != "" {
		t.Errorf("the dry run differs from the run:\n%s%q", diff, reasons(foreseen))
	}
}

const (
	indexSizesSQL = "SELECT relname, pg_relation_size(oid) / 8192 FROM pg_class WHERE oid >= 16384 AND relkind IN ('i', 'r') AND relnamespace = 2200 AND relname <> 'long_values' ORDER BY 1"
	rowOrderSQL   = "SELECT md5(string_agg(id::text, '' ORDER BY ctid)) FROM every_type"
)

func TestPagesOfEveryKind(t *testing.T) {
	t.Parallel()
	for _, version := range pagesVersions() {
		parallel(t, version, func(t *testing.T) {
			source := sourceDatabase(t, sharedServer(t, version), pagesScript)
			through := newDatabase(t, source.server)
			mustSucceed(t, optionsInto(through, source.dump(t), oneJob))
			ways := []string{"parallel", "one job, little memory and a pipe", "one transaction"}
			if version != installed && version != reference {
				ways = ways[choice(version, 2):][:1]
			}
			for _, way := range oneOrAll(t, ways) {
				d := intoNewDir(t, version, source.dump(t)).withPages()
				switch d.Load.Jobs = 6; way {
				case "one transaction":
					d.Load.Jobs, d.Statements.SingleTransaction = 1, true
				case "one job, little memory and a pipe":
					d.Load.Jobs, d.Source = 1, restore.Source{Reader: pipeFrom(t, d.Source.Path)}
					d.Source.IO.Memory = 1 << 20
				}
				report := mustSucceed(t, d.Options)
				left := slices.DeleteFunc(leftToServer(report), func(name string) bool { return strings.HasPrefix(name, "child ") }) // keys of the partitioned table
				if got, want := strings.Join(left, " "), "a_point by_expression by_hash by_long by_more by_numeric by_point by_some by_toasted child_up_idx computed fleeting"; got != want {
					t.Errorf("%s: the server got %s\n%q", way, got, reasons(report))
				}
				if way == "parallel" {
					wantForecast(t, intoNewDir(t, version, d.Source.Path).withPages(), report)
				}
				d.checksummed(t, source.server)
				db := database{d.start(t), report.DataDir.Database}
				outcome{snapshot: through.snapshot(t)}.mustEqual(t, outcome{snapshot: db.snapshot(t)})
				db.want(t, "CREATE EXTENSION pg_visibility; SELECT all_frozen = pg_relation_size('tree') / 8192 FROM pg_visibility_map_summary('tree'); DROP EXTENSION pg_visibility", "t")
				db.want(t, rowOrderSQL, source.exec(t, rowOrderSQL))
				if d.Source.IO.Memory == 0 {
					wantNoLarger(t, db.exec(t, indexSizesSQL), through.exec(t, indexSizesSQL))
				}
				audited(t, db)
			}
		})
	}
}

func wantNoLarger(t *testing.T, ours, servers string) {
	t.Helper()
	theirs := strings.Fields(strings.ReplaceAll(servers, "|", " "))
	for i, line := range strings.Fields(ours) {
		var got, want int
		name, blocks, _ := strings.Cut(line, "|")
		if _, err := fmt.Sscan(blocks+" "+theirs[2*i+1], &got, &want); err != nil || got > want+want/10+1 {
			t.Errorf("%s has %d pages, and the server's %d: %v", name, got, want, err)
		}
	}
}

// editedScript stands for a dump in which someone has changed row 3000 of t.
func editedScript(row string) string {
	var rows strings.Builder
	for id := 1; id <= 4000; id++ {
		if id == 3000 {
			rows.WriteString(row + "\n")
		} else {
			fmt.Fprintf(&rows, "%d\t%d\t1\tab\t2020-01-01\t%d\t{1}\n", id, id%9+1, id)
		}
	}
	return `--
-- PostgreSQL database dump
--

SET client_encoding = 'UTF8';
` + headed("TABLE", "up", "CREATE TABLE public.up (id int);") +
		headed("DOMAIN", "positive", "CREATE DOMAIN public.positive AS int CHECK (VALUE > 0);") +
		headed("TABLE", "whole", "CREATE TABLE public.whole (id int, up int, p public.positive, v varchar(2), d date NOT NULL, u int, a public.positive[]) PARTITION BY RANGE (id);") +
		headed("TABLE", "t", "CREATE TABLE public.t (id int, up int, p public.positive, v varchar(2), d date NOT NULL, u int, a public.positive[], CONSTRAINT c CHECK (100 / u >= 0));") +
		headed("TABLE ATTACH", "t", "ALTER TABLE ONLY public.whole ATTACH PARTITION public.t FOR VALUES FROM (0) TO (9000);") +
		headed("TABLE DATA", "t", "COPY public.t (id, up, p, v, d, u, a) FROM stdin;\n"+rows.String()+`\.`) +
		headed("TABLE DATA", "up", "COPY public.up (id) FROM stdin;\n1\n2\n3\n4\n5\n6\n7\n8\n9\n\\.") +
		headed("CONSTRAINT", "t k", "ALTER TABLE ONLY public.t ADD CONSTRAINT k PRIMARY KEY (u);") +
		headed("CONSTRAINT", "up uk", "ALTER TABLE ONLY public.up ADD CONSTRAINT uk PRIMARY KEY (id);") +
		headed("INDEX", "i", "CREATE UNIQUE INDEX i ON public.t USING btree (id);") +
		headed("FK CONSTRAINT", "t f", "ALTER TABLE ONLY public.t ADD CONSTRAINT f FOREIGN KEY (up) REFERENCES public.up(id);") +
		"\n--\n-- PostgreSQL database dump complete\n--\n"
}

func headed(kind, name, sql string) string {
	data := ""
	if kind == "TABLE DATA" {
		data = "Data for "
	}
	return fmt.Sprintf("\n--\n-- %sName: %s; Type: %s; Schema: public; Owner: -\n--\n\n%s\n\n", data, name, kind, sql)
}

func TestPagesOfAnEditedDumpEndAsUnderPsql(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ row, message string }{
		"nothing":           {"3000 1 1 ab 2020-01-01 3000 {1}", ""},
		"odd spelling":      {`+3000 1 1 \x61b 2020-1-1 3000 {"1"}`, ""},
		"blanks to cut":     {"3000 1 1 ab~~ 2020-01-01 3000 {1}", ""},
		"too long":          {"3000 1 1 abc 2020-01-01 3000 {1}", "too long"},
		"no date":           {"3000 1 1 ab 2021-02-29 3000 {1}", "out of range"},
		"not UTF-8":         {"3000 1 1 \xff 2020-01-01 3000 {1}", "invalid byte"},
		"carriage return":   {"3000 1 1 ab 2020-01-01 3000 {1}\r", "literal carriage return"},
		"short row":         {"3000 1", "missing data"},
		"not null":          {`3000 1 1 ab \N 3000 {1}`, "not-null"},
		"check":             {"3000 1 1 ab 2020-01-01 -3 {1}", `check constraint "c"`},
		"error in a check":  {"3000 1 1 ab 2020-01-01 0 {1}", "division by zero"},
		"domain":            {"3000 1 0 ab 2020-01-01 3000 {1}", "domain"},
		"domain in array":   {"3000 1 1 ab 2020-01-01 3000 {1,0}", "domain"},
		"partition":         {"9000 1 1 ab 2020-01-01 3000 {1}", "partition constraint"},
		"unique":            {"1 1 1 ab 2020-01-01 3000 {1}", `unique index "i"`},
		"primary key":       {"3000 1 1 ab 2020-01-01 2999 {1}", `unique index "k"`},
		"null in a key":     {`3000 1 1 ab 2020-01-01 \N {1}`, "contains null"},
		"foreign key":       {"3000 10 1 ab 2020-01-01 3000 {1}", "foreign key"},
		"foreign key, less": {"3000 0 1 ab 2020-01-01 3000 {1}", "foreign key"},
	} {
		sampled(t, 3, name, func(t *testing.T) {
			script := saveScript(t, editedScript(strings.NewReplacer(" ", "\t", "~", " ").Replace(c.row)))
			judge := newDatabase(t, sharedServer(t, installed))
			want := runPsql(t, judge, script)
			if c.message == "" && len(want) > 0 || !strings.Contains(strings.Join(want, "\n"), c.message) {
				t.Fatalf("psql gave %q", want)
			}
			ordinary := mustRun(t, optionsInto(newDatabase(t, judge.server), script, oneJob))

			d := intoNewDir(t, installed, "").withPages()
			d.Source.Reader, d.Source.IO.Memory = pipeFrom(t, script), 1<<20
			d.Target.Database, d.DataDir.Initdb, d.Load.Jobs = "edited", append(d.DataDir.Initdb, "--locale=C"), 1+choice(name, 2)
			report, got, err := runPlain(t, d.Options)
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("got %v and %q, want %q", err, got, want)
			}
			if len(want) > 0 && (report.Errors[0].Context != ordinary.Errors[0].Context || report.Errors[0].Line != ordinary.Errors[0].Line) {
				t.Errorf("got %+v\nwant %+v", report.Errors[0], ordinary.Errors[0])
			}
			wantMethod(t, report, "TABLE DATA", "t", "pages")
			if left := leftToServer(report); (name == "nothing") != (len(left) == 0) {
				t.Errorf("the server got %q", left)
			}
			db := database{d.start(t), "edited"}
			outcome{snapshot: judge.snapshot(t)}.mustEqual(t, outcome{snapshot: db.snapshot(t)})
			db.want(t, auditSQL, "")
		})
	}
}

// A statement between a table's rows and its index may change what is on disk, and what is not yet.
func TestPagesThatTheServerHasChangedAreNotReadBack(t *testing.T) {
	t.Parallel()
	for _, sql := range []string{"UPDATE public.t SET up = 77 WHERE id = 5;", "INSERT INTO public.t VALUES (5, 77, 1, '', 'epoch', 5, '{}');",
		"TRUNCATE public.t; ALTER TABLE public.t SET UNLOGGED; SELECT 1 / 0;"} {
		sampled(t, 2, sql[:6], func(t *testing.T) {
			key := "\n--\n-- Name: t k;"
			script := saveScript(t, strings.Replace(editedScript("3000\t1\t1\tab\t2020-01-01\t3000\t{1}"), key, sql+key, 1))
			judge := newDatabase(t, sharedServer(t, installed))
			want := runPsql(t, judge, script)
			d := intoNewDir(t, installed, script).withPages()
			report, got, err := runPlain(t, d.Options)
			if err != nil || len(want) == 0 || !slices.Equal(got, want) {
				t.Fatalf("got %v and %q, want %q", err, got, want)
			}
			if left := leftToServer(report); !slices.Contains(left, "i") {
				t.Errorf("the server got only %q", left)
			}
			database{d.start(t), "postgres"}.want(t, auditSQL, "")
		})
	}
}

func TestPagesBeyondOneGiB(t *testing.T) {
	slow(t)
	t.Parallel()
	// With two rows on a page, few fill a segment.
	var rows strings.Builder
	for id := range 280_000 {
		fmt.Fprintf(&rows, "%0500d\n", id*7919%280_000)
	}
	path := filepath.Join(t.TempDir(), "large.sql")
	restoretest.Require(t, os.WriteFile(path, []byte("--\n-- PostgreSQL database dump\n--\n"+
		headed("TABLE", "t", "CREATE TABLE public.t (k text) WITH (fillfactor = 15);")+headed("TABLE DATA", "t", "COPY public.t (k) FROM stdin;\n"+rows.String()+`\.`)+
		headed("INDEX", "i", `CREATE UNIQUE INDEX i ON public.t USING btree (k COLLATE "C") WITH (fillfactor = 10);`)+
		"\n--\n-- PostgreSQL database dump complete\n--\n"), 0o600))
	d := intoNewDir(t, installed, path).withPages()
	d.Source.IO.Memory = 32 << 20
	if left := leftToServer(mustSucceed(t, d.Options)); len(left) > 0 {
		t.Errorf("the server got %q", left)
	}
	d.checksummed(t, sharedServer(t, installed))
	db := database{d.start(t), "postgres"}
	db.want(t, "SELECT count(DISTINCT k), pg_relation_size('t') > 2 ^ 30, pg_relation_size('i') > 2 ^ 30 FROM t", "280000|t|t")
	db.want(t, auditSQL, "")
}

// An index takes a compressed value as it is, so a longer one might not fit.
func TestPagesCompressKeysAsTheServerDoes(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TABLE by_pglz (id int, v text); CREATE TABLE by_lz4 (LIKE by_pglz); CREATE TABLE keyless (LIKE by_pglz);
		SELECT 'ALTER TABLE by_lz4 ALTER v SET COMPRESSION lz4', 'ALTER TABLE keyless ALTER v SET COMPRESSION lz4' WHERE current_setting('server_version_num')::int >= 140000 \gexec
		INSERT INTO by_pglz SELECT g, (SELECT string_agg(translate(left(md5((hashint4(g * 9000 + k) % (3 + g))::text), 2 + g % 23), '0', 'é'), ' ')
			FROM generate_series(1, 3000 / (3 + g % 23) * (1 + g % 3)) k) FROM generate_series(1, 200) g;
		INSERT INTO by_lz4 SELECT id, v || '' FROM by_pglz; INSERT INTO keyless SELECT id, v || '' FROM by_pglz;
		CREATE INDEX ON by_lz4 (id) INCLUDE (v) WHERE id < 0;`)
	d := intoNewDir(t, installed, source.dump(t)).withPages()
	report := mustSucceed(t, d.Options)
	if left := leftToServer(report); slices.Contains(left, "by_pglz") || slices.Contains(left, "keyless") {
		t.Errorf("the server got %q", left)
	}
	const sql = `SELECT string_agg(pg_column_size(v)::text, ' ' ORDER BY id) FROM by_pglz UNION ALL SELECT string_agg(pg_column_size(v)::text, ' ' ORDER BY id) FROM by_lz4
		UNION ALL SELECT md5(string_agg(v, '' ORDER BY id)) FROM keyless`
	database{d.start(t), report.DataDir.Database}.want(t, sql, source.exec(t, sql))
}

func TestPagesDoNotAnalyzeTheParentOfAForeignTable(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TABLE up (id int PRIMARY KEY); INSERT INTO up VALUES (1);
		CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
		CREATE FOREIGN TABLE down () INHERITS (up) SERVER files OPTIONS (filename '/dev/null');`)
	d := intoNewDir(t, installed, source.dump(t)).withPages()
	report := mustSucceed(t, d.Options)
	wantMethod(t, report, "CONSTRAINT", "up up_pkey", "pages")
	database{d.start(t), report.DataDir.Database}.want(t, "SELECT count(*) FROM pg_stats WHERE tablename = 'up'", "0")
}
