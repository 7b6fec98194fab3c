package graph

import (
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Target returns the table that a data entry's rows are sent to, and how many
// columns its COPY lists: -1 if it has no COPY in the usual form.
func Target(d sqltext.Dialect, it *selection.Item) (table sqltext.Name, columns int) {
	if c, ok := stmt.ParseCopy(d, it.CopyStmt, it.Namespace.String); ok && !c.WithOIDs && !c.Options {
		return c.Table, len(c.Columns)
	}
	return it.Relation(), -1
}

func (b *builder) addLoad(it *selection.Item) {
	step := newStep(Load, it)
	var all uses
	known := false
	switch it.Kind {
	case kind.Blobs:
		all, known = b.largeObjectLoad(step), true
	case kind.TableData:
		all, known = b.tableLoad(step)
	}
	step.Load.Format = formatOf(it)
	// An inert table is new, and has no key that could refuse a row.
	step.Load.Sifted = it.Rows.Where != "" || it.Rows.Moved || it.Kind == kind.TableData && it.Rows.OnlyMissing && !step.Load.Inert
	known = known && it.Rows.Where == "" // a condition may read any table
	step.Alone = !step.Load.Inert || step.Load.Format == Inserts || step.Load.Sifted
	b.planReload(step)
	all.add(&b.allRows, writing)
	if it.Text != nil && it.Kind == kind.TableData && step.Load.Format == Inserts {
		all.add(&b.sequences, reading) // an edit may have left a column of any row to its default
	}
	b.add(step, all, known)
	if b.in.Pipe {
		if b.lastStream != nil {
			b.lastStream.NextStream = step
			step.Waits++
		}
		b.lastStream = step
	}
}

func formatOf(it *selection.Item) Format {
	switch {
	case it.Kind == kind.Blobs && it.Text == nil:
		return LargeObjects
	case it.CopyStmt == "":
		return Inserts
	}
	return CopyText
}

func (b *builder) largeObjectLoad(step *Step) uses {
	// Creating an object twice is an error, so only plain writes are shared out.
	step.Load = LoadPlan{Inert: true, MaySplit: !b.in.Generator.LoadCreatesLargeObjects()}
	if step.Item.Text != nil {
		// Plain SQL writes through a descriptor, whose position no rollback takes back.
		step.Load = LoadPlan{Exact: true}
	}
	for _, id := range step.Item.Dependencies {
		if group := b.in.Selection.ByID(id); group != nil && group.Kind == kind.BlobMetadata {
			return uses{{&b.largeObjects, writing}}
		}
	}
	// The old layout does not say which entries create its objects.
	return uses{{&b.largeObjects, exclusive}}
}

func (b *builder) tableLoad(step *Step) (all uses, known bool) {
	t, columns := b.facts.table, b.facts.columns
	if t == nil {
		step.Load.Reason = "the table does not exist"
		return nil, !b.stale
	}
	step.Table = t
	// INSERT data does not always say that it goes through the root.
	routed := t.Kind == catalog.Partitioned || b.facts.viaRoot || columns < 0 && len(t.Family.Members) > 1
	family := b.family(t)
	family.routed = family.routed || routed
	step.fills = []*Volume{b.volume(&b.table(t).volume), b.volume(&family.volume)}

	facts := b.receivers(t, routed)
	// Another user who disables the triggers may lack the right to.
	disabled := !routed && b.in.Generator.DisablesTriggers(step.Item) && b.in.Catalog.Superuser && b.in.Generator.Options().Superuser == ""
	exact := !b.stale && !family.altered && !facts.foreign && !facts.triggers
	step.Load.Exact = exact
	switch {
	case b.stale || family.altered || step.Item.CopyStmt != "" && columns < 0:
		step.Load.Reason = "other SQL runs before its data"
	case facts.foreign:
		step.Load.Reason = "it is not an ordinary table"
	case facts.extension:
		step.Load.Reason = "it belongs to an extension"
	case facts.triggers && (!disabled || columns < 0) || b.eventTriggers && b.in.Generator.DisablesTriggers(step.Item):
		step.Load.Reason = "it has triggers"
	case facts.rowSecurity:
		step.Load.Reason = "it has row security"
	case !facts.created && (columns < 0 || routed || facts.defaults && columns != t.Columns):
		step.Load.Reason = "this run did not create it"
	case facts.created && usesDefaults(step.Item, columns, t):
		step.Load.Reason = "its rows leave out columns"
	default:
		step.Load = b.shortcuts(t, facts, routed, columns >= 0)
		step.Load.Exact = exact
		if routed {
			// With a unique index, two loads could wait for each other's rows.
			all.add(&family.order, routing)
			if facts.unique || len(facts.references) > 0 {
				return nil, false
			}
		} else {
			b.useOnly(&all, t, exclusive)
		}
		for _, referenced := range facts.references {
			b.useTable(step, &all, referenced, reading)
		}
		return all, !facts.userCode
	}
	return nil, false
}

func (b *builder) shortcuts(t *catalog.Table, facts receivers, routed, isCopy bool) LoadPlan {
	plan := LoadPlan{Inert: facts.created && !facts.userCode && !facts.unique && len(facts.references) == 0}
	switch {
	case !facts.created:
		plan.Reason = "this run did not create it"
	case facts.otherMethod:
		plan.Inert, plan.Reason = false, "its access method is not heap"
	case routed:
		plan.Reason = "it loads through its partition root"
	case !isCopy:
		plan.Reason = "its data is INSERT statements"
	case t.Referenced:
		plan.Reason = "a foreign key references it"
	case b.in.Catalog.Publications:
		plan.Reason = "the database has a publication"
	case !t.Truncatable:
		plan.Reason = "the user may not truncate it"
	case facts.userCode:
		plan.MayFreeze, plan.Reason = true, "its rows pass through user code"
	case !plan.Inert:
		plan.MayFreeze, plan.Reason = true, "it already has a unique index or foreign key"
	default:
		plan.MayFreeze, plan.MaySplit = true, true
	}
	return plan
}

// receivers sums up the tables that a load's rows can land in.
type receivers struct {
	created, foreign, extension, otherMethod          bool
	defaults, userCode, triggers, rowSecurity, unique bool
	references                                        []*catalog.Table
}

func (b *builder) receivers(t *catalog.Table, routed bool) receivers {
	family := b.family(t)
	if family.all == nil {
		family.all = b.sum(t.Family.Members)
	}
	if routed {
		return *family.all
	}
	own := b.sum([]*catalog.Table{t})
	// A partition checks its ancestors' partition keys too.
	own.userCode = family.all.userCode
	return *own
}

func (b *builder) sum(tables []*catalog.Table) *receivers {
	r := &receivers{created: true}
	for _, t := range tables {
		r.created = r.created && b.in.Created[t.Name]
		r.foreign = r.foreign || t.Kind != catalog.Ordinary && t.Kind != catalog.Partitioned
		r.extension = r.extension || t.Extension
		r.otherMethod = r.otherMethod || t.OtherMethod
		r.defaults = r.defaults || t.Defaults
		r.userCode = r.userCode || t.UserCode
		r.triggers = r.triggers || t.Triggers
		r.rowSecurity = r.rowSecurity || t.RowSecurity
		r.unique = r.unique || t.Unique
		r.references = append(r.references, t.References...)
	}
	return r
}
