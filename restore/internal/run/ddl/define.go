// Package ddl turns the steps that load no data into tasks: drops,
// definitions, the parts of an expansion, and ANALYZE.
package ddl

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// Definer makes tasks for any of an attempt's runners.
type Definer struct {
	Generator   *sqlgen.Generator
	Journal     *journal.Journal
	Tablespaces Tablespaces
	Notify      diag.Sink
}

// Task generates a step's statements for a runner. A fault in the archive
// becomes a task that ends the run, so that the tasks before it are still done.
func (d *Definer) Task(r *task.Runner, step *graph.Step) *task.Task {
	s, it, t := r.Session, step.Item, task.New(step)
	switch step.Action {
	case graph.Drop:
		d.Notify.Info("dropping " + it.Desc + " " + d.Generator.Encoding().ToUTF8(it.Tag))
		t.Statements = task.Statements(s, d.Generator.Drop(&s.State, it))
	case graph.Build:
		d.buildSubstep(r, t)
	case graph.Analyze:
		t.Statements = append(task.ResetUser(s), d.analyze(s.Server(), step.Table))
	default:
		d.Notify.Info("creating " + it.Desc + " " + d.Generator.Describe(it))
		if err := d.create(r, t); err != nil {
			t.Run = func() error { return err }
		}
	}
	return t
}

func (d *Definer) create(r *task.Runner, t *task.Task) error {
	s := r.Session
	it, failingSet := d.Tablespaces.apply(d.Generator, t.Step.Item)
	generated, err := d.Generator.Create(&s.State, it)
	if err != nil {
		return err
	}
	t.Statements = task.Statements(s, append(failingSet, generated...))
	switch {
	case d.AnySubstepBuilt(t.Step):
		d.finishExpansion(r, t)
	case d.continueEarlier(t):
	case d.wouldPublishLedger(it) && !r.InOuter(): // there it is unlogged already
		hideLedgerFirst(r, t)
	case it.Kind == kind.Database && d.Journal.State() == journal.Adopting:
		t.Statements = slices.DeleteFunc(t.Statements, isDefinition)
	default:
		t.Condensed = condense(it, t.Statements, s.IsUser(it.Owner.String))
	}
	return d.spareLargeObjects(r, t)
}

func isDefinition(st task.Statement) bool { return st.Kind == sqlgen.Definition }

func (d *Definer) analyze(server *catalog.Server, table *catalog.Table) task.Statement {
	// The partitions have steps of their own.
	only := ""
	if table.Kind == catalog.Partitioned && server.Major() >= 18 {
		only = "ONLY "
	}
	return task.SQL("ANALYZE "+only+d.Generator.Relation(table.Name), sqlgen.Definition)
}
