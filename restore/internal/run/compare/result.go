package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Verdict is what a comparison has found of one thing.
type Verdict string

// The verdicts. Missing means that the database lacks something, and Added that the dump does.
const (
	Equal       Verdict = "equal"
	Different   Verdict = "different"
	NotCompared Verdict = "not-compared"
	Missing     Verdict = "missing"
	Added       Verdict = "added"
	Changed     Verdict = "changed"
	Behind      Verdict = "behind"
)

// Result is all that was found. Its text is in UTF-8.
type Result struct {
	Jobs int
	// Database is the one that a script connects to, if any.
	Database string
	Tables   []Rows
	// LargeObjects is nil if neither side has any, or if the options leave them out.
	LargeObjects *Rows
	Objects      []Object
	// Ignored lists what no comparison looks at, or this one could not and need not.
	Ignored []string
	// RowsBack holds the tables to which a restore can add the missing rows, and TablesBack those that it can create.
	// The schemas and the names of a group select no other table.
	RowsBack, TablesBack [][]sqltext.Name
	// Cautions says what else such a restore would do, and why a table is in no group.
	Cautions []string
}

// Rows is the outcome for one table.
type Rows struct {
	Name    sqltext.Name
	Verdict Verdict
	// Detail says why the rows were not compared. For large objects it names some that differ.
	Detail string
	// Key is empty if whole rows were matched.
	Key                     []string
	InDump, InDatabase      int64
	Missing, Added, Changed int64
}

// Object is anything but rows that differs, or that could not be compared.
type Object struct {
	Type string
	// Table has only a schema for an object that is not part of a table.
	Table   sqltext.Name
	Name    string
	Verdict Verdict
	Detail  string
}

var alwaysIgnored = []string{
	"views", "materialized views and their indexes", "functions", "types", "domains and their constraints", "triggers", "defaults", "generated columns' values", "owners", "privileges", "policies", "comments",
	"what an index or a constraint of the same name does",
}

func (c *comparison) report(o Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o.Table, o.Name, o.Detail = c.nameInUTF8(o.Table), c.toUTF8(o.Name), c.toUTF8(o.Detail)
	c.result.Objects = append(c.result.Objects, o)
}

// reportRelation is for a table or a sequence as a whole.
func (c *comparison) reportRelation(what string, name sqltext.Name, verdict Verdict, detail string) {
	c.report(Object{Type: what, Table: sqltext.Name{Schema: name.Schema}, Name: name.Name, Verdict: verdict, Detail: detail})
}

func (c *comparison) nameInUTF8(name sqltext.Name) sqltext.Name {
	return sqltext.Name{Schema: c.toUTF8(name.Schema), Name: c.toUTF8(name.Name)}
}

func compareNames(a, b sqltext.Name) int {
	return cmp.Or(strings.Compare(a.Schema, b.Schema), strings.Compare(a.Name, b.Name))
}

func (c *comparison) finish() *Result {
	r := &c.result
	r.Jobs, r.Ignored = len(c.snapshot.Conns), slices.Concat(alwaysIgnored, r.Ignored)
	for _, u := range c.units {
		rows := c.outcomeOf(u)
		switch {
		case !u.isLargeObjects:
			r.Tables = append(r.Tables, rows)
		case rows.Verdict != Equal || rows.InDump > 0:
			r.LargeObjects = &rows
		}
	}
	c.planWayBack()
	slices.SortFunc(r.Tables, func(a, b Rows) int { return compareNames(a.Name, b.Name) })
	slices.SortFunc(r.Objects, func(a, b Object) int {
		return cmp.Or(compareNames(a.Table, b.Table), strings.Compare(a.Type, b.Type), strings.Compare(a.Name, b.Name), strings.Compare(a.Detail, b.Detail))
	})
	return r
}

func (c *comparison) outcomeOf(u *unit) Rows {
	rows := Rows{Name: c.nameInUTF8(u.name), Verdict: NotCompared, Detail: u.failure}
	if u.failure != "" {
		return rows
	}
	for _, place := range u.key {
		rows.Key = append(rows.Key, c.toUTF8(u.columns[place].name))
	}
	rows.InDump, rows.InDatabase, rows.Missing, rows.Added, rows.Changed = u.dump.rows, u.live.rows, u.found[Missing], u.found[Added], u.found[Changed]
	if rows.Verdict, rows.Detail = Equal, strings.Join(u.examples, ", "); len(u.found) > 0 {
		rows.Verdict = Different
	} else if u.unread != "" {
		rows.Verdict, rows.Detail = NotCompared, u.unread
	}
	return rows
}
