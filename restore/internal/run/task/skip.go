package task

import (
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/option"
)

// SkipData reports whether a task's rows must stay out of their table, and then makes the task say why.
// If that is an error, the task must call fail when it runs.
func (r *Runner) SkipData(t *Task, gen *sqlgen.Generator, load option.Load, notify diag.Sink) (skipped bool, fail func() error) {
	switch it := t.Step.Item; {
	case load.NoDataForFailedTables && r.journal.TableFailed(it):
		notify.Info("table " + gen.Describe(it) + " could not be created, will not restore its data")
	case r.journal.OldTableStayed(it):
		fail = func() error { return r.Fail(t, journal.OldTableFailure(gen.Describe(it))) }
	default:
		return false, nil
	}
	t.Outcome.Method = graph.MethodSkipped
	return true, fail
}
