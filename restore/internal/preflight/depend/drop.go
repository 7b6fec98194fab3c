package depend

import (
	"slices"
	"strconv"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Effect is what one drop does to objects that no drop names.
type Effect struct {
	Item *selection.Item
	// Blockers make the drop fail.
	Blockers []Object
	// Partitions and Belongings go with the object if it does not, and its definition does not bring them back.
	Partitions, Belongings []Object
}

// Drop returns the effects of the entries' drops, in their order, for those that have any. Call it once.
func (g *Graph) Drop(d sqltext.Dialect, entries []*selection.Item) []Effect {
	named := map[*selection.Item]*node{}
	// An object of a class without names counts as dropped if any of that class is.
	droppedClasses := map[string]bool{}
	for _, it := range entries {
		class := strconv.FormatUint(uint64(it.TableOID), 10)
		droppedClasses[class] = !g.classes[class] && class != defaultClass
		if n := g.byLabel[labelOf(class, it.Namespace.String, it.Tag)]; n != nil && !d.Scan(it.DropStmt).Done() {
			named[it], n.entry = n, it
		}
	}
	// Tables come first, so that what blocks a key is said of its table.
	taken := map[*selection.Item][]*node{}
	for _, tables := range []bool{true, false} {
		for _, it := range entries {
			if n := named[it]; n != nil && n.goesWith == nil && isTableLike(it) == tables {
				taken[it] = take(n, it)
			}
		}
	}
	var effects []Effect
	for _, it := range entries {
		if e := effectOf(d, it, taken[it], droppedClasses); len(e.Blockers)+len(e.Partitions)+len(e.Belongings) > 0 {
			effects = append(effects, e)
		}
	}
	return effects
}

// take returns an object and all its parts, short of the tables that have drops of their own.
func take(first *node, it *selection.Item) []*node {
	first.goesWith = it
	taken := []*node{first}
	for i := 0; i < len(taken); i++ {
		for _, part := range taken[i].parts {
			if part.goesWith == nil && (part.entry == nil || !isTableLike(part.entry)) {
				part.goesWith, taken = it, append(taken, part)
			}
		}
	}
	return taken
}

func effectOf(d sqltext.Dialect, it *selection.Item, taken []*node, droppedClasses map[string]bool) Effect {
	e := Effect{Item: it}
	seen := map[*node]bool{}
	for _, n := range taken {
		for _, user := range n.users {
			if user.goesWith != nil {
				continue
			}
			// A chain of wholes is short, and the bound holds even for a catalog that has a cycle.
			for range 4 {
				if user.whole != nil {
					user = user.whole
				}
			}
			if !seen[user] && !droppedClasses[user.object.Class] {
				seen[user], e.Blockers = true, append(e.Blockers, user.object)
			}
		}
	}
	if len(taken) == 0 || !isTableLike(it) {
		return e
	}
	constraints := sync.OnceValue(func() map[string]bool { return stmt.NamedConstraints(d, it.Defn) })
	for _, part := range taken[0].parts {
		switch {
		case part.entry != nil || part.whole != nil || droppedClasses[part.object.Class] || seen[part]:
		case part.object.Class == relationClass && slices.Contains([]string{string(catalog.Ordinary), string(catalog.Partitioned)}, part.mark):
			e.Partitions = append(e.Partitions, part.object)
		case part.object.Class == defaultClass || part.mark == "d":
		case constraints()[part.name]:
		default:
			e.Belongings = append(e.Belongings, part.object)
		}
		seen[part] = true
	}
	return e
}
