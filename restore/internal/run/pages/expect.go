package pages

import (
	"slices"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// expected is the indexes and foreign keys that a dump has for a table.
type expected struct {
	columns []string
	// indexes counts the jobs that are yet to start, and readers those of both kinds that are yet to end.
	indexes, readers atomic.Int32
	keys             keyFile
}

// Expect comes before the first job. It takes all entries of a dump whose rows no later statement changes.
func (w *Writer) Expect(d sqltext.Dialect, items []*selection.Item) {
	w.expected, w.named = map[sqltext.Name]*expected{}, map[namedColumn]bool{}
	read := func(table sqltext.Name, columns ...string) *expected {
		if w.expected[table] == nil {
			w.expected[table] = &expected{}
		}
		e := w.expected[table]
		e.columns = append(e.columns, columns...)
		e.readers.Add(1)
		return e
	}
	w.analyzes = !slices.ContainsFunc(items, func(it *selection.Item) bool { return it.Statistics })
	for _, it := range items {
		if !it.Wanted() || it.Kind != kind.Index && it.Kind != kind.Constraint && it.Kind != kind.FKConstraint {
			continue
		}
		shape := stmt.ParseShape(d, it.Defn, it.Namespace.String)
		for name := range stmt.Identifiers(d, it.Defn) {
			w.named[namedColumn{shape.Table, name}] = true
		}
		switch {
		case shape.Computed || stmt.SkipsValidation(d, it.Defn):
		case shape.Kind == stmt.ForeignKey:
			own, _ := stmt.ForeignKeyColumns(d, it.Defn)
			read(shape.Table, own...)
			read(shape.Other) // whose columns have a unique index
		default:
			var columns []string
			for _, key := range stmt.BTreeKeys(d, it.Defn) {
				columns = append(columns, key.Name)
			}
			read(shape.Table, columns...).indexes.Add(1)
		}
	}
}

// namedColumn is a name in the statement of one of a table's indexes or keys.
type namedColumn struct {
	table sqltext.Name
	name  string
}

func (w *Writer) mayBeKey(table sqltext.Name, column string) bool {
	return w.named == nil || w.named[namedColumn{table, column}] || w.named[namedColumn{name: column}] // a statement that was not understood
}

// startIndex reports whether it is the table's last. Like the other methods, it takes a nil receiver.
func (e *expected) startIndex() (isLast bool) { return e != nil && e.indexes.Add(-1) == 0 }

// endReading gives the disk its space back after the last job.
func (e *expected) endReading() {
	if e != nil && e.readers.Add(-1) == 0 {
		e.keys.close()
	}
}
