package ddl

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
)

// buildSubstep runs one substep of an expansion. A substep that fails is not reported: the fallback will be.
func (d *Definer) buildSubstep(r *task.Runner, t *task.Task) {
	s, step := r.Session, t.Step
	key := t.Outcome.Key
	t.Outcome.Key = ledger.Key{} // until there is something to remember
	if step.Substep > 0 && !d.Journal.Done(graph.IDOf(graph.Build, step.Item)) {
		return
	}
	substep := step.Expansion.Substeps[step.Substep]
	d.Notify.Info(substep.Doing + " " + step.Item.Desc + " " + d.Generator.Describe(step.Item))
	it, _ := d.Tablespaces.apply(d.Generator, step.Item)
	settings := task.Statements(s, d.Generator.Prepare(&s.State, it))
	t.Run = func() error {
		if err := r.RunEach(t, settings); err != nil {
			return err
		}
		if built, err := try(r, t, substep.SQL); !built {
			return err
		}
		t.Outcome.Key = key
		// The task has the ledger's transaction. The undo is noted before its commit, so that no interruption can come between them.
		if substep.Undo != "" {
			d.Journal.AddUndo(journal.KeyOf(graph.IDOf(graph.Define, it)), journal.Undo{SQL: substep.Undo, Leftover: substep.Leftover})
		}
		return nil
	}
}

// AnySubstepBuilt reports whether a definition has an expansion to finish or undo.
func (d *Definer) AnySubstepBuilt(step *graph.Step) bool {
	return step.Action == graph.Define && len(d.builtSubsteps(step)) > 0
}

func (d *Definer) builtSubsteps(step *graph.Step) (built []graph.Substep) {
	if step.Expansion == nil {
		return nil
	}
	for i, substep := range step.Expansion.Substeps {
		if d.Journal.Done(graph.ID{Action: graph.Build, DumpID: step.Item.DumpID, Substep: i}) {
			built = append(built, substep)
		}
	}
	return built
}

// finishExpansion replaces the archive's own statement among the task's, and keeps it as the fallback.
func (d *Definer) finishExpansion(r *task.Runner, t *task.Task) {
	expansion, built := t.Step.Expansion, d.builtSubsteps(t.Step)
	own := slices.IndexFunc(t.Statements, isDefinition)
	t.Run = func() error {
		if err := r.RunEach(t, t.Statements[:own]); err != nil {
			return err
		}
		if len(built) == len(expansion.Substeps) {
			finished, err := try(r, t, expansion.Finish)
			if err != nil {
				return err
			}
			if finished {
				d.Journal.DropUndo(t.Outcome.Key)
				t.Outcome.Method = expansion.Method
				return r.RunEach(t, t.Statements[own+1:])
			}
		}
		if err := r.RunEach(t, undos(built)); err != nil {
			return err
		}
		d.Journal.DropUndo(t.Outcome.Key)
		return r.RunEach(t, t.Statements[own:])
	}
}

// try runs a statement whose failure is not reported. Only one that succeeds has its warnings printed.
func try(r *task.Runner, t *task.Task, sql string) (succeeded bool, err error) {
	if sql == "" {
		return true, nil
	}
	st := task.SQL(sql, sqlgen.Definition)
	verdict, err := r.Execute(t, st)
	if err != nil || verdict.Failure != nil {
		return false, err
	}
	return true, r.Settle(t, st, verdict)
}

func undos(built []graph.Substep) (statements []task.Statement) {
	for _, substep := range slices.Backward(built) {
		if substep.Undo != "" {
			statements = append(statements, task.SQL(substep.Undo, sqlgen.Drop))
		}
	}
	return statements
}
