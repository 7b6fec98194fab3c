package rewrite

import (
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/mask"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/subset"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func (db *Database) startMasks() {
	opts := db.opts
	if opts.Masks == nil {
		return
	}
	// A database that the run creates has none of the tables that the target has now.
	cfg := mask.Config{FillsExisting: opts.IntoSchema == "" && !opts.Select.Create && db.name == ""}
	cfg.HasTable = func(table sqltext.Name) bool { return db.kinship.inTarget[table] }
	if opts.Ask != nil {
		cfg.Ask = func(sql string) ([][]string, error) { return opts.Ask(db.name, sql) }
	}
	db.masks = opts.Masks.Database(db.ix, cfg)
}

func (db *Database) hidesValuesOf(table sqltext.Name) bool {
	return db.losesRows(table) || db.masks != nil && db.masks.Covers(table)
}

// mask follows all that decides which entries are wanted, and precedes what renames them.
func (db *Database) mask(batch []*objects.Object) error {
	if db.masks == nil {
		return nil
	}
	if hypertable, stray, found := subset.StrayCompressedRows(db.ix, batch, db.hidesValuesOf); found && !db.opts.Select.NoData {
		return diag.Refusef("table %s may hold compressed rows of hypertable %s, which cannot be masked; decompress them and dump again, "+
			"or leave out that table and the others like it with --exclude-table-data", db.ix.Quote(stray), db.ix.Quote(hypertable))
	}
	return db.masks.Apply(batch)
}
