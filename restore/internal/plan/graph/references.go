package graph

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// referencedFirst moves each table's data behind that of the tables which its
// foreign keys in the target reference. pg_dump orders data by name, because it
// expects the keys to come later. Only neighbouring data entries change places.
func referencedFirst(in Input) []*selection.Item {
	if in.Pipe {
		return in.Items
	}
	ordered := make([]*selection.Item, 0, len(in.Items))
	for rest := in.Items; len(rest) > 0; {
		length := slices.IndexFunc(rest, func(it *selection.Item) bool { return it.Kind != kind.TableData })
		if length < 0 {
			length = len(rest)
		}
		ordered = append(ordered, sortLoads(in, rest[:length])...)
		end := min(length+1, len(rest))
		ordered, rest = append(ordered, rest[length:end]...), rest[end:]
	}
	return ordered
}

func sortLoads(in Input, loads []*selection.Item) (sorted []*selection.Item) {
	if len(loads) < 2 || in.Generator.DisablesTriggers(loads[0]) {
		return loads
	}
	byFamily := map[*catalog.Family][]*selection.Item{}
	for _, it := range loads {
		if t := in.Catalog.Tables[it.Relation()]; t != nil {
			byFamily[t.Family] = append(byFamily[t.Family], it)
		}
	}
	seen := map[*selection.Item]bool{}
	var visit func(*selection.Item)
	visit = func(it *selection.Item) {
		if seen[it] {
			return // which also ends a cycle
		}
		seen[it] = true
		if t := in.Catalog.Tables[it.Relation()]; t != nil {
			for _, referenced := range t.References {
				first := byFamily[referenced.Family]
				delete(byFamily, referenced.Family)
				for _, other := range first {
					visit(other)
				}
			}
		}
		sorted = append(sorted, it)
	}
	for _, it := range loads {
		visit(it)
	}
	return sorted
}

// planReload gives a load a second chance if its rows are checked against other tables, which may load later.
func (b *builder) planReload(load *Step) {
	t := load.Table
	if t == nil || b.in.Pipe || b.in.ExitsOnError || load.Load.Format != CopyText {
		return
	}
	// Only a second try of another table can follow the last.
	if load.Item == b.lastTableData && len(b.reloads) == 0 {
		return
	}
	facts := b.receivers(t, len(t.Family.Members) > 1)
	// A second try would draw from sequences again.
	if facts.triggers || facts.defaults && usesDefaults(load.Item, b.facts.columns, t) {
		return
	}
	if facts.userCode || len(facts.references) > 0 {
		load.Load.HasReload = true
		b.reloads = append(b.reloads, load)
	}
}

// addReloads follows the last table's data, and so precedes the triggers and keys of post-data.
func (b *builder) addReloads() {
	for _, load := range b.reloads {
		step := newStep(Reload, load.Item)
		step.Table, step.Load, step.fills, step.Alone = load.Table, load.Load, load.fills, true
		step.Load.HasReload = false
		all := uses{{&b.allRows, exclusive}}
		b.useFamily(&all, load.Table)
		for _, referenced := range load.Table.References {
			b.useTable(step, &all, referenced, reading)
		}
		b.add(step, all, true)
	}
	b.reloads = nil
}

// useFamily keeps a step apart from all others on the tables that its rows can land in.
func (b *builder) useFamily(all *uses, t *catalog.Table) {
	all.add(&b.family(t).order, exclusive)
	b.useOnly(all, t, exclusive)
}
