package rewrite

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Rows are put back under --where, under --on-conflict-do-nothing, and when tables come with their
// dependents but are not created. The target is then taken to be live, and whatever it has stays.

// noteDataOnly finds the last of those cases. Dependents are picked from all entries at once.
func (db *Database) noteDataOnly(items []*selection.Item) {
	if db.opts.PicksDependents() && !slices.ContainsFunc(items, func(it *selection.Item) bool { return it.Kind == kind.Table && it.Schema }) {
		db.rows.OnlyMissing = true
	}
}

// checkScriptable refuses a script that would add all rows, where only the missing ones are promised.
func (db *Database) checkScriptable(entries []*objects.Object) error {
	if !db.opts.Scripts || !slices.ContainsFunc(entries, func(o *objects.Object) bool { return o.Item.Rows.OnlyMissing && o.Item.HasStream() }) {
		return nil
	}
	return diag.Refusef("--with-dependents adds to existing tables only the rows that they lack, which takes a server; restore with -d, " +
		"or for a script with all rows, list the entries with -l under these options and give that list to -L in their place")
}

// filterRows tells an entry which rows are wanted.
func (db *Database) filterRows(it *selection.Item) error {
	// Only a sequence that the restore may have made can be new.
	if it.Kind == kind.Sequence && !db.opts.Select.NoSchema {
		db.sequences.Add(db.ix.Dialect, it)
	}
	switch {
	case !db.rows.OnlyMissing:
	case it.Kind == kind.TableData:
		it.Rows = db.rows
	case it.Kind == kind.Blob, it.Kind == kind.BlobMetadata, it.Kind == kind.Blobs:
		it.Rows.OnlyMissing = true
	case it.Kind == kind.Unknown && it.Text != nil && it.HasStream():
		return psql.Refusef(it.Text.Line, "this SQL is under none of pg_dump's headers, so --where and --on-conflict-do-nothing cannot work; "+
			"leave it out by selecting tables with -t")
	case it.Kind == kind.SequenceSet, it.Kind == kind.Unknown && !it.HadDumper:
		db.sequences.OnlyForward(db.ix.Dialect, it)
	}
	return nil
}

// aliasRows lets a condition call the rows of a partition, or of a table that inherits, by the name of a parent.
func (db *Database) aliasRows(batch []*objects.Object) {
	qualifiers := stmt.Qualifiers(db.ix.Dialect, db.rows.Where)
	for _, o := range batch {
		if len(qualifiers) == 0 || o.Item.Kind != kind.TableData {
			continue
		}
		seen := objects.Set{}
		for line := []sqltext.Name{o.ID.Name}; len(line) > 0 && o.Item.Rows.Alias == ""; line = line[1:] {
			if table := line[0]; qualifiers[table.Name] {
				o.Item.Rows.Alias = table.Name
			} else if !seen[table] {
				seen[table], line = true, append(line, db.ix.Parents(table)...)
			}
		}
	}
}

// spareSequences is for a table that was to be created, and that the target turns out to have.
func (db *Database) spareSequences(entries []*objects.Object) {
	if db.rows.OnlyMissing {
		return // filterRows has seen to all
	}
	for _, o := range entries {
		if o.Item.Kind == kind.SequenceSet {
			db.sequences.OnlyForward(db.ix.Dialect, o.Item)
		}
	}
}
