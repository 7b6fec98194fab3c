package preflight

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// A condition may fail on the values of some row, as in a division by zero. Where that would
// leave a table empty that had rows, it is first run on all of the dump's, inside the rehearsal.

// RowTrial runs the conditions of some items on their rows, on the session that is being checked.
// Before each item it calls prepare, which returns a table with the columns of the rows.
// It stops at the first item that the server refuses.
type RowTrial func(items []*selection.Item, prepare func(*selection.Item) (sqltext.Name, error)) (*selection.Item, *diag.Failure, error)

var standIn = sqltext.Name{Schema: "pg_temp", Name: "pgrush_stand_in"}

// tryValues follows a rehearsal in which the condition could be planned for all tables.
func (r *rehearsal) tryValues() {
	c := r.checker
	if c.in.TryRows == nil || c.in.Load.NoPrecheck || c.in.NewDatabase && !c.replacesDatabase || !c.dropsTables(r) {
		return
	}
	var items []*selection.Item
	columns := map[*selection.Item]string{}
	for _, it := range c.in.Items {
		if l, isLoad := c.loadOf(it); isLoad {
			if list, known := r.standInColumns(l); known {
				items, columns[it] = append(items, it), list
			}
		}
	}
	var failed *selection.Item
	var failure *diag.Failure
	var err error
	c.prober.RehearseWith(r.statements(r.changes()), func(afresh func(sql string) error) {
		failed, failure, err = c.in.TryRows(items, func(it *selection.Item) (sqltext.Name, error) {
			return standIn, afresh("CREATE TEMPORARY TABLE " + standIn.Name + " (" + columns[it] + ")")
		})
	})
	switch {
	case err != nil:
		c.refuse(CannotPickRows, "", "the condition of --where cannot be tried on the dump's rows before tables are dropped: "+serverMessage(err),
			"restore into a new database, or pass --no-precheck")
	case failure == nil:
	case slices.Contains(undefinedName, failure.SQLState): // the plan was made, so it is for want of the rehearsal's search path
	default:
		l, _ := c.loadOf(failed)
		message, _ := c.in.Generator.Encoding().FromUTF8(failure.Message)
		c.refuse(CannotPickRows, dotted(l.table), `the condition of --where fails on the dump's rows of table "`+dotted(l.table)+`": `+message,
			"correct it, or pass --no-precheck if it fails only because the tables that it reads are not loaded yet")
	}
}

// standInColumns defines the columns of a load. Those that the condition does not name are text, which takes any value.
func (r *rehearsal) standInColumns(l load) (list string, known bool) {
	columns, known := r.dumpedColumns(l)
	for _, name := range l.columns {
		if !slices.ContainsFunc(columns, func(column catalog.Column) bool { return column.Name == name }) {
			columns, known = append(columns, catalog.Column{Name: name}), known && !r.mentioned[name]
		}
	}
	definitions := make([]string, len(columns))
	for i, column := range columns {
		if !r.mentioned[column.Name] {
			column.Type = "pg_catalog.text"
		}
		definitions[i] = r.checker.ident(column.Name) + " " + column.Type
	}
	return strings.Join(definitions, ", "), known
}
