package mask

import (
	"math"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// plan leaves a rewriter on an entry that has rows to mask.
func (db *Database) plan(o *objects.Object) error {
	if _, planned := db.planned[o.ID.Name]; o.Item.Kind == kind.StatisticsData && o.Item.Wanted() && !planned {
		db.planned[o.ID.Name] = false // they quote its rows, and those of a masked table are left out
		clear(db.remembered().rules)
	}
	if o.Item.Kind != kind.TableData || !o.Item.HasStream() {
		return nil
	}
	table, masks := o.ID.Name, db.masksOf(o.ID.Name)
	for _, leaf := range db.ix.Leaves(table) {
		if i := slices.IndexFunc(db.masksOf(leaf), func(m Mask) bool { return !slices.Contains(masks, m) }); i >= 0 {
			return diag.Refusef("the dump has rows for table %s and does not say in which partition, so mask %q cannot pick them; mask the whole table",
				db.ix.Quote(table), db.masksOf(leaf)[i])
		}
		db.planned[leaf] = len(masks) > 0
	}
	clear(db.remembered().rules)
	if err := db.checkTargetsKeys(table); err != nil || len(masks) == 0 {
		return err
	}
	statement, isCopy := stmt.ParseCopy(db.dialectOf(o.Item), o.Item.CopyStmt, "")
	switch {
	case !isCopy:
		return diag.Refusef("the rows of table %s are INSERT statements, which cannot be masked; dump again without --inserts, or leave them out with --exclude-table-data", db.ix.Quote(table))
	case statement.Options || len(statement.Columns) == 0:
		return diag.Refusef("the COPY for table %s has options or no list of columns, so its rows cannot be masked; write it as pg_dump does, or leave the rows out with --exclude-table-data", db.ix.Quote(table))
	}
	r := &rewriter{table: db.ix.Quote(table), encoding: db.dialectOf(o.Item).Encoding, fields: make([]field, statement.Fields()), key: db.set.key, widths: db.widths.settle()}
	for _, m := range masks {
		if err := db.planField(r, o, m); err != nil {
			return err
		}
	}
	o.Item.Mask = r
	return nil
}

func (db *Database) planField(r *rewriter, o *objects.Object, m Mask) error {
	columns, err := db.columnsFor(o, m)
	if err != nil || len(columns) == 0 { // learn has seen that the rows have no such column either
		return err
	}
	table, names := o.ID.Name, db.copiedColumns(o)
	constant, spelled := r.encoding.FromUTF8(string(copytext.AppendField(nil, []byte(m.rule.text))))
	switch {
	case !slices.Contains(names, m.column):
		return db.misfit(table, m, "the COPY does not list it, so its values may be under another name", "name the column as the COPY does, there and in the table")
	case !spelled:
		return db.misfit(table, m, "the dump's encoding, "+r.encoding.Name()+", cannot spell the text", "use ASCII")
	case m.rule.action == toNull:
		constant = copytext.Null
	}
	f := field{rule: m.rule, constant: constant, limit: math.MaxInt}
	for _, c := range columns {
		f.limit, f.isPadded = min(f.limit, c.limit()), f.isPadded || c.dataType.Name == padded
	}
	r.fields[len(r.fields)-len(names)+slices.Index(names, m.column)] = f // an OID may come before the columns
	return db.checkPartitionKey(o, m)
}

// copiedColumns returns those that an entry's COPY lists, in UTF-8.
func (db *Database) copiedColumns(o *objects.Object) []string {
	statement, _ := stmt.ParseCopy(db.dialectOf(o.Item), o.Item.CopyStmt, "")
	for i, name := range statement.Columns {
		statement.Columns[i] = db.dialectOf(o.Item).Encoding.ToUTF8(name)
	}
	return statement.Columns
}

func (db *Database) dialectOf(it *selection.Item) sqltext.Dialect {
	if it.Text != nil && it.HadDumper {
		return it.Text.Data.Dialect
	}
	return db.ix.Dialect
}
