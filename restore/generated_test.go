package restore_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// genJob is a set of options for a generated schema, and what must come of them.
type genJob struct {
	options restore.Options
	// start is SQL that turns a copy of the source into the target. Without it, the target is empty.
	start string
	// prepare is SQL for an empty target.
	prepare string
	// absent and present are marks that the target must lack, and must hold.
	absent, present []string
	// emptied are the tables that are to get no rows.
	emptied []*genTable
}

func marksOf(tables []*genTable) (marks []string) {
	for _, g := range tables {
		if !g.partitioned {
			marks = append(marks, g.earlyMark(), g.lateMark())
		}
	}
	return marks
}

// keepOnly expects the rows of some tables, and no trace of the rest.
func (j *genJob) keepOnly(s *genSchema, keep func(*genTable) bool) {
	j.emptied = slices.DeleteFunc(slices.Clone(s.tables), keep)
	j.absent = marksOf(j.emptied)
	j.present = slices.DeleteFunc(marksOf(s.tables), func(mark string) bool { return slices.Contains(j.absent, mark) })
}

func generateJob(t *testing.T, s *genSchema) genJob {
	t.Helper()
	var j genJob
	o, table, root := &j.options, pick(s.rng, s.tables...), pick(s.rng, s.roots...)
	outsideTable := func(g *genTable) bool { return !slices.Contains(table.family(), g) }
	insideRoot := func(g *genTable) bool { return slices.Contains(root.family(), g) }
	switch s.rng.IntN(11) {
	case 0:
		o.Select.ExcludeTables = []string{table.sql()}
		j.keepOnly(s, outsideTable)
	case 1:
		o.Select.ExcludeTableData = []string{table.sql()}
		j.keepOnly(s, outsideTable)
	case 2:
		pattern := strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(table.sql())
		line := "exclude " + pick(s.rng, "table", "table_data") + "_and_children " + pattern + "\n"
		restoretest.Require(t, o.Select.AddFilter("filter", strings.NewReader(line)))
		j.keepOnly(s, outsideTable)
	case 3:
		o.Select.Tables, o.Select.WithDependents = []string{root.name}, true
		j.keepOnly(s, insideRoot)
	case 4:
		o.Select.Tables, o.Rename.IntoSchema = []string{root.name}, s.newName()
		j.keepOnly(s, insideRoot)
	case 5:
		o.Load.Where = "id <= 2"
		for _, mark := range marksOf(s.tables) {
			if strings.HasSuffix(mark, "late") {
				j.absent = append(j.absent, mark)
			} else {
				j.present = append(j.present, mark)
			}
		}
	case 6:
		o.Select.Tables, o.Select.WithDependents = []string{root.name}, true
		o.Select.NoSchema, o.Select.NoStatistics, o.Load.OnConflictDoNothing = true, true, true
		j.start = "SET session_replication_role = replica; DELETE FROM " + root.sql() + " WHERE id > 2"
		j.present = marksOf(s.tables)
	case 7:
		o.Statements.Clean, o.Statements.IfExists = true, true
		j.start = "UPDATE " + root.sql() + " SET note = 'markstale'"
		j.absent, j.present = []string{"markstale"}, marksOf(s.tables)
	case 8:
		o.Select.ExcludeSchemas = s.schemas[1:] // pg_restore's own option, which promises only the same entries
	case 9:
		o.Select.Schemas, j.prepare = s.schemas, "CREATE SCHEMA "+quoted(s.schemas[1])
		j.present = marksOf(s.tables)
	case 10:
		// Tables fail if their type is in the other schema, so none is sure to be there.
		o.Select.Schemas, o.Select.ExcludeTableData = s.schemas[:1], []string{table.sql()}
		j.keepOnly(s, func(g *genTable) bool { return g.schema == s.schemas[0] && outsideTable(g) })
		j.present = nil
	}
	if j.start == "" && s.sometimes() {
		o.Rename.Roles = map[string]string{s.role: plainRole(t)}
	}
	o.Select.NoPrivileges, o.Select.NoComments, o.Statements.NoOwner = s.rng.IntN(5) == 0, s.rng.IntN(5) == 0, s.rng.IntN(5) == 0
	o.Load.Jobs = 1 + s.rng.IntN(3)
	return j
}

