package subset

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// MayBeChildOf looks among some data entries, whose tables nothing describes, for one that may be the child of a named table.
// A child has all of its parent's columns, and COPY lists them.
func MayBeChildOf(ix *objects.Index, named, others []*objects.Object) (parent, child *objects.Object) {
	columnsOf := func(o *objects.Object) []string {
		statement, _ := stmt.ParseCopy(ix.Dialect, o.Item.CopyStmt, "")
		return statement.Columns
	}
	holders := map[string][]*objects.Object{}
	for _, o := range others {
		columns := columnsOf(o)
		if len(columns) == 0 && len(named) > 0 {
			return named[0], o
		}
		for _, column := range columns {
			holders[column] = append(holders[column], o)
		}
	}
	for _, parent := range named {
		columns, candidates := columnsOf(parent), others
		for _, column := range columns {
			if len(holders[column]) < len(candidates) {
				candidates = holders[column]
			}
		}
		for _, child := range candidates {
			own := columnsOf(child)
			if !slices.ContainsFunc(columns, func(column string) bool { return !slices.Contains(own, column) }) {
				return parent, child
			}
		}
	}
	return nil, nil
}
