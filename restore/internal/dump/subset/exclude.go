package subset

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Patterns say what to leave out.
type Patterns struct{ Tables, Data, Extensions []*Pattern }

// Exclusion leaves out entries of one database.
type Exclusion struct {
	ix       *objects.Index
	patterns Patterns

	// SparesOthers keeps the views and foreign keys that refer to what is left out, since nothing will be restored.
	SparesOthers bool

	// Tables holds the relations that are left out.
	Tables objects.Set
	// emptied holds those whose data is.
	emptied                objects.Set
	namedTables, namedData *objects.Families
	gone                   map[*objects.Object]bool
	// reached holds both sets, and the partitioned tables whose rows may end up in them. So does byBareName.
	reached    objects.Set
	byBareName map[string][]sqltext.Name
	// fates holds for as long as the count of ties and excluded relations is learnt.
	fates  map[sqltext.Name]fate
	learnt int
}

// NewExclusion returns an Exclusion that has seen no entry.
func NewExclusion(ix *objects.Index, patterns Patterns) *Exclusion {
	x := &Exclusion{ix: ix, patterns: patterns, gone: map[*objects.Object]bool{}, reached: objects.Set{}, byBareName: map[string][]sqltext.Name{}}
	x.namedTables = objects.NewFamilies(ix, func(name sqltext.Name) bool { return x.matches(patterns.Tables, name) })
	x.namedData = objects.NewFamilies(ix, func(name sqltext.Name) bool { return x.matches(patterns.Data, name) })
	x.Tables, x.emptied = x.namedTables.Set, x.namedData.Set
	return x
}

// Match finds the relations that the patterns name among more entries, and their children. All of pre-data must come at once.
func (x *Exclusion) Match(batch []*objects.Object) {
	for _, name := range slices.Concat(x.namedTables.Extend(batch), x.namedData.Extend(batch)) {
		for held, seen := true, (objects.Set{}); held && !seen[name]; name, held = x.ix.PartitionOf(name) {
			seen[name] = true
			if !x.reached[name] {
				x.reached[name], x.byBareName[name.Name] = true, append(x.byBareName[name.Name], name)
			}
		}
	}
}

// LosesRows reports whether a relation's own rows are left out, with it or without.
func (x *Exclusion) LosesRows(name sqltext.Name) bool { return x.Tables[name] || x.emptied[name] }

// matches tries every pattern, so that each knows whether it was of use.
func (x *Exclusion) matches(patterns []*Pattern, name sqltext.Name) (found bool) {
	toUTF8 := x.ix.Dialect.Encoding.ToUTF8
	for _, p := range patterns {
		found = p.Match(toUTF8(name.Schema), toUTF8(name.Name)) || found
	}
	return found
}

// Apply follows Match. It returns the wanted entries that it left out although
// no pattern names them or their table: they could not have been restored.
func (x *Exclusion) Apply(batch []*objects.Object) (lost []*objects.Object) {
	lost = x.loseViews(batch)
	for _, o := range batch {
		switch {
		case o.Rider:
		case x.ix.Within(o, x.Tables), o.Item.Kind == kind.SequenceOwnedBy && x.Tables[o.Other]:
			x.gone[o] = true
		case o.Item.Kind == kind.Extension:
			x.gone[o] = x.matches(x.patterns.Extensions, o.ID.Name)
		case o.Item.Kind == kind.FKConstraint && !x.SparesOthers && x.dangles(o):
			x.gone[o] = true
			lost = append(lost, o)
		}
	}
	lost = slices.DeleteFunc(lost, func(o *objects.Object) bool { return !o.Item.Wanted() })
	for _, o := range batch {
		if x.gone[o] || o.Rider && (x.gone[x.ix.Subject(o)] || x.ix.Within(o, x.Tables) || x.isEmptied(o)) {
			x.leaveOut(o, lost)
		}
	}
	return lost
}

// CheckDrops follows Apply. It refuses to drop a table that would take an excluded
// partition or sequence with it. clean says that an archive's tables are dropped.
func (x *Exclusion) CheckDrops(batch []*objects.Object, clean bool) error {
	for _, o := range batch {
		if !o.IsRelation() || o.Rider || !x.Tables[o.ID.Name] {
			continue
		}
		holder, held := x.ix.PartitionOf(o.ID.Name)
		if o.Item.Kind == kind.Sequence {
			holder, held = o.Table, true
		}
		// The set ends the walk in a dump whose tables are each other's parents.
		for seen := (objects.Set{}); held && !seen[holder]; holder, held = x.ix.PartitionOf(holder) {
			seen[holder] = true
			if x.isDropped(holder, clean) {
				return diag.Refusef("%s is excluded, but would be dropped with table %s; exclude that too, "+
					"restore without dropping anything, or replace it by an empty one with --exclude-table-data", x.ix.Describe(o), x.ix.Quote(holder))
			}
		}
	}
	return nil
}

