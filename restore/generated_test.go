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
	switch s.rng.IntN(9) {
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
	switch s.rng.IntN(8) {
	case 0:
		line := pick(s.rng, "-- DROP TABLE a;", "SET work_mem = '5MB';", "SELECT 1;", "DO 'BEGIN END';")
		return fmt.Sprintf("%s at byte %d", line, len(before)), before + line + "\n" + after
	case 1:
		return fmt.Sprintf("%q removed", text[header[0]:header[1]]), before + text[header[1]:]
	case 2:
		return "CRLF", strings.ReplaceAll(text, "\n", "\r\n")
	case 3:
		// Only an exclusion promises to hold for statements that pg_dump did not write.
		if len(j.emptied) > 0 && len(j.options.Select.Tables) == 0 {
			g := j.emptied[len(j.emptied)-1]
			row := fmt.Sprintf("INSERT INTO %s (id, k, note) VALUES (9, %d, '%s');\n", g.sql(), g.number, g.lateMark())
			end := strings.LastIndex(text, "--\n-- PostgreSQL database dump complete")
			return row, text[:end] + row + text[end:]
		}
	}
	return "none", text
}

// restoreGenerated returns the target's snapshot, or nothing after a refusal that left the target as it was.
func restoreGenerated(t *testing.T, source database, j genJob, from restore.Source) (snapshot string) {
	t.Helper()
	var db database
	if j.start == "" {
		db = newDatabase(t, source.server)
	} else {
		db = newDatabase(t, source.server, "TEMPLATE", source.name)
		db.exec(t, j.start)
	}
	before, o := db.snapshot(t), j.options
	o.Source, o.Target.Database = from, db.url()
	report, messages, err := runPlain(t, o)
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
		if strings.Contains(rows+statistics, mark) && (j.start == "" || report.ErrorCount() == 0) {
			t.Errorf("the target holds %s; in its rows: %t", mark, strings.Contains(rows, mark))
		}
	}
	for _, mark := range j.present {
		if !strings.Contains(rows, mark) {
			t.Errorf("the target lacks %s", mark)
		}
	}
	if j.options.Load.OnConflictDoNothing {
		wantSameText(t, db.exec(t, countRows), source.exec(t, countRows))
	}
	return snapshot
}

const countRows = `SELECT format('SELECT count(*) FROM ONLY %s', oid::regclass) FROM pg_class
	WHERE relkind = 'r' AND oid >= 16384 ORDER BY relname \gexec`

// An archive and plain SQL of one database give the same result, or a refusal
// that leaves the target unchanged. Rows that are left out leave no trace.
func TestGeneratedSchemas(t *testing.T) {
	t.Parallel()
	const jobsPerSchema = 3
	schemas, role := repeats(t, "PGRUSH_SCHEMAS", 4, 40), plainRole(t)
	var tried, compared atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d of %d jobs were refused for neither form", compared.Load(), tried.Load())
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
	if j.options.Statements.Clean {
		plainFlags = append(plainFlags, "--clean", "--if-exists")
	}
	edit, text := generateEdit(s, j, readFile(t, source.dump(t, plainFlags...)))
	plain, arrival := restore.Source{Path: saveScript(t, text)}, pick(s.rng, "file", "file", "gzip", "pipe")
	switch arrival {
	case "gzip":
		plain.Path = gzipped(t, plain.Path)
	case "pipe":
		plain = restore.Source{Reader: pipeFrom(t, plain.Path)}
	}
	t.Logf("dumped with %q, as a %s, edit: %s\n%#v\n%#v\n%#v", flags, arrival, edit, j.options.Select, j.options.Rename, j.options.Load)

	want := restoreGenerated(t, source, j, restore.Source{Path: source.dump(t, flags...)})
	got := restoreGenerated(t, source, j, plain)
	if want == "" || got == "" {
		return false
	}
	outcome{snapshot: want}.mustEqual(t, outcome{snapshot: got})
	return true
}
