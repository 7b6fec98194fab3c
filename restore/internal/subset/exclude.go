package subset

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/errkind"
	"github.com/pgrush/pgrush/restore/internal/kind"
	"github.com/pgrush/pgrush/restore/internal/objects"
	"github.com/pgrush/pgrush/restore/internal/sqltext"
)

// Patterns say what to leave out.
type Patterns struct{ Tables, Data, Extensions []*Pattern }

// Exclusion leaves out entries of one database.
type Exclusion struct {
	ix       *objects.Index
	patterns Patterns

	// Tables holds the relations that are left out.
	Tables objects.Set
	// emptied holds those whose data is.
	emptied objects.Set
	gone    map[*objects.Object]bool
}

// NewExclusion returns an Exclusion that has seen no entry.
func NewExclusion(ix *objects.Index, patterns Patterns) *Exclusion {
	return &Exclusion{ix: ix, patterns: patterns, Tables: objects.Set{}, emptied: objects.Set{}, gone: map[*objects.Object]bool{}}
}

// Match finds the relations that the patterns name among more entries. All of pre-data must come at once.
func (x *Exclusion) Match(batch []*objects.Object) {
	for _, o := range batch {
		if !o.IsRelation() {
			continue
		}
		if x.matches(x.patterns.Tables, o.ID.Name) {
			x.ix.AddFamily(x.Tables, o.ID.Name)
		}
		if x.matches(x.patterns.Data, o.ID.Name) {
			x.ix.AddFamily(x.emptied, o.ID.Name)
		}
	}
}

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
		case o.Item.Kind == kind.FKConstraint && x.dangles(o):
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
		holder, held := x.ix.Parent(o.ID.Name)
		if o.Item.Kind == kind.Sequence {
			holder, held = o.Table, true
		}
		// The set ends the walk in a dump whose tables are each other's parents.
		for seen := (objects.Set{}); held && !seen[holder]; holder, held = x.ix.Parent(holder) {
			seen[holder] = true
			if x.isDropped(holder, clean) {
				return errkind.Refusef("%s is excluded, but would be dropped with table %s; exclude that too, "+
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
	for found := len(x.Tables) > 0; found; {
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
	for m := range objects.Mentions(x.ix.Dialect, view.Item.Defn) {
		if x.Tables[m.Name] && m.Before != "(" {
			return true
		}
	}
	return slices.ContainsFunc(x.ix.Recorded(view), func(on *objects.Object) bool { return on.IsRelation() && x.Tables[on.ID.Name] })
}

// dangles reports whether a foreign key would refer to rows that are left out.
func (x *Exclusion) dangles(key *objects.Object) bool {
	return x.Tables[key.Other] || x.losesRows(key.Other) && !x.losesAllRows(key.Table)
}

func (x *Exclusion) losesRows(table sqltext.Name) bool {
	family := objects.Set{}
	x.ix.AddFamily(family, table)
	for name := range family {
		if x.emptied[name] || x.Tables[name] {
			return true
		}
	}
	return false
}

func (x *Exclusion) losesAllRows(table sqltext.Name) bool {
	family := objects.Set{}
	x.ix.AddFamily(family, table)
	for name := range family {
		if len(x.ix.Partitions(name)) == 0 && !x.emptied[name] && !x.Tables[name] {
			return false
		}
	}
	return true
}

// isEmptied reports whether a rider holds data that is left out, or statistics about it.
func (x *Exclusion) isEmptied(o *objects.Object) bool {
	switch o.Item.Kind {
	case kind.TableData, kind.MaterializedViewData, kind.SequenceSet:
		return x.emptied[o.ID.Name]
	case kind.StatisticsData, kind.ExtendedStatisticsData:
		return x.ix.Within(o, x.emptied)
	}
	return false
}