func (x *Exclusion) isDropped(name sqltext.Name, clean bool) bool {
	table := x.ix.Creator(objects.Relation(name))
	if table == nil {
		return false
	}
	if table.Item.Text == nil {
		return clean && table.Item.Schema
	}
	return slices.ContainsFunc(x.ix.Riders(table), func(rider *objects.Object) bool { return rider.Drop && rider.Item.Wanted() })
}

// leaveOut lets --clean still drop a lost foreign key, which would hold on to the table that it refers to.
func (x *Exclusion) leaveOut(o *objects.Object, lost []*objects.Object) {
	key := o
	if o.Drop {
		key = x.ix.Subject(o)
	}
	if key == nil || key.Item.Kind != kind.FKConstraint || !slices.Contains(lost, key) {
		o.Item.LeaveOut()
		return
	}
	o.Item.EditSQL(x.tolerant)
	if !o.Drop {
		o.Item.LeaveOut()
		o.Item.OnlyDropped = true
	}
}

func (x *Exclusion) tolerant(sql string) string { return tolerantDrop(x.ix.Dialect, sql) }

// loseViews adds the views that read an excluded relation to the excluded ones.
func (x *Exclusion) loseViews(batch []*objects.Object) (lost []*objects.Object) {
	for found := len(x.Tables) > 0 && !x.SparesOthers; found; {
		found = false
		for _, o := range batch {
			isView := o.Item.Kind == kind.View || o.Item.Kind == kind.MaterializedView || o.Item.Kind == kind.Rule && o.Rider
			if isView && !x.Tables[o.ID.Name] && x.readsExcluded(o) {
				x.Tables[o.ID.Name], found = true, true
				lost = append(lost, o)
			}
		}
	}
	return lost
}

func (x *Exclusion) readsExcluded(view *objects.Object) bool {
	for m := range stmt.Mentions(x.ix.Dialect, view.Item.Defn) {
		if x.Tables[m.Name] && m.Before != "(" {
			return true
		}
	}
	return x.readsExcludedUnqualified(view) ||
		slices.ContainsFunc(x.ix.Recorded(view), func(on *objects.Object) bool { return on.IsRelation() && x.Tables[on.ID.Name] })
}

// readsExcludedUnqualified is for plain SQL from before pg_dump 10.3.
func (x *Exclusion) readsExcludedUnqualified(view *objects.Object) bool {
	isExcluded := func(name sqltext.Name) bool { return x.Tables[name] }
	return view.Item.Text != nil && slices.ContainsFunc(stmt.UnqualifiedSources(x.ix.Dialect, view.Item.Defn, view.ID.Name.Schema), isExcluded)
}

// dangles reports whether a foreign key would refer to rows that are left out.
// A key covers a table's partitions, and not the tables that inherit from it.
func (x *Exclusion) dangles(key *objects.Object) bool {
	return x.Tables[key.Other] || x.fateOf(key.Other).loses && x.fateOf(key.Table).keeps
}

// fate says whether any of a table's last partitions loses its rows, and whether any keeps them.
type fate struct{ loses, keeps bool }

// fateOf remembers its answers while nothing new is learnt, since thousands of keys may refer to thousands of partitions.
func (x *Exclusion) fateOf(table sqltext.Name) fate {
	if learnt := len(x.ix.Ties()) + len(x.Tables) + len(x.emptied); x.fates == nil || learnt != x.learnt {
		x.fates, x.learnt = map[sqltext.Name]fate{}, learnt
	}
	f, known := x.fates[table]
	if known {
		return f
	}
	for _, leaf := range x.ix.Leaves(table) {
		f = fate{f.loses || x.LosesRows(leaf), f.keeps || !x.LosesRows(leaf)}
	}
	x.fates[table] = f
	return f
}

// isEmptied reports whether a rider holds data that is left out.
func (x *Exclusion) isEmptied(o *objects.Object) bool {
	return o.IsRelation() && x.emptied[o.ID.Name] && !o.Drop && slices.Contains(dataKinds, o.Item.Kind)
}

var dataKinds = []kind.Kind{kind.TableData, kind.MaterializedViewData, kind.SequenceSet}

// CheckRouted refuses wanted rows that are bound for a partitioned table, if some of its partitions are to get none.
func CheckRouted(ix *objects.Index, batch []*objects.Object, losesRows func(sqltext.Name) bool) error {
	for _, o := range batch {
		if o.Item.Kind != kind.TableData || !o.Item.Wanted() {
			continue
		}
		leaves := ix.Leaves(o.ID.Name)
		if i := slices.IndexFunc(leaves, losesRows); i >= 0 {
			return diag.Refusef("the dump has rows for table %s and does not say in which partition, so those of %s cannot be left out; "+
				"exclude the whole table, or pick its rows with --where", ix.Quote(o.ID.Name), ix.Quote(leaves[i]))
		}
	}
	return nil
}