func generateDumpFlags(t *testing.T, s *genSchema) (flags []string) {
	t.Helper()
	for _, flag := range []string{"--quote-all-identifiers", "--load-via-partition-root", pick(s.rng, "--inserts", "--column-inserts")} {
		if s.sometimes() {
			flags = append(flags, flag)
		}
	}
	if majorVersion(t, sharedServer(t, installed)) >= 18 {
		flags = append(flags, "--statistics")
	}
	return flags
}

// entryHeader finds pg_dump's comment above an entry. The names in it have no line breaks.
var entryHeader = regexp.MustCompile(`(?m)^--\n-- (Data for |Statistics for )?Name: .*; Owner: .*\n--\n`)

// generateEdit changes a plain dump as people do, in a way that must not show in the result.
func generateEdit(s *genSchema, j genJob, text string) (what, edited string) {
	headers := entryHeader.FindAllStringSubmatchIndex(text, -1)
	header := headers[s.rng.IntN(len(headers))]
	before, after := text[:header[0]], text[header[0]:]
	end, table := strings.LastIndex(text, "--\n-- PostgreSQL database dump complete"), s.tables[len(s.tables)-1]
	atEnd := func(format string, args ...any) (string, string) {
		sql := fmt.Sprintf(format, args...)
		return sql, text[:end] + sql + "\n" + text[end:]
	}
	switch s.rng.IntN(9) {
	case 0:
		line := pick(s.rng, "-- DROP TABLE a;", "SET work_mem = '5MB';", "SELECT 1;", "DO 'BEGIN END';")
		return fmt.Sprintf("%s at byte %d", line, len(before)), before + line + "\n" + after
	case 1:
		return fmt.Sprintf("%q removed", text[header[0]:header[1]]), before + text[header[1]:]
	case 2:
		return "CRLF", text // once all of the script is there
	case 3:
		// Only an exclusion promises to hold for statements that pg_dump did not write.
		if len(j.emptied) > 0 && len(j.options.Select.Tables) == 0 {
			g := j.emptied[len(j.emptied)-1]
			return atEnd("INSERT INTO %s (id, k, note) VALUES (9, %d, '%s');", g.sql(), g.number, g.lateMark())
		}
	// In these, an option must not keep the first statement and pass over the second.
	case 4:
		return atEnd("INSERT INTO %s (id, k, note) VALUES (9, %d, 'added'); DELETE FROM %[1]s WHERE id = 9;", table.sql(), table.number)
	case 5:
		form := pick(s.rng, "BEGIN; %s; COMMIT;", "SELECT 1; %s;", "DO $do$BEGIN %s; END$do$;")
		return atEnd("GRANT DELETE ON %s TO PUBLIC; "+form, table.sql(), "REVOKE DELETE ON "+table.sql()+" FROM PUBLIC")
	}
	return "none", text
}

// restoreGenerated returns the target's snapshot, or nothing after a refusal that left the target as it was.
func restoreGenerated(t *testing.T, source database, j genJob, from restore.Source, throughPsql bool) (snapshot string) {
	t.Helper()
	var db database
	if j.start == "" {
		db = newDatabase(t, source.server)
		if j.prepare != "" {
			db.exec(t, j.prepare)
		}
	} else {
		db = newDatabase(t, source.server, "TEMPLATE", source.name)
		db.exec(t, j.start)
	}
	before, o := db.snapshot(t), j.options
	o.Source = from
	messages, err := restoreOrScript(t, o, db, throughPsql)
	snapshot = db.snapshot(t)
	if errors.Is(err, restore.ErrRefused) {
		t.Logf("refused: %v", err)
		wantSameText(t, snapshot, before)
		return ""
	}
	restoretest.Require(t, err)
	t.Logf("errors: %q", messages)

	rows := db.text(t, "--data-only")
	statistics := db.exec(t, "SELECT most_common_vals::text, histogram_bounds::text FROM pg_stats WHERE schemaname NOT IN ('pg_catalog', 'information_schema')")
	for _, mark := range j.absent {
		// After an error, the old rows of a table that was to be replaced may rightly remain.
		if strings.Contains(rows+statistics, mark) && (j.start == "" || len(messages) == 0) {
			t.Errorf("the target holds %s; in its rows: %t", mark, strings.Contains(rows, mark))
		}
	}
	for _, mark := range j.present {
		if !strings.Contains(rows, mark) {
			t.Errorf("the target lacks %s", mark)
		}
	}
	for old := range j.options.Rename.Roles {
		db.want(t, "SELECT count(*) FROM pg_shdepend JOIN pg_database d ON d.oid = dbid WHERE datname = current_database() AND refobjid = '"+old+"'::regrole", "0")
	}
	if j.options.Load.OnConflictDoNothing {
		wantSameText(t, db.exec(t, countRows), source.exec(t, countRows))
	}
	return snapshot
}

