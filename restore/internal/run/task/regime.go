package task

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// Regime decides when a Runner commits. It marks a task complete, and only once it is.
type Regime interface {
	enter(*session.Session)
	leave(*Runner) error
	runBatch(*Runner, []*Task) error
	runAlone(*Runner, *Task) error
	// commit ends a task's own transaction, with whatever must commit along with its work.
	commit(*Runner, []ledger.Record) error
	// stopAt returns an error if the regime cannot go on after a failure.
	stopAt(diag.Failure) error
}

// Autocommit is pg_restore's default: each statement commits by itself. Only a
// load gets a transaction, so that a table is never left half loaded.
type Autocommit struct{}

func (Autocommit) enter(*session.Session)    {}
func (Autocommit) leave(*Runner) error       { return nil }
func (Autocommit) stopAt(diag.Failure) error { return nil }

func (Autocommit) commit(r *Runner, _ []ledger.Record) error { return r.Session.Commit() }

func (Autocommit) runBatch(r *Runner, batch []*Task) error {
	return r.runTogetherOr(batch, func(contended bool) error {
		if contended || r.journal.ExitsOnError() || !mayPipeline(batch) {
			return r.runOneByOne(batch)
		}
		return r.runPipelined(batch)
	})
}

func (Autocommit) runAlone(r *Runner, t *Task) error {
	if !t.Step.LoadsData() {
		err := r.perform(t)
		t.Outcome.Complete = err == nil
		return err
	}
	return r.runKeepingWork(t)
}

// Recorded gives every task a transaction, which also holds its record in the
// ledger. A task that stops the run leaves nothing, since it will be tried again.
type Recorded struct{}

func (Recorded) enter(*session.Session) {}
func (Recorded) leave(*Runner) error    { return nil }

// stopAt leaves a step for the next run if the server lacked a resource. Going
// on would put triggers and keys in the way of a load that is yet to be repeated.
func (Recorded) stopAt(f diag.Failure) error {
	if !lacksResource(f) {
		return nil
	}
	return fmt.Errorf("stopped, because the server ran short of a resource: %s; put that right and run the same command again, which continues from here", f.Message)
}

func (Recorded) commit(r *Runner, records []ledger.Record) error {
	return r.Session.CommitRecorded(records)
}

func (Recorded) runBatch(r *Runner, batch []*Task) error {
	return r.runTogetherOr(batch, func(contended bool) error {
		underEventTriggers := slices.ContainsFunc(batch, func(t *Task) bool { return t.Step.UnderEventTriggers })
		if contended || underEventTriggers || r.journal.ExitsOnError() || !mayPipeline(batch) {
			return r.runOneByOne(batch)
		}
		return r.runGuarded(batch)
	})
}

func (Recorded) runAlone(r *Runner, t *Task) error {
	r.beginTask(t)
	return r.endTask(t, r.perform(t))
}

// Noted is Recorded for a ledger that nobody has asked for. It ends as
// Autocommit does: after any failure, and also if the ledger cannot be written.
type Noted struct{ Recorded }

func (Noted) stopAt(diag.Failure) error { return nil }

func (Noted) commit(r *Runner, records []ledger.Record) error {
	return r.Session.CommitWhetherRecorded(records, r.journal.NoteUnrecorded)
}

func (Noted) runAlone(r *Runner, t *Task) error { return r.runKeepingWork(t) }

// runKeepingWork gives a task a transaction. Like pg_restore, it keeps what came
// before an error that stops the run. A later run goes on at the statement that failed.
func (r *Runner) runKeepingWork(t *Task) error {
	r.beginTask(t)
	err := r.perform(t)
	if _, stopped := errors.AsType[*journal.StopError](err); !stopped {
		return r.endTask(t, err)
	}
	if commitErr := r.Commit(r.progressOf(t)...); commitErr != nil {
		return r.endTask(t, commitErr)
	}
	return err
}

// beginTask opens a transaction that is the task's own.
func (r *Runner) beginTask(t *Task) {
	r.Session.Begin()
	if plan := t.Step.Load; plan.Exact && !plan.Inert {
		r.Session.SendWithNext("SET CONSTRAINTS ALL IMMEDIATE")
	}
}

// endTask commits a task's own transaction, unless err has ended the attempt.
func (r *Runner) endTask(t *Task, err error) error {
	if err == nil {
		err = r.Commit(r.withEvidence(t, t.Outcome.Record())...)
	}
	if err != nil {
		t.Outcome.Rows = t.CommittedRows
	}
	t.Outcome.Complete = err == nil
	return err
}
