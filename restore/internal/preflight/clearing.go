package preflight

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// clearing holds what some SQL that is yet to run may empty, drop or move out of the way.
// Each has the place of the first statement that does. A table's schema is "" if the SQL gives none.
type clearing struct {
	dialect sqltext.Dialect
	tables  map[sqltext.Name]int
	schemas map[string]int
	// anything is the place of the first statement whose reach cannot be told.
	anything int
}

// aheadOfAll is the place of the user's own files. An item's place is its index.
const aheadOfAll = -1

// readClearing reads the user's own files, and the statements of a script that no header accounts for.
func (c *checker) readClearing() *clearing {
	cl := &clearing{dialect: c.in.Generator.Dialect(), tables: map[sqltext.Name]int{}, schemas: map[string]int{}, anything: len(c.in.Items)}
	for _, sql := range c.in.BeforeData {
		cl.read(sql, aheadOfAll)
	}
	// No check follows that file, so only what it plainly does counts.
	cl.anything = len(c.in.Items)
	for _, sql := range c.in.Before {
		cl.read(sql, aheadOfAll)
	}
	for place, it := range c.in.Items {
		if isOwnSQL(it) {
			cl.read(it.Defn, place)
		}
		if isOwnSQL(it) && it.HasStream() && it.Text.Verbatim() {
			cl.anything = min(cl.anything, place)
		}
	}
	return cl
}

// isOwnSQL reports whether an item is a statement of a script that no header accounts for, such as a drop.
func isOwnSQL(it *selection.Item) bool { return it.Text != nil && it.Kind == kind.Unknown }

func (cl *clearing) read(sql string, place int) {
	sum, tables := stmt.Summarize(cl.dialect, sql, ""), stmt.ParseEmptying(cl.dialect, sql)
	switch drop, _ := stmt.ParseDrop(cl.dialect, sql); {
	case sum.Verb == "drop" && drop.Type == "TABLE":
		tables = drop.Names
	case sum.Verb == "drop" && drop.Type == "SCHEMA" && drop.Cascade:
		for _, schema := range drop.Names {
			noteFirst(cl.schemas, schema.Name, place)
		}
	case sum.Kind == kind.Table && (sum.Action == stmt.Rename || sum.Action == stmt.SetSchema):
		tables = append(tables, sum.Name)
	case sum.Kind == kind.Schema && sum.Action == stmt.Rename:
		noteFirst(cl.schemas, sum.Name.Name, place)
	case sum.Verb == "do", sum.Verb == "with":
		cl.readCode(sql, place)
	case drop.Type == "OWNED BY", sum.Verb == "call",
		!sum.Call.BuiltIn && !slices.Contains([]string{"", "setval", "set_config", "lo_unlink"}, sum.Call.Function):
		cl.anything = min(cl.anything, place)
	}
	for _, table := range tables {
		noteFirst(cl.tables, table, place)
	}
}

// readCode takes code that removes anything to remove all the tables that it names.
func (cl *clearing) readCode(sql string, place int) {
	cl.anything = min(cl.anything, place)
	words := slices.Collect(stmt.Words(cl.dialect, sql))
	if !slices.ContainsFunc(words, func(word string) bool { return slices.Contains([]string{"drop", "truncate", "delete", "rename"}, word) }) {
		return
	}
	for _, word := range words {
		noteFirst(cl.tables, sqltext.Name{Name: word}, place)
	}
}

func noteFirst[K comparable](places map[K]int, key K, place int) {
	if _, known := places[key]; !known {
		places[key] = place
	}
}

// names reports whether a statement ahead of a place is plainly about a table.
func (cl *clearing) names(table sqltext.Name, place int) bool {
	before := func(first int, found bool) bool { return found && first < place }
	qualified, isQualified := cl.tables[table]
	bare, isBare := cl.tables[sqltext.Name{Name: table.Name}]
	schema, inSchema := cl.schemas[table.Schema]
	return before(qualified, isQualified) || before(bare, isBare) || before(schema, inSchema)
}
