package task

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// runTogetherOr tries a batch in one transaction, and calls replay if that
// leaves nothing. contended says that other sessions caused the failure.
func (r *Runner) runTogetherOr(batch []*Task, replay func(contended bool) error) error {
	// A replay would repeat what an event trigger did that no rollback undoes.
	replayable := !slices.ContainsFunc(batch, func(t *Task) bool { return t.Step.UnderEventTriggers })
	contended := false
	if replayable && !r.lastBatchFailed {
		failure, err := r.runTogether(batch)
		if failure == nil || err != nil {
			return err
		}
		contended = transient(failure)
	}
	err := replay(contended)
	r.lastBatchFailed = slices.ContainsFunc(batch, func(t *Task) bool { return len(t.Outcome.Failures) > 0 })
	return err
}

// ownedStatement is a statement among those of several tasks.
type ownedStatement struct {
	task      *Task
	statement Statement
}

// exchangeAll sends the statements in one round trip.
func (r *Runner) exchangeAll(all []ownedStatement) ([]Verdict, error) {
	requests := make([]wire.Request, len(all))
	for i, own := range all {
		requests[i] = own.statement.Request
	}
	results, err := r.Session.Exchange(requests...)
	verdicts := make([]Verdict, len(results))
	for i, result := range results {
		verdicts[i] = r.Judge(all[i].task, all[i].statement, result)
	}
	return verdicts, err
}

// runTogether returns the first failure, after which nothing of the batch remains.
// The replay sends the same settings again, so the remembered ones stay true.
func (r *Runner) runTogether(batch []*Task) (*diag.Failure, error) {
	var all []ownedStatement
	for _, t := range batch {
		statements := t.Statements
		if t.Condensed != nil {
			statements = t.Condensed
		}
		for _, st := range statements {
			all = append(all, ownedStatement{t, st})
		}
	}
	r.Session.Begin()
	verdicts, err := r.exchangeAll(all)
	if err != nil {
		return nil, err
	}
	for _, verdict := range verdicts {
		if verdict.Failure != nil {
			return verdict.Failure, r.Session.Rollback()
		}
	}
	for i, own := range all {
		_ = r.Settle(own.task, own.statement, verdicts[i]) // only a failure ends the run
	}
	if err := r.commitTasks(batch); err != nil {
		return nil, err
	}
	for _, t := range batch {
		if method := t.Outcome.Method; len(batch) > 1 && (method == graph.MethodSQL || method == graph.MethodCopy) {
			t.Outcome.Method = graph.MethodBatch
		}
	}
	return nil, nil
}

func (r *Runner) runOneByOne(batch []*Task) error {
	for _, t := range batch {
		if err := r.regime.runAlone(r, t); err != nil {
			return err
		}
	}
	return nil
}

// mayPipeline reports whether no statement's result decides what may follow,
// and whether any could be run again at the end under the same settings.
func mayPipeline(batch []*Task) bool {
	for i, t := range batch {
		for _, st := range t.Statements {
			if st.Data || st.Kind == sqlgen.Authorization || st.Kind == sqlgen.SetState && i > 0 {
				return false
			}
		}
	}
	return true
}

// runPipelined sends every statement at once, each to commit by itself.
func (r *Runner) runPipelined(batch []*Task) error {
	var all []ownedStatement
	for _, t := range batch {
		for _, st := range t.Statements {
			all = append(all, ownedStatement{t, st})
		}
	}
	verdicts, err := r.exchangeAll(all)
	if err != nil {
		return err
	}
	contended := false
	for _, t := range batch {
		for i, st := range t.Statements {
			verdict := verdicts[i]
			// Whatever failed after a transient error may have failed because of it.
			contended = contended || transient(verdict.Failure)
			if contended && verdict.Failure != nil {
				err = r.RunEach(t, []Statement{st})
			} else {
				err = r.Settle(t, st, verdict)
			}
			if err != nil {
				return err
			}
		}
		t.Outcome.Complete = true
		verdicts = verdicts[len(t.Statements):]
	}
	return nil
}
