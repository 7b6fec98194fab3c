package task

import (
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// Outer is the transaction that -1 or --transaction-size keeps open across
// tasks. Any failure in it ends the run, so statements are pipelined and never
// replayed. It commits where pg_restore's would, so that the same work survives.
// If there is a ledger, each commit holds the records of its steps.
type Outer struct {
	// Size is the actions after which it commits and begins anew; 0 is no limit.
	Size int
	// Actions counts as pg_restore does: see sqlgen.Statement.
	Actions int

	// These are of the open transaction.
	steps      []ledger.Key
	records    []ledger.Record
	onRollback []func()
}

func (o *Outer) enter(s *session.Session)  { s.BeginAtDefaultLevel() }
func (o *Outer) stopAt(diag.Failure) error { return nil }

func (o *Outer) commit(r *Runner, _ []ledger.Record) error { return r.Session.Commit() }

func (o *Outer) leave(r *Runner) error {
	err := o.commitSteps(r)
	// Deferred constraints make this commit one that can fail.
	if refusal, _ := errors.AsType[*pgconn.PgError](err); session.IsServerError(err) {
		return r.journal.FailSession(*r.Session.Failure(refusal, "COMMIT"))
	}
	if err == nil {
		*o = Outer{Size: o.Size}
	}
	return err
}

func (o *Outer) commitSteps(r *Runner) error {
	s := r.Session
	if len(o.records) == 0 || !r.journal.State().HasLedger() {
		return s.Commit()
	}
	if s.MayHaveSwitchedUser() { // deferred triggers must not run as the ledger's user
		if err := s.Exec("SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
			return err
		}
	}
	return s.CommitWhetherRecorded(o.records, r.journal.NoteUnrecorded)
}

// complete ends a task. Its work stands or falls with the transaction.
func (o *Outer) complete(r *Runner, t *Task) {
	t.Outcome.Complete = true
	if r.journal.State().HasLedger() {
		o.records = append(o.records, r.withEvidence(t, t.Outcome.Record())...)
	}
}

// rollBack follows a session that has closed with the transaction open.
func (o *Outer) rollBack(j *journal.Journal) {
	j.RolledBack(o.steps)
	for _, forget := range o.onRollback {
		forget()
	}
}

// Guarded runs SQL of our own whose failure must not spoil an outer transaction.
// If the SQL succeeds and that transaction is never committed, Close calls rolledBack.
func (r *Runner) Guarded(work func() error, rolledBack func()) error {
	outer, ok := r.regime.(*Outer)
	if !ok {
		return work()
	}
	r.Session.Savepoint()
	err := work()
	r.Session.EndSavepoint(err == nil)
	if err == nil {
		outer.onRollback = append(outer.onRollback, rolledBack)
	}
	return err
}

// Outside runs work that commits by itself. An outer transaction is committed first, and another follows.
func (r *Runner) Outside(work func() error) error {
	if err := r.regime.leave(r); err != nil {
		return err
	}
	defer r.regime.enter(r.Session)
	return work()
}

func (o *Outer) full() bool { return o.Size > 0 && o.Actions >= o.Size }

func (o *Outer) commitIfFull(r *Runner) error {
	if !o.full() {
		return nil
	}
	return r.SetRegime(o)
}

func (o *Outer) runAlone(r *Runner, t *Task) error {
	o.steps = append(o.steps, t.Outcome.Key)
	if err := r.perform(t); err != nil {
		return err
	}
	o.complete(r, t)
	o.Actions++
	for _, st := range t.Statements {
		o.Actions += st.actions
	}
	return o.commitIfFull(r)
}

func (o *Outer) runBatch(r *Runner, batch []*Task) error {
	var unsent []ownedStatement
	var ending []*Task // whose last statement is among the unsent
	// begun is a task that is to be committed half done, or nil.
	send := func(begun *Task) error {
		for _, t := range ending {
			o.steps = append(o.steps, t.Outcome.Key)
		}
		verdicts, err := r.exchangeAll(unsent)
		if err != nil {
			return err
		}
		for i, own := range unsent {
			if err := r.Settle(own.task, own.statement, verdicts[i]); err != nil {
				return err
			}
		}
		for _, t := range ending {
			o.complete(r, t)
		}
		if begun != nil {
			o.records = append(o.records, r.progressOf(begun)...)
		}
		unsent, ending = nil, nil
		return o.commitIfFull(r)
	}
	for _, t := range batch {
		for _, st := range t.Statements {
			unsent = append(unsent, ownedStatement{t, st})
			o.Actions += st.actions
			if st.perObject && o.full() {
				if err := send(t); err != nil {
					return err
				}
			}
		}
		ending = append(ending, t)
		o.Actions++
		if o.full() {
			if err := send(nil); err != nil {
				return err
			}
		}
	}
	return send(nil)
}
