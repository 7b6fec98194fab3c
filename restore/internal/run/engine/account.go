package engine

import (
	"errors"
	"maps"
	"time"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Account is a run that has ended, with what it takes to explain its failures.
type Account struct {
	// Database is the one that the run connected to, or empty for the user's.
	Database string
	Results  journal.Results
	Gaps     []journal.Gap
	// Findings holds the problems and the occupied tables of all parts.
	Findings preflight.Findings
	Archive  []*selection.Item // unwanted ones too
	Dialect  sqltext.Dialect
	Jobs     int
	Major    int // the server's version, or 0
	Finished int // entries
}

// Account may be called after Run or Preview.
func (e *Engine) Account() Account {
	account := Account{
		Results: e.Results(), Gaps: e.journal.Gaps(e.items, e.cfg.Load.NoDataForFailedTables),
		Archive: e.cfg.Selection.Items, Dialect: e.cfg.Generator.Dialect(), Jobs: e.Jobs(), Finished: e.Finished(), Major: e.major,
	}
	account.Findings.Occupied = map[sqltext.Name]bool{}
	for _, found := range e.everyFinding {
		account.Findings.Problems = append(account.Findings.Problems, found.Problems...)
		maps.Copy(account.Findings.Occupied, found.Occupied)
		account.Findings.Superuser = found.Superuser
	}
	return account
}

// blameDamage makes the damage that ended a run a failure of the entry that holds
// it. The worker that met it first may have been after a later entry of a pipe.
func (e *Engine) blameDamage(err error) error {
	damage, named := errors.AsType[*input.DataError](err)
	if !named || !errors.Is(err, diag.ErrDamaged) {
		return err
	}
	it := e.cfg.Selection.ByID(damage.Entry.DumpID)
	if it == nil || !it.HasStream() || e.journal.Done(graph.IDOf(graph.Load, it)) {
		return err
	}
	outcome, _ := e.journal.Lookup(graph.Load, it)
	if outcome.Item == nil { // no failure came before
		outcome = journal.Outcome{Key: journal.KeyOf(graph.IDOf(graph.Load, it)), Item: it, Method: plainMethod(it), Start: time.Now()}
	}
	// The run ends whether or not it exits on errors.
	_ = e.journal.Fail(&outcome, diag.Failure{Message: e.cfg.Generator.Encoding().ToUTF8(damage.Error()), DataLost: true})
	e.journal.Add(outcome)
	return damage
}

func plainMethod(data *selection.Item) graph.Method {
	switch {
	case data.Kind == kind.Blobs:
		return graph.MethodLargeObjects
	case data.CopyStmt == "":
		return graph.MethodInsert
	}
	return graph.MethodCopy
}
