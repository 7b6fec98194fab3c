package load

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

const (
	// maxInserts bounds the statements of one round trip when they are tiny.
	maxInserts = 16 << 10
	// maxAutocommitted is fewer, since an interrupt loses the count of a round trip's rows.
	maxAutocommitted = 1 << 10
)

// insertLoad sends the INSERT statements of one entry. Each must fail alone,
// and none may run twice unless a rollback undoes all that it did.
//
// Savepoints do that inside a transaction, but only a few dozen are harmless
// to other sessions, and a trigger that updates one row slows down with each.
// So the load commits whenever it has used up its savepoints, and a ledger
// learns how far it has come.
type insertLoad struct {
	loader   *Loader
	task     *task.Task
	data     *input.Data
	around   surroundings
	splitter *sqltext.Splitter
	objects  *objectWriter // set if the statements fill large objects, each to fail alone

	unsent      []task.Statement
	unsentBytes int
	// done counts the statements that have run, and toSkip those that an earlier attempt ran.
	done, toSkip int64
	// These are of the statements that are done. One that stops the run is not.
	digest   insertsDigest
	failures []diag.Failure
}

func (l *Loader) openInserts(ctx context.Context, t *task.Task, around surroundings) (opened, error) {
	t.Outcome.Method = graph.MethodInsert
	data, err := l.openData(ctx, t)
	if err != nil {
		return opened{}, err
	}
	il := &insertLoad{loader: l, task: t, data: data, around: around, splitter: l.cfg.Generator.Dialect().NewSplitter()}
	if il.writesObjects() && !l.runner.InOuter() {
		il.objects = &objectWriter{load: il}
		return opened{stream: il.objects.run}, nil
	}
	if !il.writesObjects() { // those may be written again
		t.Progress = il.progress
	}
	return opened{stream: il.run}, nil
}

func (il *insertLoad) key(what ledger.Kind) ledger.Key {
	return ledger.Key{Kind: what, DumpID: il.task.Step.Item.DumpID}
}

// writesObjects reports whether the statements are the large objects of plain SQL.
func (il *insertLoad) writesObjects() bool { return il.task.Step.Item.Kind == kind.Blobs }

func (il *insertLoad) run() error {
	il.continueEarlier()
	add := il.add
	if il.writesObjects() {
		add = il.loader.withoutKeptObjects(add)
	}
	for {
		piece, err := il.data.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := il.splitter.Feed(piece, add); err != nil {
			return err
		}
	}
	if len(il.splitter.Rest()) > 0 {
		return il.data.Damage(0, errors.New("the data ends inside a statement"))
	}
	if il.toSkip > 0 {
		return il.checkSkipped()
	}
	return il.send()
}

// continueEarlier takes over what an earlier attempt committed.
func (il *insertLoad) continueEarlier() {
	j, outcome := il.loader.cfg.Journal, &il.task.Outcome
	run, _ := j.Find(il.key(ledger.InsertsRun))
	stored, found := j.Find(il.key(ledger.InsertsStored))
	if found {
		il.done, il.toSkip = run.Rows, run.Rows
		outcome.Rows, outcome.Failures = stored.Rows, slices.Clone(stored.Failures)
		il.task.CommittedRows = stored.Rows
	}
}

func (il *insertLoad) add(statement []byte) error {
	if il.toSkip > 0 {
		il.toSkip--
		il.task.Step.Filled(int64(len(statement)))
		il.digest.add(il, string(statement))
		if il.toSkip == 0 {
			return il.checkSkipped()
		}
		return nil
	}
	st := task.Statement{Request: wire.Request{SQL: string(statement)}, Data: true}
	if text := il.task.Step.Item.Text; text != nil {
		st.Line = text.Data.Line + il.splitter.Line()
	}
	il.unsent = append(il.unsent, st)
	il.unsentBytes += len(statement)
	if len(il.unsent) < maxInserts && il.unsentBytes < il.loader.cfg.PieceBytes {
		return nil
	}
	return il.send()
}

func (il *insertLoad) send() error {
	r, statements := il.loader.runner, il.unsent
	il.task.Step.Filled(int64(il.unsentBytes))
	il.unsent, il.unsentBytes = il.unsent[:0], 0
	switch {
	case len(statements) == 0:
		return nil
	case il.objects != nil:
		return il.objects.send(statements)
	case r.InOuter():
		return il.exchange(statements, task.Requests(statements), 1)
	case il.task.Step.Load.Inert && !slices.ContainsFunc(statements, il.mayDrawFromSequence):
		return il.sendTogether(statements)
	case il.mayAutocommit():
		return il.sendAutocommitted(statements)
	}
	return il.sendGuarded(statements)
}

// exchange sends requests, of which every stride-th is a statement, and accounts for those.
func (il *insertLoad) exchange(statements []task.Statement, requests []wire.Request, stride int) error {
	results, err := il.loader.runner.Session.Exchange(requests...)
	if err != nil {
		return err
	}
	return il.settle(statements, results, stride)
}

