package graph

import (
	"cmp"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// NotValidOnPartitionsSince is the first server version on which a key that is
// added NOT VALID and then validated equals the archive's, if either of its
// tables is partitioned. Older ones refuse NOT VALID on a partitioned table, and
// never mark the key's entries for referenced partitions as valid. Nor can a key
// be made on each partition first: the parent adopts those with connoinherit set.
const NotValidOnPartitionsSince = 18

// expandForeignKey lets keys validate side by side. The archive's statement
// locks both tables against every other key while it reads them. Added NOT VALID,
// the key needs those locks only for a moment, and VALIDATE then locks no more than
// the table or partition whose rows it checks.
//
// It returns the steps that the definition must follow.
func (b *builder) expandForeignKey(step *Step, key *stmt.AddForeignKey, other *catalog.Table) []*Step {
	t := step.Table
	gen, leaves := b.in.Generator, leavesOf(t)
	name, alter := gen.Ident(step.Shape.Name), "ALTER TABLE "
	if key.Only {
		alter += "ONLY "
	}
	validate := func(t *catalog.Table) string {
		return alter + gen.Relation(t.Name) + " VALIDATE CONSTRAINT " + name + ";"
	}
	// Validating again reads nothing. It marks a partitioned table's own key as valid.
	step.Expansion = &Expansion{Method: MethodAddValidate, Finish: validate(t), Substeps: []Substep{{
		SQL:      key.NotValid,
		Doing:    "adding",
		Undo:     alter + gen.Relation(t.Name) + " DROP CONSTRAINT IF EXISTS " + name,
		Leftover: "foreign key " + gen.Describe(step.Item) + " may exist as NOT VALID: drop it or validate it",
	}}}
	for _, leaf := range leaves {
		step.Expansion.Substeps = append(step.Expansion.Substeps, Substep{SQL: validate(leaf), Doing: "validating"})
	}
	if !b.mayValidateApart(step, t, other) {
		return nil
	}
	return b.addKeySubsteps(step, leaves, other, b.needs(t, other, key))
}

// addKeySubsteps places the substeps that are left to do, the first of them after the given steps.
func (b *builder) addKeySubsteps(step *Step, leaves []*catalog.Table, other *catalog.Table, after []*Step) (builds []*Step) {
	rows := b.rowsOf(step.Table)
	if add := b.newBuild(step, 0, rows); add != nil {
		add.Brief = true
		add.Locks += entryLocks * len(leaves)
		b.claim(add, step.Table, true)
		b.claim(add, other, true)
		b.addAfter(add, after)
		builds, after = append(builds, add), []*Step{add}
	}
	for i, leaf := range leaves {
		if validation := b.newBuild(step, 1+i, rows); validation != nil {
			validation.Table = leaf
			b.scan(validation, leaf)
			b.scan(validation, other)
			b.claim(validation, leaf, true)
			b.claimReads(validation, other, false)
			b.addAfter(validation, after)
			builds = append(builds, validation)
		}
	}
	return builds
}

// leavesOf returns the tables that hold a table's rows. Their order numbers the
// substeps of an expansion, so it is the same in every run.
func leavesOf(t *catalog.Table) []*catalog.Table {
	leaves := slices.DeleteFunc(WithPartitions(t), func(t *catalog.Table) bool { return t.Kind == catalog.Partitioned })
	slices.SortFunc(leaves, func(a, b *catalog.Table) int {
		return cmp.Or(cmp.Compare(a.Name.Schema, b.Name.Schema), cmp.Compare(a.Name.Name, b.Name.Name))
	})
	return leaves
}

// WithPartitions returns a table, and after it its partitions at every level.
func WithPartitions(t *catalog.Table) []*catalog.Table {
	all := []*catalog.Table{t}
	if t.Kind == catalog.Partitioned {
		for _, child := range t.Children {
			all = append(all, WithPartitions(child)...)
		}
	}
	return all
}

// mayValidateApart reports whether the substeps, or else their undo, leave exactly what the archive's statement would.
func (b *builder) mayValidateApart(step *Step, t, other *catalog.Table) bool {
	switch {
	case b.serial || b.eventTriggers || b.stale:
		return false
	case other.Kind != catalog.Ordinary:
		// For each referenced partition the server picks a name, from those that are free at that moment.
		return false
	case t.Kind != catalog.Partitioned:
		return t.Kind == catalog.Ordinary
	case b.in.Catalog.Major < NotValidOnPartitionsSince || other.Family == t.Family:
		return false
	case b.done(ID{Build, step.Item.DumpID, 0}):
		return true // the partitions' keys of that name are an earlier run's
	}
	// Where a partition uses the name, the server picks another. Where it has
	// such a key already, that one is adopted, and the undo would drop it.
	return !slices.ContainsFunc(WithPartitions(t)[1:], func(partition *catalog.Table) bool {
		planned := b.table(partition)
		return slices.Contains(partition.Constraints, step.Shape.Name) || slices.Contains(planned.constraints, step.Shape.Name) ||
			slices.Contains(partition.References, other) || slices.Contains(planned.references, other)
	})
}

// needs returns the steps that a key must follow: those that fill its tables, and
// the unique indexes that it may bind to. Other indexes and keys can come later.
func (b *builder) needs(t, other *catalog.Table, key *stmt.AddForeignKey) []*Step {
	g := b.graph
	family := g.settled(&b.family(t).order)
	if t.Kind == catalog.Partitioned {
		// Every partition is locked, so there is no getting ahead of their indexes.
		family = g.join(b.family(t).order.group)
	}
	return []*Step{
		family, g.settled(&b.table(t).order),
		g.settled(&b.family(other).order), g.settled(&b.table(other).order),
		g.join(b.table(other).unique(key.Referenced).group),
	}
}

// addAfter places a substep that takes no place in the order of its tables. Its
// definition does, and follows it, so later steps keep their order against both.
func (b *builder) addAfter(build *Step, earlier []*Step) {
	for _, step := range earlier {
		link(step, build)
	}
	b.add(build, nil, true)
}
