package rewrite

import (
	"slices"
	"strconv"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/subset"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Target is what a database says of its tables, in UTF-8. A data-only dump does not say which is whose child.
type Target struct {
	Tables []sqltext.Name
	Ties   []stmt.Tie
}

// kinship is what is known of the tables that a dump fills and does not create.
type kinship struct {
	asked        bool
	inTarget     objects.Set
	hasExtension bool
	// strangers holds the data of the tables that the target does not describe either.
	strangers []*objects.Object
}

// FollowsFamilies reports whether an option stands for the children of a table too.
func (o *Options) FollowsFamilies() bool {
	return o.hidesValues() || o.PicksDependents() || o.picksChildren()
}

// picksChildren reports whether -t alone has to bring a table's children, for the sake of their rows.
func (o *Options) picksChildren() bool {
	return len(o.Select.Tables) > 0 && (o.Rows != selection.RowFilter{} || o.Compares) && !o.PicksDependents()
}

// learnFamilies asks the target about the tables that the dump does not create.
func (db *Database) learnFamilies(batch []*objects.Object) error {
	k := &db.kinship
	for _, o := range batch {
		k.hasExtension = k.hasExtension || o.Item.Kind == kind.Extension
		// A dump that has an extension may fill that one's tables.
		if o.Item.Kind != kind.TableData || db.ix.Defines(o.ID.Name) || k.hasExtension || !db.opts.FollowsFamilies() {
			continue
		}
		if err := db.askTarget(); err != nil {
			return err
		}
		if !k.inTarget[o.ID.Name] && !k.inTarget[o.Other] {
			k.strangers = append(k.strangers, o)
		}
	}
	// A dump of some tables may lack those in between.
	lacksParent := func(o *objects.Object) bool {
		return o.Item.Kind == kind.Table && slices.ContainsFunc(db.ix.Parents(o.ID.Name), func(parent sqltext.Name) bool { return !db.ix.Defines(parent) })
	}
	if db.opts.FollowsFamilies() && !k.hasExtension && !db.opts.Select.Create && db.name == "" && slices.ContainsFunc(batch, lacksParent) {
		if err := db.askTarget(); err != nil {
			return err
		}
	}
	db.ix.PlaceData(batch)
	return nil
}

func (db *Database) askTarget() error {
	k := &db.kinship
	if k.asked || db.opts.AskTarget == nil {
		return nil
	}
	target, err := db.opts.AskTarget(db.name)
	if err != nil {
		return err
	}
	k.asked, k.inTarget = true, objects.Set{}
	// A name that the dump's encoding cannot spell is in none of its entries.
	spell := func(name sqltext.Name) sqltext.Name {
		schema, schemaOK := db.gen.Encoding().FromUTF8(name.Schema)
		table, tableOK := db.gen.Encoding().FromUTF8(name.Name)
		if !schemaOK || !tableOK {
			return name
		}
		return sqltext.Name{Schema: schema, Name: table}
	}
	for _, name := range target.Tables {
		k.inTarget[spell(name)] = true
	}
	for _, tie := range target.Ties {
		if tie.Parent, tie.Child = spell(tie.Parent), spell(tie.Child); !db.ix.Defines(tie.Child) {
			db.ix.AddTie(tie)
		}
	}
	return nil
}

// checkHypertables refuses to pass over rows that TimescaleDB has compressed.
func (db *Database) checkHypertables(batch []*objects.Object) error {
	if db.opts.OnlyReads || db.opts.Select.NoData || !db.opts.FollowsFamilies() {
		return nil
	}
	if hypertable, stray, found := subset.StrayCompressedRows(db.ix, batch, db.losesRows); found {
		return diag.Refusef("table %s may hold compressed rows of the excluded hypertable %s; exclude it and the others like it too",
			db.ix.Quote(stray), db.ix.Quote(hypertable))
	}
	if hypertable, stray, found := subset.StrayCompressedRows(db.ix, batch, func(name sqltext.Name) bool { return db.picked[name] || db.losesRows(name) }); found {
		return diag.Refusef("table %s may hold compressed rows of hypertable %s, which only a whole restore can read; "+
			"restore all into another database, or go without those rows by --exclude-table", db.ix.Quote(stray), db.ix.Quote(hypertable))
	}
	return nil
}

// checkStrangers follows the last entry. It refuses where an option may have missed a child that nothing describes.
func (db *Database) checkStrangers() error {
	if db.opts.OnlyReads || db.opts.Select.NoData {
		return nil
	}
	const cure = "restore with -d into a database that has the tables, or pick the entries with -l and -L"
	check := func(named func(sqltext.Name) bool, unmatched []string) error {
		var parents, others []*objects.Object
		for _, o := range db.kinship.strangers {
			if named(o.ID.Name) {
				parents = append(parents, o)
			} else {
				others = append(others, o)
			}
		}
		if len(others) > 0 && len(unmatched) > 0 {
			return diag.Refusef("%s may be a partitioned table, and a dump without the schema does not say which tables are its partitions; %s",
				strconv.Quote(unmatched[0]), cure)
		}
		others = slices.DeleteFunc(others, func(o *objects.Object) bool { return db.ix.IsPartitioned(o.Other) }) // a partition inherits from nothing
		if parent, child := subset.MayBeChildOf(db.ix, parents, others); child != nil {
			return diag.Refusef("a dump without the schema does not say whether table %s inherits from %s; %s",
				db.ix.Quote(child.ID.Name), db.ix.Quote(parent.ID.Name), cure)
		}
		return nil
	}
	var unmatched []string
	for _, p := range slices.Concat(db.opts.Exclude.Tables, db.opts.Exclude.Data) {
		if !p.Matched {
			unmatched = append(unmatched, p.Text)
		}
	}
	if err := check(db.exclusion.LosesRows, unmatched); err != nil || db.picked == nil {
		return err
	}
	found := db.pickedNames()
	unmatched = slices.DeleteFunc(slices.Clone(db.opts.Select.Tables), func(name string) bool { return found[name] })
	return check(func(name sqltext.Name) bool { return db.picked[name] || db.exclusion.LosesRows(name) }, unmatched)
}

func (db *Database) pickedNames() map[string]bool {
	names := map[string]bool{}
	for name := range db.picked {
		names[name.Name] = true
	}
	return names
}

// WithoutParents follows the last entry. It removes from some names that matched no entry those that have matched a table's parent.
func (r *Refiner) WithoutParents(unmatched []selection.Name) []selection.Name {
	for _, db := range r.databases {
		found := db.pickedNames()
		unmatched = slices.DeleteFunc(unmatched, func(name selection.Name) bool {
			return name.Kind == selection.TableName && found[name.Text] && !db.opts.Select.NoData
		})
	}
	return unmatched
}
