// Package objects works out what each entry of a dump is about, and which table it belongs to.
//
// An archive's tags do not say which table an index is on, and plain SQL records
// no dependencies at all. So the facts are read from each entry's SQL. An entry
// either creates an object or is a rider on one: its data, a comment, a grant, or
// the statement that drops it. A rider belongs wherever its object does.
package objects

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// ID names an object. Routines that differ only in their arguments share one.
type ID struct {
	// Kind is Table for all relations, Function for all routines, Type for domains too, and Constraint for all constraints.
	Kind kind.Kind
	Name sqltext.Name
	// Member names a constraint, trigger, policy, rule or column default. Name is then its table.
	Member string
}

// Relation returns the ID of a table, view, sequence or index.
func Relation(name sqltext.Name) ID { return ID{Kind: kind.Table, Name: name} }

// Object is what one entry says.
type Object struct {
	Item *selection.Item
	// Section is the entry's own, or else that of the entry before it.
	Section archive.Section
	// ID is the object that the entry creates or rides on. It may be zero.
	ID    ID
	Rider bool
	// Drop marks a rider of plain SQL that removes its object.
	Drop bool
	// Table is the one that the object is a part of. Other is a second relation that the entry
	// ties to it: a referenced table, a partition's parent, the sequence that it comes to own, or the table that data fills.
	Table, Other sqltext.Name
}

// Index holds the objects of one database, as far as they have been read.
type Index struct {
	Dialect sqltext.Dialect
	Objects []*Object

	creators map[ID][]*Object
	riders   map[ID][]*Object
	byDumpID map[int]*Object
	section  archive.Section
	ties
}

// NewIndex returns an empty Index.
func NewIndex(d sqltext.Dialect) *Index {
	return &Index{
		Dialect: d, creators: map[ID][]*Object{}, riders: map[ID][]*Object{}, byDumpID: map[int]*Object{},
		section: archive.PreData, ties: newTies(),
	}
}

// Add reads more entries, and returns their objects.
func (ix *Index) Add(items []*selection.Item) []*Object {
	start := len(ix.Objects)
	for _, it := range items {
		if it.Section != archive.SectionNone {
			ix.section = it.Section
		}
		o := &Object{Item: it, Section: ix.section}
		ix.read(o)
		ix.Objects, ix.byDumpID[it.DumpID] = append(ix.Objects, o), o
		switch {
		case o.ID == ID{}:
		case o.Rider:
			ix.riders[o.ID] = append(ix.riders[o.ID], o)
		default:
			ix.creators[o.ID] = append(ix.creators[o.ID], o)
		}
	}
	added := ix.Objects[start:]
	// These name no table, or not the one that their object is given. -L may have put them first.
	for _, o := range added {
		switch o.Item.Kind {
		case kind.SequenceOwnedBy:
			if sequence := ix.Creator(Relation(o.Other)); sequence != nil {
				sequence.Table = o.Table
			}
		case kind.IndexAttach:
			o.Table, o.Other = ix.tableOfIndex(o.Table), ix.tableOfIndex(o.Other)
		}
	}
	return added
}

func (ix *Index) tableOfIndex(name sqltext.Name) sqltext.Name {
	if index := ix.Creator(Relation(name)); index != nil {
		return index.Table
	}
	return sqltext.Name{}
}

// Creators returns the entries that create the objects of an ID.
func (ix *Index) Creators(id ID) []*Object { return ix.creators[id] }

// Creator returns the last of the Creators, or nil.
func (ix *Index) Creator(id ID) *Object {
	if all := ix.creators[id]; len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}

// Recorded returns the objects that the dump says an entry depends on.
func (ix *Index) Recorded(o *Object) []*Object {
	var all []*Object
	for _, id := range o.Item.Dependencies {
		if on := ix.byDumpID[id]; on != nil {
			all = append(all, on)
		}
	}
	return all
}

// Subject returns the object that a rider is about, or nil if the dump lacks it.
func (ix *Index) Subject(rider *Object) *Object {
	for _, on := range ix.Recorded(rider) {
		if on.ID == rider.ID && !on.Rider {
			return on
		}
	}
	return ix.Creator(rider.ID)
}

// Riders returns the entries that are about an object.
func (ix *Index) Riders(o *Object) []*Object {
	return slices.DeleteFunc(slices.Clone(ix.riders[o.ID]), func(rider *Object) bool { return ix.Subject(rider) != o })
}

// Within reports whether an entry belongs to one of some relations.
func (ix *Index) Within(o *Object, set Set) bool {
	if (o.ID.Kind == kind.Table || o.ID.Member != "") && set[o.ID.Name] {
		return true
	}
	if o.Rider {
		o = ix.Subject(o)
	}
	return o != nil && set[o.Table]
}

// IsRelation reports whether an entry creates or fills something that -t can name.
func (o *Object) IsRelation() bool {
	switch o.Item.Kind {
	case kind.Table, kind.TableData, kind.View, kind.ForeignTable, kind.MaterializedView, kind.MaterializedViewData, kind.Sequence, kind.SequenceSet:
		return o.ID.Kind == kind.Table
	}
	return false
}

// Describe names an entry for a message, in UTF-8.
func (ix *Index) Describe(o *Object) string {
	what, name := strings.ToLower(o.Item.Desc), o.Item.Tag
	if o.Item.Kind == kind.FKConstraint {
		what = "foreign key"
	}
	if o.ID.Member != "" {
		return what + ` "` + ix.Dialect.Encoding.ToUTF8(o.ID.Member) + `" on ` + ix.Quote(o.ID.Name)
	}
	if o.ID.Kind == kind.Table {
		return what + " " + ix.Quote(o.ID.Name)
	}
	return what + ` "` + ix.Dialect.Encoding.ToUTF8(name) + `"`
}

// Quote spells a relation's name for a message, in UTF-8.
func (ix *Index) Quote(name sqltext.Name) string {
	return `"` + ix.Dialect.Encoding.ToUTF8(name.Schema+"."+name.Name) + `"`
}
