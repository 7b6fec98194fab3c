package graph

import (
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// A batch that fails is rolled back and run again, but the values that it drew
// from sequences stay drawn. This file finds the work that may draw any.

// effectsOf knows an archive's entries by their kind, and those of plain SQL by their statements.
func effectsOf(it *selection.Item) stmt.Effects {
	switch {
	case it.Kind == kind.Extension:
		return stmt.Effects{Evaluates: true, AddsEventTriggers: true}
	case it.Kind == kind.CheckConstraint:
		return stmt.Effects{Evaluates: true}
	case it.Text == nil:
		return stmt.Effects{}
	}
	return it.Text.Effects
}

// Runs cuts items after each that may add an event trigger, so that the target can be asked again.
func Runs(items []*selection.Item) (runs [][]*selection.Item) {
	start := 0
	for i, it := range items[:max(len(items)-1, 0)] {
		if effectsOf(it).AddsEventTriggers {
			runs, start = append(runs, items[start:i+1]), i+1
		}
	}
	return append(runs, items[start:])
}

// usesDefaults reports whether a load is known to leave some of a table's
// columns to their defaults. columns is what its COPY lists, as Target gives it.
func usesDefaults(it *selection.Item, columns int, t *catalog.Table) bool {
	if it.Text != nil && it.Text.Data.Kind == psql.Statements {
		return it.Text.Data.Values < t.Columns
	}
	return columns > 0 && columns < t.Columns
}
