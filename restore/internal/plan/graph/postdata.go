package graph

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// postData returns what an index, constraint or trigger uses.
func (b *builder) postData(step *Step) (all uses, known bool) {
	shape := step.Shape
	t, other := b.facts.table, b.facts.other
	if shape.Kind == stmt.IndexAttach {
		t = b.tableOfIndex(sqltext.Name{Schema: step.Item.Namespace.String, Name: shape.Name})
		if t == nil {
			return nil, false
		}
		step.Table = t
		return uses{{&b.family(t).order, exclusive}}, true
	}
	if step.Item.Kind == kind.Rule {
		// Its actions can name any table, and it can turn a table into a view.
		return nil, false
	}
	if t == nil || other == nil && shape.Other != (sqltext.Name{}) {
		// It will fail at once for want of its table, unless unknown SQL has made one.
		return nil, shape.Kind != stmt.Unknown && !b.stale
	}
	step.Table = t
	b.family(t).altered = true
	if shape.Kind != stmt.Decoration {
		b.scan(step, t)
	}
	switch {
	case shape.Kind == stmt.Check && !stmt.SkipsValidation(b.dialect, step.Item.Defn):
		// A check may call anything, and even a built-in function can advance a sequence.
		all.add(&b.allRows, exclusive)
		step.Alone = true
	case shape.Kind == stmt.Check || shape.Computed && b.in.Catalog.Functions:
		// An index calls only immutable functions. The built-in ones keep that promise.
		all.add(&b.allRows, reading)
		step.Alone = b.in.Catalog.Functions
	}
	if shape.Kind == stmt.Index || shape.Kind == stmt.Key {
		b.index(step, &all)
		return all, true
	}

	b.claim(step, t, true)
	if shape.Kind == stmt.Check {
		b.claimReads(step, t, true)
	}
	b.useTable(step, &all, t, altering)
	if other != nil {
		b.betweenTables(step, &all, other)
	}
	return all, true
}

// betweenTables adds what a foreign key or a constraint trigger uses of the table that it refers to.
func (b *builder) betweenTables(step *Step, all *uses, other *catalog.Table) {
	t := step.Table
	b.family(other).altered = true
	b.useTable(step, all, other, altering)
	b.claim(step, other, true)
	b.scan(step, other)
	if t.IsParent || other.IsParent {
		all.add(&b.generatedNames, exclusive)
	}
	if other.Kind == catalog.Partitioned {
		// The names that the server picks must not be those of the table's other keys.
		b.useTable(step, all, t, exclusive)
	}
	if step.Shape.Kind != stmt.ForeignKey {
		return
	}
	if key := b.facts.foreignKey; key != nil {
		b.keyedRows = append(b.keyedRows, b.rowsOf(t))
		for _, build := range b.expandForeignKey(step, key, other) {
			link(build, step)
		}
	} else if stmt.SkipsValidation(b.dialect, step.Item.Defn) {
		step.scans = nil
	}
}

func (b *builder) index(step *Step, all *uses) {
	t, shape := step.Table, step.Shape
	if shape.Kind == stmt.Index && t.Kind == catalog.Partitioned && shape.ParentOnly {
		b.useOnly(all, t, indexing) // it neither reads nor locks the partitions
	} else {
		b.useTable(step, all, t, indexing)
	}
	if shape.Unique != "" {
		all.add(b.table(t).unique(shape.Unique), exclusive)
	}
	// Only a lone CREATE INDEX takes a lock that others can share.
	locksOut := shape.Kind == stmt.Key || shape.Compound
	b.claim(step, t, locksOut)
	if locksOut {
		b.claimReads(step, t, true)
	}

	if step.Expansion != nil && b.table(t).indexes > 1 && t.Kind == catalog.Ordinary && len(t.Family.Members) == 1 {
		if build := b.newBuild(step, 0, step.scans...); build != nil {
			build.scans, step.Brief = step.scans, true
			b.claim(build, t, false)
			b.add(build, slices.Clone(*all), true)
		}
	}
}

// refresh lets materialized views fill side by side. The archive orders those
// that name each other, but cannot see through a function, a policy, or a view
// whose query comes later.
func (b *builder) refresh(step *Step) (all uses, known bool) {
	step.Table = b.in.Catalog.Tables[step.Item.Relation()]
	if step.Table == nil || !b.in.Created[step.Table.Name] || len(step.Item.Dependencies) == 0 {
		return nil, false
	}
	b.useTable(step, &all, step.Table, exclusive)
	return all, !step.Table.QueryReachesOut && !b.lateViews() && !b.in.Generator.Options().EnableRowSecurity && b.readsOnlyWhatItNames(step.Item)
}

// isLateView reports a view's query, split off from the view and so missing from its dependencies.
func isLateView(it *selection.Item) bool {
	return it.Kind == kind.Rule && strings.HasSuffix(it.Tag, "_RETURN")
}

func (b *builder) readsOnlyWhatItNames(it *selection.Item) bool {
	if pure, known := b.pure[it.DumpID]; known {
		return pure
	}
	b.pure[it.DumpID] = false // ends a cycle
	switch it.Kind {
	case kind.Table, kind.Schema, kind.Type, kind.Collation, kind.Constraint, kind.TableData, kind.StatisticsData:
	case kind.View, kind.MaterializedView, kind.MaterializedViewData:
		for _, id := range it.Dependencies {
			if dependency := b.in.Selection.ByID(id); dependency == nil || !b.readsOnlyWhatItNames(dependency) {
				return false
			}
		}
	default:
		return false
	}
	b.pure[it.DumpID] = true
	return true
}
