package task

import (
	"cmp"
	"fmt"
	"time"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

const (
	maxRetries = 5
	retryPause = 50 * time.Millisecond

	// CheckDeferred raises, inside a transaction of ours, the errors that a
	// statement on its own would raise at its commit.
	CheckDeferred = "SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED"
)

// Runner runs tasks on one session, and tells the journal how they went.
type Runner struct {
	Session *session.Session

	journal *journal.Journal
	regime  Regime
	addRows func(int64)
	// lastBatchFailed predicts that the next one will too, as when a schema is restored twice.
	lastBatchFailed bool
}

// NewRunner takes over a session. addRows is told of rows as they are stored.
func NewRunner(s *session.Session, j *journal.Journal, regime Regime, addRows func(int64)) *Runner {
	regime.enter(s)
	return &Runner{Session: s, journal: j, regime: regime, addRows: addRows}
}

// SetRegime commits what the old regime holds open, and goes on under a new one.
func (r *Runner) SetRegime(next Regime) error {
	if err := r.regime.leave(r); err != nil {
		return err
	}
	r.regime = next
	next.enter(r.Session)
	return nil
}

// Close ends the session. What the regime still held open is rolled back.
func (r *Runner) Close() {
	if outer, ok := r.regime.(*Outer); ok {
		outer.rollBack(r.journal)
	}
	r.Session.Close()
}

// RunBatch runs tasks that have no Run, with the result that they would have one by one.
func (r *Runner) RunBatch(batch []*Task) error {
	if len(batch) == 0 {
		return nil
	}
	start := time.Now()
	err := r.regime.runBatch(r, batch)
	shareTime(batch, start)
	for _, t := range batch {
		r.journal.Add(t.Outcome)
	}
	return err
}

// RunAlone runs one task.
func (r *Runner) RunAlone(t *Task) error {
	t.Outcome.Start = time.Now()
	err := r.regime.runAlone(r, t)
	t.Release()
	t.Outcome.Elapsed = time.Since(t.Outcome.Start)
	r.journal.Add(t.Outcome)
	return err
}

// perform does a task's work, in whatever transaction the regime has arranged.
func (r *Runner) perform(t *Task) error {
	if t.Run != nil {
		return t.Run()
	}
	return r.RunEach(t, t.Statements)
}

// Commit ends a transaction of the task's own. With a ledger, the records are part of it.
func (r *Runner) Commit(records ...ledger.Record) error { return r.regime.commit(r, records) }

// CommitSoFar commits what a task has done so far, and goes on in a new transaction.
func (r *Runner) CommitSoFar(t *Task, records ...ledger.Record) error {
	if err := r.Commit(r.withEvidence(t, records...)...); err != nil {
		return err
	}
	t.CommittedRows = t.Outcome.Rows
	r.beginTask(t)
	return nil
}

// Records reports whether commits go into a ledger.
func (r *Runner) Records() bool {
	switch r.regime.(type) {
	case Recorded, Noted:
		return true
	}
	return false
}

// InOuter reports whether the work runs inside the transaction of -1 or
// --transaction-size. It then cannot commit, and its first failure ends the run.
func (r *Runner) InOuter() bool {
	_, outer := r.regime.(*Outer)
	return outer
}

// DefersChecks reports whether a load needs CheckDeferred. Without a trigger
// that could satisfy a deferred constraint, checking at once is the same and cheaper.
func (r *Runner) DefersChecks(t *Task) bool {
	return !r.InOuter() && !t.Step.Load.Inert && !t.Step.Load.Exact
}

// mayDeferChecks reports whether a script's own statement, which may store rows, runs in a transaction of ours.
func (r *Runner) mayDeferChecks(t *Task) bool {
	text := t.Step.Item.Text
	return r.Records() && r.Session.InTransaction() && text != nil && text.Class == stmt.Solitary && !t.Step.LoadsData()
}

// RunEach runs statements one after another, and accounts for each.
func (r *Runner) RunEach(t *Task, statements []Statement) error {
	for _, st := range statements {
		verdict, err := r.Execute(t, st)
		if err != nil {
			return err
		}
		if err := r.Settle(t, st, verdict); err != nil {
			return err
		}
	}
	return nil
}

// Verdict is how one statement went.
type Verdict struct {
	Rows     int64
	Failure  *diag.Failure
	warnings wire.Warnings
}

// Judge reads the server's answer to a statement.
func (r *Runner) Judge(t *Task, st Statement, result wire.Result) Verdict {
	verdict := r.judgeOutcome(t, st, result)
	verdict.warnings = result.Warnings
	return verdict
}

func (r *Runner) judgeOutcome(t *Task, st Statement, result wire.Result) Verdict {
	switch {
	case result.Err == nil && st.Request.Copy:
		return Verdict{Rows: result.Count, Failure: Miscount(t.Step.Load, st.Rows, result.Count)}
	case result.Err == nil:
		return Verdict{Rows: result.Count}
	case st.Request.Params != nil || st.Request.Copy && result.Err.Where != "":
		// The data is at fault, not the statement.
		return Verdict{Failure: r.Session.Failure(result.Err, "")}
	}
	return Verdict{Failure: r.Session.Failure(result.Err, st.Request.SQL)}
}

// Offer lets a shortcut do the work of a task's definitions, which then runs alone. A nil one changes nothing.
func (r *Runner) Offer(t *Task, shortcut func(sql string) (done bool, err error)) {
	if t.shortcut = shortcut; shortcut != nil && t.Run == nil {
		t.Run = func() error { return r.RunEach(t, t.Statements) }
	}
}

// Execute runs a statement until it succeeds or fails for reasons of its own. It accounts for nothing.
func (r *Runner) Execute(t *Task, st Statement) (Verdict, error) {
	if t.shortcut != nil && st.Kind == sqlgen.Definition {
		if done, err := t.shortcut(st.Request.SQL); done || err != nil {
			return Verdict{}, err
		}
	}
	s := r.Session
	// A statement whose failure ends the run needs a savepoint only for a second try.
	fatal := r.InOuter() || st.Request.Params != nil
	guarded := s.InTransaction() && (!fatal || s.SavepointRoom() > 0)
	if t.OneProcess && st.Kind == sqlgen.Definition && s.InTransaction() && !r.InOuter() {
		s.SendWithNext(s.WithoutParallelWorkers(""))
	}
	request := st.Request
	for tries := 0; ; tries++ {
		verdict, err := r.executeOnce(t, st, request, guarded)
		switch failure := verdict.Failure; {
		case err != nil || failure == nil || s.InTransaction() && !guarded:
			return verdict, err
		case lacksSharedMemory(failure) && request.SQL == st.Request.SQL && !st.Data:
			s.Notify().Warn("the server could not get shared memory for the parallel workers of "+s.Generator().Describe(t.Step.Item)+", so one process does the work",
				"to make it faster, enlarge /dev/shm; under Docker, with --shm-size")
			request.SQL = s.WithoutParallelWorkers(request.SQL)
		case r.InOuter():
			return verdict, nil
		case failure.SQLState == session.ActiveTransaction && s.InTransaction():
			return r.executeBetweenTransactions(t, st)
		case !transient(failure) || tries >= maxRetries:
			return verdict, nil
		default:
			time.Sleep(retryPause)
		}
	}
}

// executeOnce sends request in the place of a statement's own.
func (r *Runner) executeOnce(t *Task, st Statement, request wire.Request, guarded bool) (Verdict, error) {
	s := r.Session
	requests := []wire.Request{request}
	if st.Data && r.DefersChecks(t) || !st.Data && r.mayDeferChecks(t) {
		requests = append(requests, wire.Request{SQL: CheckDeferred})
	}
	if guarded {
		s.Savepoint()
	}
	results, err := s.Exchange(requests...)
	if err != nil {
		return Verdict{}, err
	}
	if results[0].Err == nil {
		results[0].Err = session.FirstError(results)
	}
	for _, check := range results[1:] {
		results[0].Warnings.Add(check.Warnings)
	}
	verdict := r.Judge(t, st, results[0])
	if guarded {
		s.EndSavepoint(verdict.Failure == nil)
	}
	return verdict, nil
}

// executeBetweenTransactions is for a statement that refuses to run inside one, such as CREATE DATABASE.
func (r *Runner) executeBetweenTransactions(t *Task, st Statement) (Verdict, error) {
	if err := r.Session.Commit(); err != nil {
		return Verdict{}, err
	}
	defer r.Session.Begin()
	return r.Execute(t, st)
}

// Settle accounts for a statement's final verdict, and returns an error if the run must end.
func (r *Runner) Settle(t *Task, st Statement, verdict Verdict) error {
	r.Warn(t, st.Line, verdict.warnings)
	writesObjects := st.Request.Params != nil
	if verdict.Failure == nil {
		if !st.IsSetting() {
			t.Outcome.Ran++
		}
		if st.Data && !writesObjects {
			t.Outcome.Rows += verdict.Rows
			r.addRows(verdict.Rows)
		}
		if st.Request.Copy {
			t.Outcome.Dropped += max(st.Rows-verdict.Rows, 0)
		}
		return nil
	}
	failure := *verdict.Failure
	if st.Setting != nil {
		failure.Line = st.Line
		return r.settleSetting(t, st.Setting, failure)
	}
	failure.DataLost = st.Data
	if !st.Request.Copy {
		failure.Line = st.Line
	}
	t.Outcome.Undefined = t.Outcome.Undefined || st.Kind == sqlgen.Definition
	stop := r.Fail(t, failure)
	switch {
	case st.Kind == sqlgen.Authorization:
		return fmt.Errorf("could not set the session user: %s", failure.Message)
	case writesObjects:
		return fmt.Errorf("could not write large objects: %s", failure.Message)
	}
	return stop
}

// settleSetting reports a SET of plain SQL once, however many connections repeat it.
func (r *Runner) settleSetting(t *Task, setting *psql.Setting, failure diag.Failure) error {
	if t.Step.Item.Text.Verbatim() {
		return r.Fail(t, failure) // it may be the script's own transaction that has failed
	}
	r.Session.State = sqlgen.State{}
	if !setting.Refuse() {
		return nil
	}
	return r.Fail(t, failure)
}

// Fail reports a failure of a task, and returns an error if the run must end.
func (r *Runner) Fail(t *Task, f diag.Failure) error {
	if t.Postpone != nil && t.Postpone(f) {
		t.Outcome.Key = ledger.Key{}
		return nil
	}
	return cmp.Or(r.journal.Fail(&t.Outcome, f), r.regime.stopAt(f))
}

// Warn passes on the warnings that a statement of plain SQL drew, as psql prints them. Call it only for
// the try that counts, so that a replay repeats none. A line of 0 stands for that of the task's entry.
func (r *Runner) Warn(t *Task, line int64, warnings wire.Warnings) {
	if it := t.Step.Item; len(warnings.First) > 0 && it != nil && it.Text != nil {
		r.Session.Warn(fmt.Sprint("line ", cmp.Or(line, it.Text.Line)), warnings, r.Session.Generator().Encoding().ToUTF8)
	}
}
