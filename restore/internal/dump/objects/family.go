package objects

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// ties holds who is whose child.
type ties struct {
	all               []stmt.Tie
	known             map[stmt.Tie]bool
	parents, children map[sqltext.Name][]sqltext.Name
	// These hold the partitions alone.
	partitionOf map[sqltext.Name]sqltext.Name
	partitions  map[sqltext.Name][]sqltext.Name
	partitioned Set
	// flattened holds the partitions that have a line break in their name, by the way that a header of plain SQL spells it.
	flattened map[sqltext.Name][]sqltext.Name
}

func newTies() ties {
	return ties{
		known: map[stmt.Tie]bool{}, parents: map[sqltext.Name][]sqltext.Name{}, children: map[sqltext.Name][]sqltext.Name{},
		partitionOf: map[sqltext.Name]sqltext.Name{}, partitions: map[sqltext.Name][]sqltext.Name{}, partitioned: Set{}, flattened: map[sqltext.Name][]sqltext.Name{},
	}
}

// AddTie records that a table is the child of another.
func (t *ties) AddTie(tie stmt.Tie) {
	if t.known[tie] {
		return
	}
	t.all, t.known[tie] = append(t.all, tie), true
	t.parents[tie.Child], t.children[tie.Parent] = append(t.parents[tie.Child], tie.Parent), append(t.children[tie.Parent], tie.Child)
	if tie.Partition {
		t.partitionOf[tie.Child], t.partitions[tie.Parent] = tie.Parent, append(t.partitions[tie.Parent], tie.Child)
		t.partitioned[tie.Parent] = true
		if flat := (sqltext.Name{Schema: OnOneLine(tie.Child.Schema), Name: OnOneLine(tie.Child.Name)}); flat != tie.Child {
			t.flattened[flat] = append(t.flattened[flat], tie.Child)
		}
	}
}

// OnOneLine spells a name as pg_dump's comments do.
func OnOneLine(name string) string { return lineBreaks.Replace(name) }

var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

// Ties returns all ties, in the order in which they were learnt.
func (t *ties) Ties() []stmt.Tie { return t.all }

// Parents returns the tables that one inherits from, or is a partition of.
func (t *ties) Parents(table sqltext.Name) []sqltext.Name { return t.parents[table] }

// HasChildren reports whether a table has partitions, or tables that inherit from it.
func (t *ties) HasChildren(table sqltext.Name) bool { return len(t.children[table]) > 0 }

// PartitionOf returns the table that another is a partition of.
func (t *ties) PartitionOf(partition sqltext.Name) (parent sqltext.Name, ok bool) {
	parent, ok = t.partitionOf[partition]
	return parent, ok
}

// IsPartitioned reports whether a table keeps its rows in partitions.
func (t *ties) IsPartitioned(table sqltext.Name) bool { return t.partitioned[table] }

// Leaves returns the tables that store the rows which are put into one: its last partitions, or else itself.
func (t *ties) Leaves(table sqltext.Name) (leaves []sqltext.Name) {
	for _, name := range (Set{}).spread(table, t.partitions) {
		if !t.partitioned[name] {
			leaves = append(leaves, name)
		}
	}
	return leaves
}

// AddFamily adds a relation to a set, with its children at every level. It returns those that are new to the set.
func (t *ties) AddFamily(set Set, name sqltext.Name) []sqltext.Name {
	return set.spread(name, t.children)
}

// AddLineage is AddFamily for a relation's parents.
func (t *ties) AddLineage(set Set, name sqltext.Name) []sqltext.Name {
	return set.spread(name, t.parents)
}

// Set is some relations.
type Set map[sqltext.Name]bool

// spread adds a name and all that it leads to, and returns those that were missing.
func (set Set) spread(name sqltext.Name, next map[sqltext.Name][]sqltext.Name) (added []sqltext.Name) {
	for queue := []sqltext.Name{name}; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !set[name] {
			set[name], added = true, append(added, name)
			queue = append(queue, next[name]...)
		}
	}
	return added
}

// Families is the relations that an option names, with their children. It keeps up with an Index that grows.
type Families struct {
	Set
	ix    *Index
	named func(sqltext.Name) bool
	ties  int // that it has seen
}

// NewFamilies returns Families that have seen no entry.
func NewFamilies(ix *Index, named func(sqltext.Name) bool) *Families {
	return &Families{Set: Set{}, ix: ix, named: named}
}

// Extend takes in the Index's latest entries, and returns the new members. A table may be known only as the parent of another.
func (f *Families) Extend(batch []*Object) (added []sqltext.Name) {
	for _, o := range batch {
		if o.IsRelation() && f.named(o.ID.Name) {
			added = append(added, f.ix.AddFamily(f.Set, o.ID.Name)...)
		}
	}
	for _, tie := range f.ix.all[f.ties:] {
		if f.named(tie.Parent) || f.Set[tie.Parent] {
			added = append(added, f.ix.AddFamily(f.Set, tie.Parent)...)
			added = append(added, f.ix.AddFamily(f.Set, tie.Child)...)
		}
	}
	f.ties = len(f.ix.all)
	return added
}

// Defines reports whether the dump creates a relation.
func (ix *Index) Defines(name sqltext.Name) bool { return ix.Creator(Relation(name)) != nil }

// Columns returns those that a table's own entry lists, and those of the tables that it inherits from.
func (ix *Index) Columns(table sqltext.Name) (columns []stmt.TableColumn) {
	for _, name := range (Set{}).spread(table, ix.parents) {
		if creator := ix.Creator(Relation(name)); creator != nil {
			t, _ := stmt.ParseTable(ix.Dialect, creator.Item.Defn, "")
			columns = append(columns, t.Columns...)
		}
	}
	return columns
}

// PlaceData follows Add, once all ties are known. It checks each data entry's name against the table
// that its SQL fills, which differs for a partition that is loaded through its root.
func (ix *Index) PlaceData(batch []*Object) {
	for _, o := range batch {
		if o.Item.Kind != kind.TableData || o.Other == (sqltext.Name{}) {
			continue
		}
		if o.Item.Text != nil && o.ID.Name != o.Other {
			o.ID.Name = ix.unflatten(o.ID.Name, o.Other)
		}
		root, path := o.Other, ix.pathToRoot(o.ID.Name)
		switch top := path[len(path)-1]; {
		case slices.Contains(path, root):
		case o.Item.Text != nil && ix.isMisnamed(path, root):
			o.ID.Name = root // so the rows may be those of any partition
		default:
			ix.AddTie(stmt.Tie{Parent: root, Child: top, Partition: true})
		}
	}
}

// unflatten returns the partition that a header stands for, or else the root if it may stand for several.
func (t *ties) unflatten(name, root sqltext.Name) sqltext.Name {
	_, isPartition := t.partitionOf[name]
	switch others := t.flattened[name]; {
	case len(others) == 0:
		return name
	case len(others) == 1 && !isPartition:
		return others[0]
	}
	return root
}

// isMisnamed reports whether the header of some data in plain SQL names no partition of the table that is filled.
func (ix *Index) isMisnamed(path []sqltext.Name, root sqltext.Name) bool {
	name := path[0]
	if len(path) > 1 {
		return ix.Defines(path[len(path)-1])
	}
	return ix.Defines(root) || ix.Defines(name)
}

// pathToRoot returns a table, and then those that it is a partition of.
func (t *ties) pathToRoot(table sqltext.Name) (path []sqltext.Name) {
	for held := true; held && !slices.Contains(path, table); table, held = t.partitionOf[table] {
		path = append(path, table)
	}
	return path
}