func (il *insertLoad) settle(statements []task.Statement, results []wire.Result, stride int) error {
	r := il.loader.runner
	for i, st := range statements {
		verdict := r.Judge(il.task, st, results[i*stride])
		if il.writesObjects() {
			verdict.Rows = 0 // those of a SELECT
		}
		if err := r.Settle(il.task, st, verdict); err != nil {
			return err
		}
		il.count(st)
	}
	return nil
}

// count notes a statement that no later run must repeat.
func (il *insertLoad) count(st task.Statement) {
	il.done++
	il.digest.add(il, st.Request.SQL)
	il.failures = il.task.Outcome.Failures
}

// progress returns the records from which a later run goes on.
func (il *insertLoad) progress() []ledger.Record {
	return []ledger.Record{
		il.digestRecord(),
		{Key: il.key(ledger.InsertsRun), Rows: il.done},
		{Key: il.key(ledger.InsertsStored), Rows: il.task.Outcome.Rows, Failures: il.failures},
	}
}

// mayDrawFromSequence reports whether a statement leaves a column to its default, or calls a function.
func (il *insertLoad) mayDrawFromSequence(st task.Statement) bool {
	return stmt.GivenValues(il.loader.cfg.Generator.Dialect(), st.Request.SQL) < il.task.Step.Table.Columns
}

// sendTogether uses one savepoint for all, and goes back to it if any fails.
func (il *insertLoad) sendTogether(statements []task.Statement) error {
	if err := il.makeRoom(); err != nil {
		return err
	}
	results, err := il.loader.runner.Session.Try(task.Requests(statements)...)
	if err != nil {
		return err
	}
	if session.FirstError(results) == nil {
		return il.settle(statements, results, 1)
	}
	return il.sendGuarded(statements)
}

// mayAutocommit reports whether nothing needs a transaction: no record, no stop
// at the first error, no switched triggers, and no settings that a pooler would lose.
func (il *insertLoad) mayAutocommit() bool {
	r := il.loader.runner
	return !r.Records() && !r.Session.Pooled() && !il.loader.cfg.Journal.ExitsOnError() && len(il.around.after) == 0
}

// sendAutocommitted does as pg_restore does, but for its round trips.
func (il *insertLoad) sendAutocommitted(statements []task.Statement) error {
	s := il.loader.runner.Session
	if err := s.Commit(); err != nil {
		return err
	}
	for some := range slices.Chunk(statements, maxAutocommitted) {
		err := il.exchange(some, task.Requests(some), 1)
		il.task.CommittedRows = il.task.Outcome.Rows
		if err != nil {
			return err
		}
	}
	s.Begin()
	return nil
}

// sendGuarded gives each statement a savepoint. The rollback after each undoes
// nothing if the statement succeeded, so the pipeline never waits for an answer.
// A run that exits on errors leaves it out, and the server refuses the rest unrun.
func (il *insertLoad) sendGuarded(statements []task.Statement) error {
	r, s := il.loader.runner, il.loader.runner.Session
	keep := "RELEASE step; SAVEPOINT step"
	if r.DefersChecks(il.task) {
		keep = task.CheckDeferred + "; " + keep
	}
	keep = "\n" + keep // a statement may end in a comment
	afterEach := []wire.Request{{SQL: "ROLLBACK TO step"}}
	if il.loader.cfg.Journal.ExitsOnError() {
		afterEach = nil
	}
	for len(statements) > 0 {
		if err := il.makeRoom(); err != nil {
			return err
		}
		some := statements[:min(len(statements), max(s.SavepointRoom(), 1))]
		statements = statements[len(some):]
		var requests []wire.Request
		for _, st := range some {
			requests = append(append(requests, wire.Request{SQL: st.Request.SQL, Then: keep}), afterEach...)
		}
		s.Savepoint()
		err := il.exchange(some, requests, 1+len(afterEach))
		s.EndSavepoint(false)
		s.KeptSavepoints(len(some))
		if err != nil {
			return err
		}
	}
	return nil
}

// makeRoom commits if the transaction has no savepoints left. Disabled
// triggers are enabled for the commit, so that no other session sees them off.
func (il *insertLoad) makeRoom() error {
	r := il.loader.runner
	if r.Session.SavepointRoom() > 0 {
		return nil
	}
	if err := il.repeat(il.around.after); err != nil {
		return err
	}
	err := r.CommitSoFar(il.task, il.progress()...)
	if err != nil || len(il.around.after) == 0 {
		return err
	}
	return il.repeat(il.around.before)
}

// repeat runs statements whose failures the task reports once, in their own place.
func (il *insertLoad) repeat(statements []task.Statement) error {
	for _, st := range statements {
		verdict, err := il.loader.runner.Execute(il.task, st)
		if err == nil && st.Kind == sqlgen.Authorization {
			err = il.loader.runner.Settle(il.task, st, verdict)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
