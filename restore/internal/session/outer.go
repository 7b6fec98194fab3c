package session

import "github.com/pgrush/pgrush/restore/internal/ledger"

// Outer is the transaction that -1 or --transaction-size keeps open across
// tasks. Any failure in it ends the run, so statements are pipelined and never
// replayed. It commits where pg_restore's would, so that the same work survives.
type Outer struct {
	// Size is the actions after which it commits and begins anew; 0 is no limit.
	Size int
	// Actions counts as pg_restore does: see sqlgen.Statement.
	Actions int

	steps []ledger.Key // since the last commit
}

func (o *Outer) enter(s *Session)            { s.begin("BEGIN") }
func (o *Outer) stopAt(ledger.Failure) error { return nil }
func (o *Outer) uncommitted() []ledger.Key   { return o.steps }

func (o *Outer) commit(r *Runner, _ []ledger.Record) error { return r.Session.Commit() }

func (o *Outer) leave(r *Runner) error {
	// Deferred constraints make this commit one that can fail.
	refusal, err := r.Session.tryCommit()
	if err != nil {
		return err
	}
	if refusal != nil {
		return r.journal.FailSession(*r.Session.Failure(refusal, "COMMIT"))
	}
	o.Actions, o.steps = 0, nil
	return nil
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
	t.Outcome.Complete = true
	o.Actions++
	for _, st := range t.Statements {
		o.Actions += st.actions
	}
	return o.commitIfFull(r)
}

func (o *Outer) runBatch(r *Runner, batch []*Task) error {
	var unsent []ownedStatement
	var ending []*Task // whose last statement is among the unsent
	send := func() error {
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
			t.Outcome.Complete = true
		}
		unsent, ending = nil, nil
		return o.commitIfFull(r)
	}
	for _, t := range batch {
		for _, st := range t.Statements {
			unsent = append(unsent, ownedStatement{t, st})
			o.Actions += st.actions
			if st.perObject && o.full() {
				if err := send(); err != nil {
					return err
				}
			}
		}
		ending = append(ending, t)
		o.Actions++
		if o.full() {
			if err := send(); err != nil {
				return err
			}
		}
	}
	return send()
}
