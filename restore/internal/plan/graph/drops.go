package graph

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Drops returns what --clean drops, in order. The server refuses to drop a
// partition's index while its parent's exists, and drops it along with that. So
// with --if-exists those go after the other indexes, when they are mostly gone.
//
// A key that is attached to a plain index also keeps that index from being
// dropped. Only the tables take such a tree along, so it goes after all else.
func Drops(sel *selection.Selection, gen *sqlgen.Generator) []*selection.Item {
	drops := gen.Drops()
	if len(drops) == 0 || !gen.Options().IfExists {
		return drops
	}
	trees := indexTreesOf(sel, gen)
	end := 0
	for i, it := range drops {
		if makesIndex(it) {
			end = i + 1
		}
	}
	var first, late, last []*selection.Item
	for _, it := range drops[:end] {
		var name sqltext.Name
		if makesIndex(it) && len(trees.parents) > 0 {
			name = indexName(it, gen)
		}
		switch root := trees.root(name); {
		case trees.mixed[root]:
			last = append(last, it)
		case root != name:
			late = append(late, it)
		default:
			first = append(first, it)
		}
	}
	return slices.Concat(first, late, drops[end:], last)
}

// indexTrees is how the indexes of partitions are attached.
type indexTrees struct {
	parents map[sqltext.Name]sqltext.Name
	// mixed holds the roots that are plain indexes and have a key below them.
	mixed map[sqltext.Name]bool
}

func indexTreesOf(sel *selection.Selection, gen *sqlgen.Generator) indexTrees {
	trees := indexTrees{parents: map[sqltext.Name]sqltext.Name{}, mixed: map[sqltext.Name]bool{}}
	plain := map[sqltext.Name]bool{}
	for _, it := range sel.Items {
		switch it.Kind {
		case kind.Index:
			plain[it.Relation()] = true
		case kind.IndexAttach:
			trees.parents[it.Relation()] = stmt.Summarize(gen.Dialect(), it.Defn, it.Namespace.String).Name
		}
	}
	for child := range trees.parents {
		if root := trees.root(child); plain[root] && !plain[child] {
			trees.mixed[root] = true
		}
	}
	return trees
}

// root takes a bounded number of steps, since a damaged archive may hold a cycle.
func (t indexTrees) root(name sqltext.Name) sqltext.Name {
	for range len(t.parents) {
		parent, attached := t.parents[name]
		if !attached {
			break
		}
		name = parent
	}
	return name
}

func makesIndex(it *selection.Item) bool { return it.Kind == kind.Index || it.Kind == kind.Constraint }

func indexName(it *selection.Item, gen *sqlgen.Generator) sqltext.Name {
	name := it.Relation()
	if it.Kind == kind.Constraint {
		name.Name = stmt.ParseShape(gen.Dialect(), it.Defn, name.Schema).Name
	}
	return name
}
