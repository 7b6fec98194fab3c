package load

import (
	"github.com/pgrush/pgrush/restore/internal/graph"
	"github.com/pgrush/pgrush/restore/internal/ledger"
	"github.com/pgrush/pgrush/restore/internal/session"
)

// The SQLSTATEs of a row that may pass once other tables have their rows.
const (
	foreignKeyViolation = "23503"
	checkViolation      = "23514"
)

// arrangeReload lets a first load leave its work to the plan's Reload step. It
// reports whether t is such a step, and has nothing to do.
func (l *Loader) arrangeReload(t *session.Task) (needless bool) {
	step := t.Step
	if step.Action == graph.Reload {
		return l.cfg.Journal.Done(graph.IDOf(graph.Load, step.Item))
	}
	if step.Load.HasReload {
		t.Postpone = func(f ledger.Failure) bool {
			if !f.DataLost || f.SQLState != foreignKeyViolation && f.SQLState != checkViolation {
				return false
			}
			l.cfg.Notify.Info("table " + l.cfg.Generator.Describe(step.Item) + " will be tried again after the others: " + f.Message)
			return true
		}
	}
	return false
}
