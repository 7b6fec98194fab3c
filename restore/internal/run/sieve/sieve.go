// Package sieve loads only some of a table's rows: those that meet a condition,
// or that the table does not have yet.
//
// COPY cannot skip a duplicate, and its own WHERE takes no subquery. So the rows
// are received in a temporary table. With a condition, those that meet it move on
// to a second one every few megabytes, so that the server holds only what is
// kept. Those that the target has are then deleted from it, since ON CONFLICT would
// skip them only after their triggers had run. One INSERT stores the rest, which
// lets a foreign key between rows of the table hold as it would after one COPY.
package sieve

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// piecesPerRound is how much COPY text is received before the condition is applied.
const piecesPerRound = 8

// CheckCondition refuses text that would not stay inside the parentheses of a WHERE.
func CheckCondition(condition string) error {
	depth, closed := 0, true
	for token := range (sqltext.Dialect{StandardStrings: true}).Tokens(condition) {
		if token.Is('(') {
			depth++
		} else if token.Is(')') {
			depth--
		}
		closed = closed && depth >= 0 && !token.Unclosed && !token.Is(';')
	}
	if !closed || depth != 0 {
		return errors.New("option --where takes one condition, with its quotes and parentheses closed and no semicolon")
	}
	return nil
}

// Load is one table's.
type Load struct {
	Runner  *task.Runner
	Task    *task.Task
	Dialect sqltext.Dialect
	Data    copytext.Source
	// Buffer holds one piece.
	Buffer []byte

	receiver
}

// receiver puts one item's rows into a scratch table, and applies the condition.
type receiver struct {
	session *session.Session
	dialect sqltext.Dialect
	item    *selection.Item
	data    copytext.Source
	buffer  []byte
	// standIn, if set, takes the place of the table that the rows are for.
	standIn sqltext.Name
	filled  func(bytes int64)

	scratch *scratch
}

// failed is the failure of the table, after which the run may go on.
type failed struct{ *diag.Failure }

func (f failed) Error() string { return f.Message }

// Run works inside the task's transaction. If the server refuses a row, it stores none.
func (l *Load) Run() error {
	s, outcome := l.Runner.Session, &l.Task.Outcome
	l.receiver = receiver{session: s, dialect: l.Dialect, item: l.Task.Step.Item, data: l.Data, buffer: l.Buffer, filled: l.Task.Step.Filled}
	s.Savepoint()
	result, err := l.load()
	if l.scratch != nil {
		l.Runner.Warn(l.Task, 0, l.scratch.warnings)
	}
	var verdict task.Verdict
	if failure, isFailure := errors.AsType[failed](err); isFailure {
		verdict.Failure, result = failure.Failure, tally{}
	} else if err != nil {
		return err
	} else if l.scratch != nil {
		verdict.Rows, outcome.Unmatched, outcome.Conflicting = result.stored, l.scratch.received-l.scratch.matched, result.held
	}
	s.EndSavepoint(verdict.Failure == nil)
	err = l.Runner.Settle(l.Task, task.Statement{Data: true}, verdict)
	for _, failure := range result.failures {
		err = cmp.Or(err, l.Runner.Fail(l.Task, failure))
	}
	return err
}

func (l *Load) load() (result tally, err error) {
	if err = l.receive(); err != nil || l.scratch == nil {
		return result, err
	}
	l.Task.Release()
	if result, err = l.store(); err != nil {
		return result, err
	}
	return result, l.scratch.finish(l.Runner.DefersChecks(l.Task))
}

func (l *Load) store() (result tally, err error) {
	st, step := l.scratch, l.Task.Step
	switch {
	case st.matched == 0:
		return result, nil
	case st.filter.OnlyMissing && !step.Load.Inert: // an inert table is this run's own, and has no key
		return st.storeMissing(step.Item.Relation())
	}
	if result.stored, err = st.insert(st.skipConflicts); st.skipConflicts {
		result.held = st.matched - result.stored
	}
	return result, err
}

func (l *receiver) receive() error {
	if l.item.CopyStmt == "" {
		return l.receiveInserts()
	}
	return l.receiveCopy()
}

func (l *receiver) begin(table sqltext.Name, layout stmt.Layout) error {
	it := l.item
	l.scratch = &scratch{session: l.session, dialect: l.dialect, table: table, filter: it.Rows, skipConflicts: layout.SkipConflicts}
	if it.Rows.Moved {
		l.scratch.table.Schema = it.Namespace.String
	}
	if l.standIn != (sqltext.Name{}) {
		l.scratch.table, l.scratch.filter.Alias = l.standIn, cmp.Or(it.Rows.Alias, table.Name)
	}
	return l.scratch.create(layout)
}

