package session

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// Session is one connection and what is known about it. One goroutine uses it at a time.
type Session struct {
	// State is the settings that the statements generated so far will have made.
	State sqlgen.State

	conn   Conn
	pid    uint32
	target *target
	gen    *sqlgen.Generator
	notify diag.Sink

	// switched says that the session may no longer be the user that it started as.
	switched        bool
	inTransaction   bool
	subtransactions int // that the open transaction has kept
	unsent          []wire.Request
}

// Server returns the settings that the leader found.
func (s *Session) Server() *catalog.Server { return s.target.server }

// Generator returns the source of the session's settings.
func (s *Session) Generator() *sqlgen.Generator { return s.gen }

// Notify returns where the session's messages go.
func (s *Session) Notify() diag.Sink { return s.notify }

// PID returns the server process behind the session. It means nothing if the session is Pooled.
func (s *Session) PID() uint32 { return s.pid }

// Pooled reports whether a pooler may give each transaction another server
// process. Settings still last, but locks, temporary tables and the like do not.
func (s *Session) Pooled() bool { return s.target.pooled }

// Close ends the connection, which rolls back an open transaction.
func (s *Session) Close() { s.conn.Close() }

// SendWithNext saves a round trip for a command that has no reason to fail: it
// goes ahead of the next request. If it does fail, that is the next call's error.
func (s *Session) SendWithNext(sql string) { s.unsent = append(s.unsent, wire.Request{SQL: sql}) }

// Exchange sends the requests in one round trip.
func (s *Session) Exchange(requests ...wire.Request) ([]wire.Result, error) {
	ahead := s.unsent
	s.unsent = nil
	if len(ahead)+len(requests) == 0 {
		return nil, nil
	}
	results, err := s.conn.Exchange(append(ahead, requests...))
	if err != nil {
		return nil, err
	}
	for i, request := range ahead {
		if refusal := results[i].Err; refusal != nil {
			return nil, fmt.Errorf("could not run %.40q: %w", request.SQL, refusal)
		}
	}
	return results[len(ahead):], nil
}

// Flush sends what SendWithNext holds.
func (s *Session) Flush() error {
	_, err := s.Exchange()
	return err
}

// StartCopy begins a COPY FROM STDIN. If the server refuses, the Copy is nil and the Result says why.
func (s *Session) StartCopy(sql string) (wire.Copy, wire.Result, error) {
	if err := s.Flush(); err != nil {
		return nil, wire.Result{}, err
	}
	return s.conn.StartCopy(sql)
}

// Query runs one query and returns its rows. IsServerError tells the server's refusal from other errors.
func (s *Session) Query(sql string) (catalog.Rows, error) {
	answers, err := s.QueryEach(sql)
	if err != nil {
		return nil, err
	}
	return answers[0].Rows, answers[0].Err
}

// Exec is Query without the rows.
func (s *Session) Exec(sql string) error {
	_, err := s.Query(sql)
	return err
}

// QueryEach implements catalog.Querier.
func (s *Session) QueryEach(queries ...string) ([]catalog.Answer, error) {
	results, err := s.Exchange(keepingRows(queries)...)
	answers := make([]catalog.Answer, len(results))
	for i, result := range results {
		answers[i].Rows = result.Rows
		if result.Err != nil {
			answers[i].Err = result.Err
		}
	}
	return answers, err
}

func keepingRows(queries []string) []wire.Request {
	requests := make([]wire.Request, len(queries))
	for i, sql := range queries {
		requests[i] = wire.Request{SQL: sql, KeepRows: true}
	}
	return requests
}

// Inspect implements catalog.Querier.
func (s *Session) Inspect(queries ...string) ([]catalog.Rows, error) {
	requests := []wire.Request{{SQL: "SET LOCAL search_path = pg_catalog"}}
	if s.Server().Knows("jit") {
		// The planner's guesses about catalogs without statistics can set off seconds of compiling.
		requests[0].SQL += "; SET LOCAL jit = off"
	}
	results, err := s.exchangeAndRollBack(append(requests, keepingRows(queries)...))
	if err != nil {
		return nil, err
	}
	if refusal := FirstError(results); refusal != nil {
		return nil, refusal
	}
	answers := make([]catalog.Rows, len(queries))
	for i := range answers {
		answers[i] = results[1+i].Rows
	}
	return answers, nil
}

// Failure turns the server's refusal of a command into the form that is reported and stored. Nil stays nil.
func (s *Session) Failure(refusal *pgconn.PgError, command string) *diag.Failure {
	if refusal == nil {
		return nil
	}
	text := s.gen.Encoding().ToUTF8
	return &diag.Failure{SQLState: refusal.Code, Message: text(refusal.Message), Detail: text(refusal.Detail),
		Hint: text(refusal.Hint), Context: text(refusal.Where), Command: text(command), SourceFile: refusal.File}
}

// IsServerError reports whether err is a refusal by the server that the connection survived.
func IsServerError(err error) bool {
	_, refused := errors.AsType[*pgconn.PgError](err)
	return refused && !errors.Is(err, diag.ErrConnectionLost)
}

// FirstError returns the first refusal among results, or nil.
func FirstError(results []wire.Result) *pgconn.PgError {
	for _, r := range results {
		if r.Err != nil {
			return r.Err
		}
	}
	return nil
}
