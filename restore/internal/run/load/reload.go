package load

import (
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/task"
)

// The SQLSTATEs of a row that may pass once other tables have their rows.
const (
	foreignKeyViolation = "23503"
	checkViolation      = "23514"
)

// arrangeReload lets a first load leave its work to the plan's Reload step. It
// reports whether t is such a step, and has nothing to do.
func (l *Loader) arrangeReload(t *task.Task) (needless bool) {
	step := t.Step
	if step.Action == graph.Reload {
		return l.cfg.Journal.Done(graph.IDOf(graph.Load, step.Item))
	}
	if step.Load.HasReload {
		t.Postpone = func(f diag.Failure) bool {
			if !f.DataLost || f.SQLState != foreignKeyViolation && f.SQLState != checkViolation || l.mayHaveDrawn() {
				return false
			}
			l.cfg.Notify.Info("table " + l.cfg.Generator.Describe(step.Item) + " will be tried again after the others: " + f.Message)
			return true
		}
	}
	return false
}

// A transaction keeps its lock on a sequence that it has drawn from, even after going back to a savepoint.
const drawnSQL = `SELECT FROM pg_locks l JOIN pg_class c ON c.oid = l.relation WHERE l.pid = pg_backend_pid() AND c.relkind = 'S'`

// mayHaveDrawn reports whether the load that failed has advanced a sequence, as a check's function can. A second try would do so again.
func (l *Loader) mayHaveDrawn() bool {
	answers, err := l.runner.Session.Inspect(drawnSQL)
	return err != nil || len(answers[0]) > 0
}
