package graph

import (
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// addAnalyzes adds a step for each loaded table that the archive brings no statistics for.
func (b *builder) addAnalyzes() {
	hasStatistics := map[sqltext.Name]bool{}
	for _, it := range b.in.Items {
		if it.Statistics {
			hasStatistics[it.Relation()] = true
		}
	}
	seen := map[*catalog.Table]bool{}
	add := func(it *selection.Item, t *catalog.Table) {
		if seen[t] || hasStatistics[t.Name] || t.Kind != catalog.Ordinary && t.Kind != catalog.Partitioned {
			return
		}
		seen[t] = true
		step := &Step{Action: Analyze, Item: it, Table: t, Shape: &noShape, Locks: entryLocks}
		var all uses
		b.useTable(step, &all, t, altering)
		b.claim(step, t, true)
		b.scan(step, t)
		b.add(step, all, true)
	}
	var families []*selection.Item
	for _, it := range b.in.Items {
		if t := b.in.Catalog.Tables[it.Relation()]; t != nil && it.Kind == kind.TableData {
			add(it, t)
			families = append(families, it)
		}
	}
	// Autovacuum never analyzes a partitioned table.
	visited := map[*catalog.Family]bool{}
	for _, it := range families {
		if family := b.in.Catalog.Tables[it.Relation()].Family; !visited[family] {
			visited[family] = true
			for _, t := range family.Members {
				if t.Kind == catalog.Partitioned {
					add(it, t)
				}
			}
		}
	}
}
