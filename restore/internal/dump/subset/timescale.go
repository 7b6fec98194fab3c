package subset

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

const (
	chunkSchema = "_timescaledb_internal"
	// batchColumn is in every table that holds compressed rows, beside the columns of its hypertable.
	batchColumn = "_ts_meta_count"
)

// StrayCompressedRows finds a table in which TimescaleDB may keep rows of a hypertable that is
// covered, and which is not covered itself. Unlike a chunk, it does not inherit from the hypertable.
func StrayCompressedRows(ix *objects.Index, batch []*objects.Object, covered func(sqltext.Name) bool) (hypertable, stray sqltext.Name, found bool) {
	hypertables := map[sqltext.Name][]stmt.TableColumn{}
	var order, others []sqltext.Name
	for _, o := range batch {
		if !isTable(o) || o.ID.Name.Schema != chunkSchema {
			continue
		}
		if !covered(o.ID.Name) && !ix.HasChildren(o.ID.Name) {
			others = append(others, o.ID.Name)
		}
		for _, parent := range ix.Parents(o.ID.Name) {
			if _, known := hypertables[parent]; !known && covered(parent) {
				hypertables[parent], order = ix.Columns(parent), append(order, parent)
			}
		}
	}
	for _, other := range others {
		has := map[string]bool{}
		for _, column := range ix.Columns(other) {
			has[column.Name] = true
		}
		for _, name := range order {
			if has[batchColumn] && !slices.ContainsFunc(hypertables[name], func(c stmt.TableColumn) bool { return !has[c.Name] }) {
				return name, other, true
			}
		}
	}
	return hypertable, stray, false
}
