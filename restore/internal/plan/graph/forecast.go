package graph

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Forecast plans all of in.Items without running their pre-data first. The
// tables that it would create are judged by the archive alone, where a real run
// asks the server. in.Catalog is the target as it is now, or nil if it is unknown.
func Forecast(in Input) *Graph {
	targetKnown := in.Catalog != nil
	if !targetKnown {
		in.Catalog = catalog.New()
	}
	if in.Created == nil {
		in.Created = map[sqltext.Name]bool{}
	}
	clean := in.Generator.Options().Clean
	// A real run has these in a part of their own.
	for len(in.Items) > 0 && in.Items[0].IsScriptDrop() {
		in.Items, clean = in.Items[1:], true
	}
	for _, it := range in.Items {
		name := it.Relation()
		exists := in.Catalog.Tables[name] != nil
		switch {
		case CreatesRelation(it) && (!exists || clean):
			in.Created[name] = true
			in.Catalog.Add(&catalog.Table{Name: name, Kind: catalog.Ordinary, Truncatable: true, UserCode: callsFunction(in.Selection, it, 0)})
		case it.Kind == kind.TableData && !exists && !targetKnown:
			in.Catalog.Add(&catalog.Table{Name: name, Kind: catalog.Ordinary})
		}
	}
	in.Items = in.Items[PreData(in.Items):]
	return New(in)
}

func callsFunction(sel *selection.Selection, it *selection.Item, depth int) bool {
	const maxDepth = 4 // domains over domains; it also ends a cycle
	return depth < maxDepth && slices.ContainsFunc(it.Dependencies, func(id int) bool {
		used := sel.ByID(id)
		return used != nil && (used.Kind == kind.Function || used.Kind == kind.Domain && callsFunction(sel, used, depth+1))
	})
}
