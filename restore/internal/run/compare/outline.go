package compare

import (
	"cmp"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// outline is what a dump says of its database.
type outline struct {
	dialect   sqltext.Dialect
	tables    []*table
	byName    map[sqltext.Name]*table
	sequences []*sequence
	// objectData holds the entries with large objects, wanted or not.
	objectData []*selection.Item
	// ownSQL holds the entries whose data is statements that pg_dump did not write.
	ownSQL             []*selection.Item
	hasSchema, hasData bool
	// hasStrayParts says that it has indexes or constraints of tables that it neither creates nor fills.
	hasStrayParts bool
}

// table is one that the dump creates, fills, or fills a partition of.
type table struct {
	name sqltext.Name
	// isDefined says that the dump creates it. If byHand, its constraints may lack names.
	isDefined, byHand bool
	// isWanted says that the options select its definition.
	isWanted                 bool
	isPartitioned, isForeign bool
	// isPartition and parents are what its definition says, also of tables that the dump lacks.
	isPartition bool
	parents     []sqltext.Name
	// isRouted says that rows are loaded through it.
	isRouted bool

	// columns is nil unless the dump defines all of them.
	columns    []stmt.TableColumn
	primaryKey []string
	// notNull is true where the table's own SQL says so, and false where it may follow from a parent's.
	notNull map[string]bool
	// indexes and constraints say of each whether it is wanted.
	indexes, constraints map[string]bool

	data []*selection.Item // wanted or not
	// partitionOf is nil for a table that only inherits.
	partitionOf *table
	children    []*table

	isMissing bool
}

type sequence struct {
	name sqltext.Name
	// value is empty unless it is wanted.
	value stmt.Setval
}

// outliner turns entries into an outline.
type outliner struct {
	*comparison
	*outline
	ix       *objects.Index
	admitter selection.Admitter
	// selected holds the tables whose indexes, constraints and sequences -t brings along.
	selected objects.Set
	// attached holds the indexes of partitions that are parts of their parent's.
	attached objects.Set
}

func (c *comparison) readOutline(items []*selection.Item, dialect sqltext.Dialect) {
	c.outline = &outline{byName: map[sqltext.Name]*table{}, dialect: dialect}
	o := &outliner{comparison: c, outline: c.outline, ix: objects.NewIndex(dialect), admitter: selection.NewAdmitter(c.Select), selected: objects.Set{}, attached: objects.Set{}}
	standIns := make([]*selection.Item, len(items))
	for i, it := range items {
		standIns[i] = standIn(it)
	}
	all := o.ix.Add(standIns)
	o.ix.PlaceData(all)
	for i, object := range all {
		o.readTable(object, items[i])
		o.checkUnderstood(items[i])
	}
	o.tieTables()
	for _, object := range all {
		o.readPart(object)
	}
}

func (o *outline) table(name sqltext.Name) *table {
	if o.byName[name] == nil {
		o.byName[name] = &table{name: name, notNull: map[string]bool{}, indexes: map[string]bool{}, constraints: map[string]bool{}}
		o.tables = append(o.tables, o.byName[name])
	}
	return o.byName[name]
}

func (o *outliner) readTable(object *objects.Object, it *selection.Item) {
	name := object.ID.Name
	switch k := object.Item.Kind; {
	case name.Schema == selection.LedgerSchema:
	case k == kind.Blobs:
		o.objectData, o.hasData = append(o.objectData, it), true
	case k == kind.IndexAttach:
		o.attached[sqltext.Name{Schema: object.Item.Namespace.String, Name: stmt.ParseShape(o.ix.Dialect, it.Defn, "").Name}] = true
	case k == kind.TableData:
		t := o.table(o.spellName(name))
		t.data, o.hasData, o.selected[name] = append(t.data, it), true, o.selected[name] || it.Wanted()
		if object.Other != name && object.Other != (sqltext.Name{}) {
			o.table(o.spellName(object.Other)).isRouted = true
		}
	case k != kind.Table && k != kind.ForeignTable, object.Drop, object.Item.Amends:
	case o.ix.Creator(objects.ID{Kind: kind.Rule, Name: name, Member: "_RETURN"}) != nil: // that is how pg_dump 9 writes some views
	case object.Rider:
		t := o.table(o.spellName(sqltext.Name{Schema: object.Item.Namespace.String, Name: object.Item.Tag}))
		if it.Wanted() {
			o.reportRelation("table", t.name, NotCompared, "its definition does not start with CREATE, as under pg_dump --binary-upgrade")
		}
	default:
		t := o.table(o.spellName(name))
		t.isDefined, t.byHand, t.isWanted, t.isForeign, t.isPartitioned = true, it.Implied != nil, it.Wanted(), k == kind.ForeignTable, o.ix.IsPartitioned(name)
		o.hasSchema, o.selected[name] = true, o.selected[name] || it.Wanted()
		t.columns = o.columnsOf(name, objects.Set{})
		_, t.isPartition = o.ix.PartitionOf(name)
		for _, parent := range o.ix.Parents(name) {
			t.parents = append(t.parents, o.spellName(parent))
		}
	}
}

// columnsOf returns a table's columns in their order, or nil if some are unknown.
func (o *outliner) columnsOf(name sqltext.Name, path objects.Set) (columns []stmt.TableColumn) {
	creator := cmp.Or(o.ix.Creator(objects.Relation(name)), o.ix.Creator(objects.ID{Kind: kind.Type, Name: name}))
	if creator == nil || path[name] {
		return nil
	}
	path[name] = true
	defer delete(path, name)
	definition, _ := stmt.ParseTable(o.ix.Dialect, creator.Item.Defn, name.Schema)
	add := func(column stmt.TableColumn) {
		if i := slices.IndexFunc(columns, func(c stmt.TableColumn) bool { return c.Name == column.Name }); i >= 0 {
			columns[i].Generated = cmp.Or(column.Generated, columns[i].Generated)
		} else {
			columns = append(columns, column)
		}
	}
	for _, parent := range definition.Parents {
		inherited := o.columnsOf(parent, path)
		if inherited == nil {
			return nil
		}
		for _, column := range inherited {
			add(column)
		}
	}
	for _, column := range definition.Columns {
		column.Name, column.Type = o.spell(column.Name), o.spell(column.Type)
		add(column)
	}
	if columns == nil {
		return []stmt.TableColumn{}
	}
	return columns
}

// tieTables follows the dump. For the tables that it does not create, it follows the database.
func (o *outliner) tieTables() {
	tie := func(parent, child *table, isPartition bool) {
		if parent != nil && child != nil && child.partitionOf == nil && !slices.Contains(child.family(), parent) {
			if parent.children = append(parent.children, child); isPartition {
				child.partitionOf, parent.isPartitioned = parent, true
			}
		}
	}
	for _, t := range o.ix.Ties() {
		tie(o.byName[o.spellName(t.Parent)], o.byName[o.spellName(t.Child)], t.Partition)
	}
	for i := 0; i < len(o.tables) && !o.hasSchema; i++ {
		if t, live := o.tables[i], o.catalog[o.tables[i].name]; t.partitionOf == nil && live != nil && live.IsPartition() {
			tie(o.table(live.Parents[0].Name), t, true)
		}
	}
}

// family returns the table, and its children at every level.
func (t *table) family() []*table {
	family, seen := []*table{t}, map[*table]bool{t: true}
	for i := 0; i < len(family); i++ {
		for _, child := range family[i].children {
			if !seen[child] {
				family, seen[child] = append(family, child), true
			}
		}
	}
	return family
}

// readPart adds what belongs to a table, and sequences.
func (o *outliner) readPart(object *objects.Object) {
	it, d := object.Item, o.ix.Dialect
	wanted := it.Wanted() || len(o.Select.Tables) > 0 && !o.Select.UseList && o.ix.Within(object, o.selected) && o.admitter.Allows(it, object.Section)
	holder := object.Table
	if it.Kind == kind.Table || it.Kind == kind.ForeignTable {
		holder = object.ID.Name
	}
	switch t := o.byName[o.spellName(holder)]; {
	case object.Drop:
	case it.Kind == kind.Sequence && !object.Rider, it.Kind == kind.SequenceSet:
		if wanted {
			value, _ := stmt.ParseSetval(d, it.Defn)
			o.sequences = append(o.sequences, &sequence{o.spellName(object.ID.Name), value})
		}
	case t == nil:
		o.hasStrayParts = o.hasStrayParts || holder != (sqltext.Name{}) && !o.ix.Defines(holder)
	case o.attached[object.ID.Name] || o.attached[sqltext.Name{Schema: holder.Schema, Name: object.ID.Member}]:
	case it.Kind == kind.Index && !object.Rider:
		t.indexes[o.spell(object.ID.Name.Name)] = wanted
	default:
		for _, constraint := range stmt.Constraints(d, it.Defn) {
			o.addConstraint(t, constraint, wanted)
		}
	}
}

// addConstraint takes a NOT NULL for a property of its column, since only some versions give it a name.
func (o *outliner) addConstraint(t *table, constraint stmt.Constraint, wanted bool) {
	for i, name := range constraint.NotNull {
		name = o.spell(name)
		constraint.NotNull[i] = name
		for _, member := range t.family() {
			member.notNull[name] = member.notNull[name] || member == t && wanted && !constraint.IsPrimaryKey
		}
	}
	if constraint.IsPrimaryKey {
		t.primaryKey = constraint.NotNull
	}
	if constraint.Name != "" && (constraint.IsPrimaryKey || constraint.NotNull == nil) {
		t.constraints[o.spell(constraint.Name)] = wanted
	}
}