func (l *receiver) receiveCopy() error {
	it := l.item
	statement, ok := stmt.ParseCopy(l.dialect, it.CopyStmt, it.Namespace.String)
	if !ok || statement.Options || statement.WithOIDs {
		return failed{&diag.Failure{Message: "rows cannot be picked from a COPY that has options", Command: it.CopyStmt}}
	}
	if err := l.begin(statement.Table, stmt.Layout{Columns: statement.Columns, Values: everyColumn}); err != nil {
		return err
	}
	cutter := copytext.NewCutter(l.data)
	for last := false; !last; {
		var err error
		if last, err = l.copyRound(cutter); err != nil {
			return err
		}
		if err := l.scratch.sift(); err != nil {
			return err
		}
	}
	return nil
}

// copyRound receives some whole rows, and reports whether they were the last.
func (l *receiver) copyRound(cutter *copytext.Cutter) (last bool, err error) {
	s := l.session
	stream, refusal, err := s.StartCopy("COPY pg_temp." + scratchTable + " FROM stdin")
	if err != nil {
		return false, err
	} else if stream == nil {
		return false, failed{s.Failure(refusal.Err, "")}
	}
	var lines copytext.Lines
	var piece copytext.Piece
	var readErr error
	for n := 0; !piece.Last && (n < piecesPerRound || piece.MidRow); n++ {
		if piece, readErr = cutter.Fill(l.buffer); readErr != nil {
			break
		}
		lines.Add(piece)
		l.filled(int64(len(piece.Data)))
		if !stream.Send(piece.Data) {
			break
		}
	}
	result, err := stream.Finish()
	if err != nil || readErr != nil {
		return false, errors.Join(readErr, err)
	}
	l.scratch.warnings.Add(result.Warnings)
	if result.Err != nil {
		where, _ := lines.Renumber(result.Err.Where, scratchTable)
		result.Err.Where = strings.Replace(where, scratchTable, l.scratch.table.Name, 1)
		return false, failed{s.Failure(result.Err, "")}
	}
	if miscount := task.Miscount(graph.LoadPlan{Exact: true}, lines.Sent(), result.Count); miscount != nil {
		return false, failed{miscount}
	}
	l.scratch.received += result.Count
	return piece.Last, nil
}

// insertBatch gathers INSERT statements, which it points at the scratch table.
type insertBatch struct {
	load     *receiver
	table    sqltext.Name
	requests []wire.Request
	bytes    int
}

func (l *receiver) receiveInserts() error {
	splitter, batch := l.dialect.NewSplitter(), &insertBatch{load: l}
	for {
		piece, err := l.data.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := splitter.Feed(piece, batch.add); err != nil {
			return err
		}
	}
	if !l.dialect.Scan(string(splitter.Rest())).Done() {
		return diag.Damagef("the data of table %q ends inside a statement", l.item.Tag)
	}
	return batch.send()
}

func (b *insertBatch) add(statement []byte) error {
	l, sql := b.load, string(statement)
	insert, ok := stmt.ParseInsert(l.dialect, sql, l.item.Namespace.String)
	if ok && l.scratch == nil {
		b.table = insert.Table
		if err := l.begin(insert.Table, insert.Layout(l.dialect)); err != nil {
			return err
		}
	}
	if !ok || insert.Table != b.table {
		return failed{&diag.Failure{Message: "rows cannot be picked from data that holds other statements than the table's INSERTs", Command: fmt.Sprintf("%.200s", sql)}}
	}
	b.requests = append(b.requests, wire.Request{SQL: "INSERT INTO pg_temp." + scratchTable + sql[insert.Span.End:]})
	b.bytes += len(sql)
	if b.bytes < len(l.buffer) {
		return nil
	}
	return b.send()
}

func (b *insertBatch) send() error {
	if len(b.requests) == 0 {
		return nil
	}
	st := b.load.scratch
	results, err := st.exchange(b.requests...)
	if err != nil {
		return err
	}
	for _, result := range results {
		st.received += result.Count
	}
	b.load.filled(int64(b.bytes))
	b.requests, b.bytes = b.requests[:0], 0
	return st.sift()
}
