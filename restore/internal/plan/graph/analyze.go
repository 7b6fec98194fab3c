package graph

import (
	"cmp"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// addAnalyzes adds a step for each table that would otherwise lack statistics of some kind.
func (b *builder) addAnalyzes() {
	dumped, seen := b.dumpedStatistics(), map[*catalog.Table]bool{}
	add := func(it *selection.Item, t *catalog.Table) {
		if t != nil && !seen[t] && (t.Kind == catalog.Ordinary || t.Kind == catalog.Partitioned) {
			seen[t] = true
			b.addAnalyze(it, t)
		}
	}
	// In a restore without rows, analyzing a new table would only replace the size that the dump gives it.
	bringsRows := b.in.LaterPart || slices.ContainsFunc(b.in.Items, func(it *selection.Item) bool { return it.Kind == kind.TableData })
	var loads []*selection.Item
	for _, it := range b.in.Items {
		if t := b.in.Catalog.Tables[it.Relation()]; t != nil && it.Kind == kind.TableData {
			if loads = append(loads, it); !dumped[t.Name] {
				add(it, t)
			}
		} else if table, lacks := b.needsOwnStatistics(it, dumped); lacks && (bringsRows || !b.in.Created[table]) {
			add(it, b.in.Catalog.Tables[table])
		}
	}
	// Autovacuum never analyzes a partitioned table.
	visited := map[*catalog.Family]bool{}
	for _, it := range loads {
		if family := b.in.Catalog.Tables[it.Relation()].Family; !visited[family] {
			visited[family] = true
			for _, t := range family.Members {
				if t.Kind == catalog.Partitioned && !dumped[t.Name] {
					add(it, t)
				}
			}
		}
	}
}

// addViewAnalyzes follows the last refresh.
func (b *builder) addViewAnalyzes() {
	dumped, lacking := b.dumpedStatistics(), map[sqltext.Name]bool{}
	for _, it := range b.in.Items {
		if table, lacks := b.needsOwnStatistics(it, dumped); lacks {
			lacking[table] = true
		}
	}
	for _, it := range b.in.Items {
		name := it.Relation()
		if it.Kind != kind.MaterializedViewData || dumped[name] && !lacking[name] {
			continue
		}
		// A late view is not in the catalog yet, and nothing orders a step after its refresh but a barrier.
		if view := b.in.Catalog.Tables[name]; view != nil || b.lateViews() {
			b.add(&Step{Action: Analyze, Item: it, Table: cmp.Or(view, &catalog.Table{Name: name}), Shape: &noShape, Locks: entryLocks}, nil, false)
		}
	}
}

func (b *builder) addAnalyze(it *selection.Item, t *catalog.Table) {
	step := &Step{Action: Analyze, Item: it, Table: t, Shape: &noShape, Locks: entryLocks}
	var all uses
	b.useTable(step, &all, t, altering)
	b.claim(step, t, true)
	b.scan(step, t)
	b.add(step, all, true)
}

// dumpedStatistics returns what the dump has statistics of values for. Of a table that was never analyzed, it has only the size.
func (b *builder) dumpedStatistics() map[sqltext.Name]bool {
	dumped := map[sqltext.Name]bool{}
	for _, it := range b.in.Items {
		if it.Statistics && (it.Kind == kind.ExtendedStatisticsData || stmt.HasPhrase(b.dialect, it.Defn, []string{"pg_restore_attribute_stats"})) {
			dumped[it.Relation()] = true
		}
	}
	return dumped
}

// needsOwnStatistics returns the table of extended statistics, or of an index on expressions, if the dump has no values for them.
func (b *builder) needsOwnStatistics(it *selection.Item, dumped map[sqltext.Name]bool) (table sqltext.Name, lacks bool) {
	if !it.Schema || dumped[it.Relation()] || it.Kind != kind.Statistics && (it.Kind != kind.Index || !stmt.IndexesExpression(b.dialect, it.Defn)) {
		return table, false
	}
	return stmt.ParseShape(b.dialect, it.Defn, it.Namespace.String).Table, true
}
