package restore

import (
	"cmp"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/pgrush/pgrush/restore/internal/run/compare"
	"github.com/pgrush/pgrush/restore/internal/server/connect"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Comparison is what Compare has found.
type Comparison struct {
	// Result is equal, different, or incomplete: nothing differs, but something could not be compared.
	Result string `json:"result"`
	// Tables holds those that both sides have, equal or not. Partitions count as their parent.
	Tables []TableComparison `json:"tables"`
	// LargeObjects counts them as the rows of a table. It is nil if there are none to compare.
	LargeObjects *TableComparison `json:"large_objects,omitempty"`
	// Objects holds whatever else differs, or could not be compared.
	Objects []ObjectDifference `json:"objects"`
	// Ignored says, in words, what the result does not cover.
	Ignored []string `json:"ignored"`
	// Commands are those that put the missing rows and tables back, for a shell. They hold no password.
	Commands []string `json:"commands,omitempty"`
	// Cautions says, in words, what else those would do, and why a table has none.
	Cautions []string `json:"cautions,omitempty"`
}

// TableComparison is the outcome for the rows of one table.
type TableComparison struct {
	Schema string `json:"schema"`
	Name   string `json:"name"`
	// Result is equal, different or not-compared.
	Result string `json:"result"`
	// Detail says why the rows were not compared. For large objects it names some that differ.
	Detail string `json:"detail,omitempty"`
	// Key holds the columns by which rows were matched. Without one, a changed row is both missing and added.
	Key          []string `json:"key,omitempty"`
	DumpRows     int64    `json:"dump_rows"`
	DatabaseRows int64    `json:"database_rows"`
	// Missing counts the rows that the database lacks, and Added those that the dump lacks.
	Missing int64 `json:"missing"`
	Added   int64 `json:"added"`
	Changed int64 `json:"changed"`
}

// ObjectDifference is about a table, a column, an index, a constraint, a sequence, or a script's own SQL.
type ObjectDifference struct {
	Type   string `json:"type"`
	Schema string `json:"schema,omitempty"`
	// Table is the one that the object is a part of, if any.
	Table string `json:"table,omitempty"`
	Name  string `json:"name"`
	// Result is missing (from the database), added, changed, behind or not-compared.
	Result string `json:"result"`
	Detail string `json:"detail,omitempty"`
}

const incomplete = "incomplete"

// reportComparison makes a Failure too of all that was not compared.
func (j *job) reportComparison(result *compare.Result) {
	report := j.report
	c := &Comparison{Result: string(compare.Equal), Tables: []TableComparison{}, Objects: []ObjectDifference{}, Ignored: result.Ignored}
	judge := func(verdict compare.Verdict, entry EntryRef, reason string) {
		if verdict == compare.NotCompared {
			report.Errors = append(report.Errors, Failure{Entry: entry, Message: "not compared: " + reason})
		} else if verdict != compare.Equal {
			c.Result = string(compare.Different)
		}
	}
	add := func(what kind.Kind, rows compare.Rows) TableComparison {
		judge(rows.Verdict, EntryRef{Type: what.String(), Schema: rows.Name.Schema, Name: rows.Name.Name}, rows.Detail)
		return TableComparison{rows.Name.Schema, rows.Name.Name, string(rows.Verdict), rows.Detail, rows.Key, rows.InDump, rows.InDatabase, rows.Missing, rows.Added, rows.Changed}
	}
	for _, rows := range result.Tables {
		c.Tables, report.Rows = append(c.Tables, add(kind.TableData, rows)), report.Rows+rows.InDump
	}
	if result.LargeObjects != nil {
		c.LargeObjects = new(add(kind.Blobs, *result.LargeObjects))
	}
	for _, o := range result.Objects {
		judge(o.Verdict, EntryRef{Type: strings.ToUpper(o.Type), Schema: o.Table.Schema, Name: strings.TrimSpace(o.Table.Name + " " + o.Name)}, o.Detail)
		c.Objects = append(c.Objects, ObjectDifference{o.Type, o.Table.Schema, o.Table.Name, o.Name, string(o.Verdict), o.Detail})
	}
	if c.Result == string(compare.Equal) && len(report.Errors) > 0 {
		c.Result = incomplete
	}
	report.Comparison, report.Jobs = c, result.Jobs
}

// pipedDump stands in a command for input that has no name to be opened by again.
const pipedDump = "DUMP"

// reportWayBack follows reportComparison.
func (j *job) reportWayBack(result *compare.Result, a *input.Archive, isPiped bool) {
	c, path := j.report.Comparison, publicName(j.path)
	c.Cautions = result.Cautions
	switch {
	case len(result.RowsBack)+len(result.TablesBack) == 0:
		return
	case a.Script() != nil && !a.Script().Info().Dumped:
		c.Cautions = []string{"No option selects from a script without pg_dump's comments. Restore it into another database, and take what is missing from there."}
		return
	case isPiped:
		path, c.Cautions = pipedDump, append(c.Cautions, pipedDump+" stands for the dump. Name its file, or pipe it in again.")
	}
	for _, tables := range result.RowsBack {
		c.Commands = append(c.Commands, j.commandFor(result, path, tables, "-a", "--on-conflict-do-nothing"))
	}
	for _, tables := range result.TablesBack {
		c.Commands = append(c.Commands, j.commandFor(result, path, tables, "--with-dependents"))
	}
}

// commandFor returns the command that restores some tables from this dump into this database.
func (j *job) commandFor(result *compare.Result, path string, tables []sqltext.Name, options ...string) string {
	words, given := append([]string{"pgrush"}, options...), map[[2]string]bool{}
	add := func(flag, value string) {
		if value != "" && !given[[2]string{flag, value}] {
			words, given[[2]string{flag, value}] = append(words, flag, value), true
		}
	}
	for _, table := range tables {
		add("-n", table.Schema)
		add("-t", table.Name)
	}
	add("--from-database", cmp.Or(j.Select.FromDatabase, result.Database))
	add("--member", j.Source.Member)
	add("--encoding", j.Source.Encoding)
	for _, file := range j.Identities {
		add("--identity", file)
	}
	add("--role", j.Statements.Role)
	add("-h", j.Target.Host)
	add("-p", j.Target.Port)
	add("-U", j.Target.User)
	words = append(words, "-d", connect.WithoutPasswords(j.Target.Database))
	if strings.HasPrefix(path, "-") {
		words = append(words, "--")
	}
	return shellquote.Join(append(words, path)...)
}

func (r *Report) hasDifference() bool {
	return r.Comparison != nil && r.Comparison.Result == string(compare.Different)
}
