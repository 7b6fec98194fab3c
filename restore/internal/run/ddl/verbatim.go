package ddl

import (
	"context"
	"errors"
	"io"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
	"github.com/pgrush/pgrush/restore/option"
)

// This file runs the part of a script that has its session to itself.
//
// Once a script opens a transaction, makes a temporary table or runs code that
// may do so, nothing can be added around its statements, and none can move to
// another connection. So they are sent just as psql sends them. They are still
// pipelined, which saves a round trip for each, and commit without waiting.

// The bounds of one round trip.
const (
	maxStatements = 1024
	maxBytes      = 256 << 10
)

// VerbatimConfig is what a task needs of its run.
type VerbatimConfig struct {
	Archive   *input.Archive
	Generator *sqlgen.Generator
	Journal   *journal.Journal
	Load      option.Load
	Notify    diag.Sink
}

// sender sends the statements of one task.
type sender struct {
	cfg    VerbatimConfig
	runner *task.Runner
	task   *task.Task

	unsent      []task.Statement
	unsentBytes int
	buffer      []byte // for rows
}

// VerbatimTask returns the task for an entry and its data. Its step must be a
// definition, which gets no transaction of its own. ctx covers all reading.
func VerbatimTask(ctx context.Context, cfg VerbatimConfig, r *task.Runner, step *graph.Step) *task.Task {
	t := task.New(step)
	if step.Item.HasStream() {
		t.Outcome.Key = journal.KeyOf(graph.IDOf(graph.Load, step.Item))
	}
	s := &sender{cfg: cfg, runner: r, task: t}
	t.Run = func() error {
		if skipped, fail := r.SkipData(t, cfg.Generator, cfg.Load, cfg.Notify); fail != nil {
			return fail()
		} else if skipped {
			return nil
		}
		if err := s.entry(ctx); err != nil {
			return err
		}
		return s.flush()
	}
	return t
}

func (s *sender) entry(ctx context.Context) error {
	gen, state, it := s.cfg.Generator, &s.runner.Session.State, s.task.Step.Item
	if !it.HasStream() {
		statements, err := gen.Create(state, it)
		if err != nil {
			return err
		}
		return s.addAll(statements)
	}
	if err := s.addAll(gen.BeforeData(state, it)); err != nil {
		return err
	}
	data, err := s.cfg.Archive.Open(ctx, it.Entry)
	if err != nil {
		return err
	}
	defer func() { _ = data.Close() }() // whatever matters was reported by reading
	if it.Text.Data.Kind == psql.CopyRows {
		err = s.copyRows(it.CopyStmt, it.Text.Line, it.Masked(data))
	} else {
		err = s.script(psql.NewReader(data.Next, it.Text.Data.Dialect, it.Text.Data.Line))
	}
	if err != nil {
		return err
	}
	return s.addAll(gen.AfterData(state, it))
}

func (s *sender) script(script *psql.Reader) error {
	for {
		e, err := script.Next()
		switch {
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is damage, not the end
			return nil
		case err != nil:
		case e.Kind != psql.SQL:
		case s.runner.InOuter() && stmt.ControlOf(script.Dialect(), string(e.Text)).Ends():
			err = psql.Refusef(e.Line, "the script ends a transaction of its own; leave out -1 (--single-transaction)")
		case e.HasRows:
			err = s.copyRows(string(e.Text), e.Line, rowsOf{script})
		default:
			err = s.add(task.Statement{Request: wire.Request{SQL: string(e.Text)}, Kind: sqlgen.Definition, Line: e.Line, Data: e.Is("INSERT")})
		}
		if err != nil {
			return err
		}
	}
}

// rowsOf is the data of the COPY that a script has reached.
type rowsOf struct{ script *psql.Reader }

func (r rowsOf) Next() ([]byte, error) { return r.script.Rows() }

func (s *sender) addAll(generated []sqlgen.Statement) error {
	for _, st := range task.Statements(s.runner.Session, generated) {
		if err := s.add(st); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) add(st task.Statement) error {
	s.unsent = append(s.unsent, st)
	s.unsentBytes += len(st.Request.SQL)
	// What follows a failure in a pipeline runs all the same, unless that has spoilt the transaction of -1.
	mustSeeEach := s.cfg.Journal.ExitsOnError() && !s.runner.InOuter()
	if mustSeeEach || len(s.unsent) == maxStatements || s.unsentBytes >= maxBytes {
		return s.flush()
	}
	return nil
}

func (s *sender) flush() error {
	r, statements := s.runner, s.unsent
	s.unsent, s.unsentBytes = s.unsent[:0], 0
	results, err := r.Session.Exchange(task.Requests(statements)...)
	for i := 0; err == nil && i < len(results); i++ {
		err = r.Settle(s.task, statements[i], r.Judge(s.task, statements[i], results[i]))
	}
	return err
}

// copyRows leaves the COPY unfinished if its data is cut, and the end of the run then takes it back.
func (s *sender) copyRows(sql string, line int64, rows copytext.Source) error {
	if err := s.flush(); err != nil {
		return err
	}
	stream, result, err := s.runner.Session.StartCopy(sql)
	if stream != nil {
		result, err = s.send(stream, copytext.NewCutter(rows))
	}
	if err != nil {
		return err
	}
	st := task.Statement{Request: wire.Request{SQL: sql}, Data: true, Line: line}
	verdict := s.runner.Judge(s.task, st, result)
	if verdict.Failure != nil {
		st.Line += journal.RowOf(*verdict.Failure, s.cfg.Generator.Dialect(), sql)
	}
	return s.runner.Settle(s.task, st, verdict)
}

func (s *sender) send(stream wire.Copy, cutter *copytext.Cutter) (wire.Result, error) {
	if s.buffer == nil {
		s.buffer = make([]byte, maxBytes)
	}
	for {
		piece, err := cutter.Fill(s.buffer)
		if err != nil {
			return wire.Result{}, err
		}
		if !stream.Send(piece.Data) || piece.Last {
			return stream.Finish()
		}
	}
}

// RefusePooler returns an error if the session cannot be left to a script from the given line on.
func RefusePooler(s *session.Session, line int64) error {
	if !s.Pooled() {
		return nil
	}
	return PoolerRefusal(line)
}

// PoolerRefusal is the error of RefusePooler.
func PoolerRefusal(line int64) error {
	return psql.Refusef(line, "from here on the script may rely on its session, which a transaction pooler shares with other clients; %s", psql.AvoidPooler)
}

// noTransaction is the SQLSTATE of a savepoint outside a transaction.
const noTransaction = "25P01"

// EndVerbatim makes a session fit for pgrush's own statements again. A transaction that
// the script left open is rolled back, as it is when psql exits.
func EndVerbatim(r *task.Runner, j *journal.Journal) error {
	if r.InOuter() {
		return r.Session.Exec("RESET SESSION AUTHORIZATION")
	}
	results, err := r.Session.Exchange(wire.Request{SQL: "SAVEPOINT probe"})
	if err != nil {
		return err
	}
	if refusal := results[0].Err; refusal == nil || refusal.Code != noTransaction {
		err = errors.Join(r.Session.Exec("ROLLBACK"), j.FailSession(diag.Failure{
			Message: "the script ends inside a transaction of its own, so that was rolled back", Hint: "Add COMMIT at its end.", DataLost: true,
		}))
	}
	r.Session.SendWithNext("RESET SESSION AUTHORIZATION; SET default_transaction_read_only = off")
	return err
}
