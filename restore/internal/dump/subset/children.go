package subset

import (
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Children picks the partitions of the tables of -t, and the tables that inherit from them, as if -t named them too.
// Unlike WithDependents it can take the entries as they come, once it has had all of pre-data.
type Children struct {
	picker   picker
	named    func(sqltext.Name) bool
	families *objects.Families
}

// NewChildren returns Children that have seen no entry.
func NewChildren(ix *objects.Index, request Request) *Children {
	named := NamedBy(request.Select, false)
	return &Children{
		picker: picker{Request: request, ix: ix, admit: selection.NewAdmitter(request.Select), tables: objects.Set{}},
		named:  named, families: objects.NewFamilies(ix, named),
	}
}

// Pick judges the Index's latest entries. Picked.Guard must follow.
func (c *Children) Pick(batch []*objects.Object) (*Picked, error) {
	p := &c.picker
	p.picked = Picked{Tables: p.tables}
	for _, name := range c.families.Extend(batch) {
		if !p.excludes(name) {
			p.tables[name] = true
		}
	}
	var created []*objects.Object
	for _, o := range batch {
		member := o.ID.Kind == kind.Table && p.tables[o.ID.Name]
		switch k := o.Item.Kind; {
		case member && (k == kind.TableData || !c.named(o.ID.Name)), k == kind.TableAttach && p.tables[o.Table] && p.tables[o.Other]:
			p.admit.Admit(o.Item, o.Section)
		case k == kind.SequenceSet && p.ix.Defines(o.ID.Name) && p.ix.Creator(o.ID).Item.Conditional: // an earlier batch has needed it
			p.admit.Admit(o.Item, o.Section)
		}
		inFamily := len(p.ix.Parents(o.ID.Name)) > 0 && !c.named(o.ID.Name) || p.ix.HasChildren(o.ID.Name)
		if member && inFamily && isTable(o) && o.Item.Schema {
			created = append(created, o)
		}
	}
	if len(created) > 0 && !p.WithoutNeeds {
		p.addNeeds(created)
	}
	picked := p.picked
	return &picked, p.checkRouted(batch)
}
