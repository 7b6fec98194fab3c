package mask

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// strays finds the unmasked rows that may be those of a masked table's child, where a part of the
// family is known to neither the dump nor the target. A child has all of its parent's columns.
type strays struct {
	// The names of the columns are in UTF-8.
	masked, unplaced []listing
	// checked counts those of each that have been tried against all of the other.
	checkedMasked, checkedUnplaced int
	// hasExtension says that the dump may fill tables which one creates.
	hasExtension bool
}

type listing struct {
	table   sqltext.Name
	columns []string
}

func (db *Database) noteStray(o *objects.Object) error {
	s, table := &db.strays, o.ID.Name
	s.hasExtension = s.hasExtension || o.Item.Kind == kind.Extension
	isUnknown := func(name sqltext.Name) bool {
		return !db.ix.Defines(name) && !db.target.HasTable(name) && (name != table || !s.hasExtension)
	}
	switch {
	case !isTableEntry(o):
	case len(db.set.byTable[db.toUTF8(table.Name)]) > 0 && db.Covers(table):
		columns := db.copiedColumns(o)
		for _, c := range db.ix.Columns(table) {
			if c.Generated == "" {
				columns = append(columns, db.toUTF8(c.Name))
			}
		}
		s.masked = append(s.masked, listing{table, columns})
	case o.Item.HasStream() && !db.Covers(table) && slices.ContainsFunc(db.ix.AddLineage(objects.Set{}, table), isUnknown):
		s.unplaced = append(s.unplaced, listing{table, db.copiedColumns(o)})
	}
	return nil
}

func (db *Database) checkStrays() error {
	s := &db.strays
	for i, parent := range s.masked {
		children := s.unplaced
		if i < s.checkedMasked {
			children = children[s.checkedUnplaced:]
		}
		for _, child := range children {
			// INSERTs need not list their columns.
			if len(child.columns) == 0 || !slices.ContainsFunc(parent.columns, func(name string) bool { return !slices.Contains(child.columns, name) }) {
				return diag.Refusef("the dump does not say whether table %s is a child of the masked table %s; give it masks of its own, or leave its rows out with --exclude-table-data",
					db.ix.Quote(child.table), db.ix.Quote(parent.table))
			}
		}
	}
	s.checkedMasked, s.checkedUnplaced = len(s.masked), len(s.unplaced)
	return nil
}