// restoreOrScript returns the server's errors. A script that is refused is not run.
func restoreOrScript(t *testing.T, o restore.Options, db database, throughPsql bool) (messages []string, err error) {
	t.Helper()
	if !throughPsql {
		o.Target.Database = db.url()
		_, messages, err = runPlain(t, o)
		return messages, err
	}
	var script strings.Builder
	o.Load.Jobs = 0
	if _, err := restore.Script(t.Context(), &script, o); err != nil {
		return nil, err
	}
	return runPsql(t, db, saveScript(t, script.String())), nil
}

// amongDatabases puts a dump that was made with --create where pg_dumpall would, after a database that must leave no trace.
func amongDatabases(dump string) string {
	return "--\n-- PostgreSQL database cluster dump\n--\n\\connect template1\n--\n-- PostgreSQL database dump\n--\n" +
		"--\n-- Name: stray; Type: TABLE; Schema: public; Owner: -\n--\nCREATE TABLE public.stray ();\n--\n-- PostgreSQL database dump complete\n--\n" +
		dump + "--\n-- PostgreSQL database cluster dump complete\n--\n"
}

const countRows = `SELECT format('SELECT count(*) FROM ONLY %s', oid::regclass) FROM pg_class
	WHERE relkind = 'r' AND oid >= 16384 ORDER BY relname \gexec`

// An archive and plain SQL of one database give the same result, or a refusal
// that leaves the target unchanged. Rows that are left out leave no trace.
func TestGeneratedSchemas(t *testing.T) {
	t.Parallel()
	const jobsPerSchema = 3
	schemas, role := repeats(t, "PGRUSH_SCHEMAS", 3, 20), plainRole(t)
	var tried, compared atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d of %d jobs ran in both forms", compared.Load(), tried.Load())
		if tried.Load() >= 10 && compared.Load() < tried.Load()/2 {
			t.Error("so many jobs are refused that the test shows little")
		}
	})
	for seed := range uint64(schemas) {
		parallel(t, fmt.Sprint("seed", seed), func(t *testing.T) {
			s := generateSchema(rand.New(rand.NewPCG(seed, 0)), role)
			source := sourceOf(t, s.script.String())
			for number := range uint64(jobsPerSchema) {
				t.Run(fmt.Sprint("job", number), func(t *testing.T) {
					s.rng = rand.New(rand.NewPCG(seed, number+1))
					tried.Add(1)
					if compareForms(t, s, source) {
						compared.Add(1)
					}
				})
			}
		})
	}
}

// compareForms tries one job on an archive and on plain SQL, and reports whether both ran.
func compareForms(t *testing.T, s *genSchema, source database) bool {
	t.Helper()
	j, flags := generateJob(t, s), generateDumpFlags(t, s)
	plainFlags := append([]string{"-Fp"}, flags...)
	inCluster, throughPsql := !j.options.Statements.Clean && s.rng.IntN(4) == 0, j.options.Load.Where == "" && !j.options.Load.OnConflictDoNothing && s.rng.IntN(4) == 0
	// An older psql reads the rows of a failed COPY as SQL, and loses the next statement.
	throughPsql = throughPsql && majorVersion(t, source.server) >= 18
	switch {
	case j.options.Statements.Clean:
		plainFlags = append(plainFlags, "--clean", "--if-exists")
	case inCluster:
		plainFlags = append(plainFlags, "--create")
	}
	edit, text := generateEdit(s, j, readFile(t, source.dump(t, plainFlags...)))
	arrival := pick(s.rng, "file", "file", "gzip", "pipe")
	t.Logf("dumped with %q, as a %s, through psql: %t, edit: %s\n%#v\n%#v\n%#v", plainFlags, arrival, throughPsql, edit, j.options.Select, j.options.Rename, j.options.Load)

	want := restoreGenerated(t, source, j, restore.Source{Path: source.dump(t, flags...)}, false)
	if inCluster {
		j.options.Select.FromDatabase, text = source.name, amongDatabases(text)
	}
	if edit == "CRLF" {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	got := restoreGenerated(t, source, j, arriving(t, arrival, saveScript(t, text)), throughPsql)
	if want == "" || got == "" {
		return false
	}
	outcome{snapshot: want}.mustEqual(t, outcome{snapshot: got})
	return true
}
