package graph

import (
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Expansion is another way to run an entry's SQL: in substeps that take weaker
// locks, and so run beside other work. Each substep is a Build step with claims of
// its own, and later substeps build on the first. The entry's Define step comes last,
// and runs Finish if every substep succeeded. Otherwise it undoes those that did and
// falls back on the archive's own statement, whose error is the one reported.
//
// An entry has its Expansion even where no substep is planned, since an earlier run
// may have left some to finish or undo.
type Expansion struct {
	Method   Method
	Substeps []Substep
	// Finish is empty if the substeps leave nothing to do.
	Finish string
}

// Substep is one statement of an Expansion.
type Substep struct {
	SQL string
	// Doing starts the message that announces it. The entry's name follows.
	Doing string
	// Undo is empty if undoing the first substep takes this one along.
	Undo string
	// Leftover tells the user what remains if Undo cannot be run.
	Leftover string
}

// expandKey builds the index of a primary key or unique constraint first, and
// lets the key take it over. Adding the key outright would lock its table
// against every other build.
func (b *builder) expandKey(it *selection.Item, key *stmt.Shape) *Expansion {
	if key.Build == "" {
		return nil
	}
	gen := b.in.Generator
	return &Expansion{Method: MethodBuildAttach, Finish: key.Attach, Substeps: []Substep{{
		SQL:      key.Build,
		Doing:    "building the index of",
		Undo:     "DROP INDEX IF EXISTS " + gen.Qualified(key.Table.Schema, key.Name),
		Leftover: "the index of " + gen.Describe(it) + " may exist without its constraint: drop it before adding that",
	}}}
}

// newBuild returns the step for one substep of a definition, or nil if the substep is
// done, would gain nothing, or would show an event trigger other statements
// than the archive's. The step has work only if the given rows turn out large.
func (b *builder) newBuild(definition *Step, substep int, rows ...*Volume) *Step {
	if b.serial || b.eventTriggers || b.in.Policy.NoLedger || b.done(ID{Build, definition.Item.DumpID, substep}) {
		return nil
	}
	if isDoubtful(definition.Table) || definition.Shape.Kind == stmt.ForeignKey && isDoubtful(b.facts.other) {
		return nil
	}
	build := newStep(Build, definition.Item)
	build.Table, build.Shape = definition.Table, definition.Shape
	build.Expansion, build.Substep = definition.Expansion, substep
	build.worth = threshold{rows, b.in.Policy.Large()}
	return build
}

// isDoubtful reports whether an extension may have taken a table over, as Citus
// and TimescaleDB do. Those know the statements of a dump, and not always their substeps.
func isDoubtful(t *catalog.Table) bool { return t != nil && (t.Triggers || t.OtherMethod) }

// threshold is the size that some rows must reach for a substep to pay.
type threshold struct {
	rows  []*Volume
	bytes int64
}

func (t threshold) reached(size func(*Volume) int64) bool {
	var total int64
	for _, v := range t.rows {
		total += size(v)
	}
	return total >= t.bytes
}

// HasWork reports, once all before a step are done, whether it needs a worker.
// The substeps of a small table's entry do not, so that the entry stays in its batch.
func (step *Step) HasWork() bool {
	return step.Action != Join && step.worth.reached((*Volume).actual)
}
