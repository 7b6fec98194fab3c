package task

import (
	"fmt"
	"time"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// Statement is one query of those that pg_restore would send. Each fails alone.
type Statement struct {
	Request wire.Request
	Kind    sqlgen.Kind
	// Data says that it stores rows or large objects. Rows is how many a COPY holds.
	Data bool
	Rows int64
	// These are for plain SQL; see sqlgen.Statement.
	Line    int64
	Setting *psql.Setting

	// These are for --transaction-size; see sqlgen.Statement.
	actions   int
	perObject bool
}

// SQL returns a statement of the given kind.
func SQL(sql string, kind sqlgen.Kind) Statement {
	return Statement{Request: wire.Request{SQL: sql}, Kind: kind}
}

// IsSetting reports whether the statement only prepares the session for those that follow.
func (st Statement) IsSetting() bool {
	return !st.Data && (st.Kind == sqlgen.SetState || st.Kind == sqlgen.Authorization)
}

// Task is a step made ready for one session. Tasks must run in the order in
// which they were made, since each assumes the settings of those before it.
type Task struct {
	Step    *graph.Step
	Outcome journal.Outcome

	Statements []Statement
	// Condensed, if set, is fewer statements that have the same effect if all succeed.
	Condensed []Statement
	// Run, if set, does what a list of statements cannot: it streams, or it
	// branches. Such a task never joins a batch.
	Run func() error

	// OneProcess says that the server has no core to spare for parallel workers.
	OneProcess bool

	// shortcut, if set, is offered each definition before the server is.
	shortcut func(sql string) (done bool, err error)

	// Postpone, if set, takes the failures after which the step is to be tried
	// again later. Such a failure is not reported, and the step is not done.
	Postpone func(diag.Failure) bool
	// CommittedRows is the part of Outcome.Rows that stays if the task is cut short.
	CommittedRows int64

	// Progress, if set, returns the records from which a later run can go on, if the task is committed half done.
	Progress func() []ledger.Record
	// Evidence, if set, returns the records that say which data the task has read.
	Evidence func() []ledger.Record

	// Release lets go of the task's data. It may be called again.
	Release func()
	// Stored, if set, counts the archive bytes that the task has read.
	Stored func() int64
}

// New returns a task that does nothing yet.
func New(step *graph.Step) *Task {
	outcome := journal.Outcome{Key: journal.KeyOf(step.ID()), Item: step.Item, Method: graph.MethodSQL}
	return &Task{Step: step, Outcome: outcome, Release: func() {}}
}

// Requests returns what is sent for the statements.
func Requests(statements []Statement) []wire.Request {
	requests := make([]wire.Request, len(statements))
	for i := range statements {
		requests[i] = statements[i].Request
	}
	return requests
}

// Miscount returns a failure if the server stored other rows than a COPY held.
func Miscount(plan graph.LoadPlan, sent, stored int64) *diag.Failure {
	if stored == sent || stored < sent && !plan.Exact {
		return nil
	}
	return &diag.Failure{
		Message: fmt.Sprintf("the server stored %d rows of the %d that were sent, so none were kept", stored, sent),
		Hint:    "The archive's data is damaged: run pgrush --verify.",
	}
}

// shareTime divides a batch's time evenly, since the server does not say who used it.
func shareTime(batch []*Task, start time.Time) {
	share := time.Since(start) / time.Duration(len(batch))
	for i, t := range batch {
		t.Outcome.Start, t.Outcome.Elapsed = start.Add(share*time.Duration(i)), share
	}
}

// Statements makes generated SQL ready for a session.
func Statements(s *session.Session, generated []sqlgen.Statement) []Statement {
	statements := make([]Statement, 0, len(generated))
	for _, g := range s.Fit(generated) {
		statements = append(statements, Statement{Request: wire.Request{SQL: g.SQL}, Kind: g.Kind, Line: g.Line, Setting: g.Setting, actions: g.Actions, perObject: g.PerObject})
	}
	return statements
}

// ResetUser returns what takes a session back to the user that it connected as, if it may have left.
func ResetUser(s *session.Session) []Statement {
	if !s.MayHaveSwitchedUser() {
		return nil
	}
	s.State = sqlgen.State{}
	return []Statement{SQL("SET SESSION AUTHORIZATION DEFAULT;", sqlgen.Authorization)}
}
