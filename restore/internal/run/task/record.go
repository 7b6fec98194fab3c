package task

import (
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// withEvidence adds to some records of a task those of its data.
func (r *Runner) withEvidence(t *Task, records ...ledger.Record) []ledger.Record {
	if t.Evidence == nil || !r.journal.State().HasLedger() || t.Outcome.Key == (ledger.Key{}) {
		return records
	}
	return append(records, t.Evidence()...)
}

// progressOf returns the records of a task that is committed half done.
func (r *Runner) progressOf(t *Task) []ledger.Record {
	if t.Progress == nil || t.Outcome.Ran == 0 {
		return nil
	}
	return r.withEvidence(t, t.Progress()...)
}

// Note commits records that belong to no task, if the server takes them. In an outer transaction they wait for its end.
func (r *Runner) Note(records []ledger.Record) error {
	if outer, ok := r.regime.(*Outer); ok {
		outer.records = append(outer.records, records...)
		return nil
	}
	if len(records) == 0 {
		return nil
	}
	r.Session.Begin()
	return r.Session.CommitWhetherRecorded(records, r.journal.NoteUnrecorded)
}

// runGuarded replays a batch under a ledger, some tasks to a transaction and each statement with a savepoint.
func (r *Runner) runGuarded(batch []*Task) error {
	for len(batch) > 0 {
		count, statements := 1, len(batch[0].Statements)
		for ; count < len(batch) && statements+len(batch[count].Statements) <= session.MaxSubtransactions; count++ {
			statements += len(batch[count].Statements)
		}
		done, err := r.tryGuarded(batch[:count])
		if !done && err == nil {
			err = r.runOneByOne(batch[:count])
		}
		if err != nil {
			return err
		}
		batch = batch[count:]
	}
	return nil
}

// tryGuarded leaves nothing, and reports false, if a statement may fare better by itself.
func (r *Runner) tryGuarded(tasks []*Task) (done bool, err error) {
	var all []ownedStatement
	var requests []wire.Request
	for _, t := range tasks {
		for _, st := range t.Statements {
			all = append(all, ownedStatement{t, st})
			requests = append(requests, st.Request, wire.Request{SQL: session.KeepSQL}, wire.Request{SQL: session.TakeBackSQL})
		}
	}
	r.Session.Begin()
	r.Session.Savepoint()
	results, err := r.Session.Exchange(requests...)
	if err != nil {
		return false, err
	}
	verdicts := make([]Verdict, len(all))
	for i, own := range all {
		verdicts[i] = r.Judge(own.task, own.statement, results[3*i])
		if f := verdicts[i].Failure; f != nil && (transient(f) || lacksResource(*f) || f.SQLState == session.ActiveTransaction) {
			return false, r.Session.Rollback()
		}
	}
	for i, own := range all {
		if err := r.Settle(own.task, own.statement, verdicts[i]); err != nil {
			return false, err
		}
	}
	return true, r.commitTasks(tasks)
}

// commitTasks ends the transaction that holds the work of some tasks.
func (r *Runner) commitTasks(tasks []*Task) error {
	var records []ledger.Record
	for _, t := range tasks {
		records = append(records, r.withEvidence(t, t.Outcome.Record())...)
	}
	if err := r.Commit(records...); err != nil {
		return err
	}
	for _, t := range tasks {
		t.Outcome.Complete = true
	}
	return nil
}
