package engine

import (
	"context"
	"errors"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/run/hook"
	"github.com/pgrush/pgrush/restore/internal/run/sieve"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// forLoadChecks adds what only the checks on rows need. pending holds the user's files that are yet to run.
func (e *Engine) forLoadChecks(ctx context.Context, s *session.Session, in preflight.Input, pending []*hook.File) preflight.Input {
	in.Earlier = e.everyFinding
	if e.cfg.ReadAhead != nil {
		in.TryRows = e.rowTrial(ctx, s)
	}
	in.Visit = func(database string, use func(catalog.Querier) error) error {
		return e.visit(ctx, database, func(s *session.Session) error { return use(s) })
	}
	for _, file := range pending {
		switch file.Point {
		case ledger.HookBefore:
			in.Before = file.Statements()
		case ledger.HookBeforeData:
			in.BeforeData = file.Statements()
		}
	}
	return in
}

// trialPieceBytes is how much of a table's rows a trial sends at once.
const trialPieceBytes = 1 << 20

var errTrialFailed = errors.New("the condition failed")

func (e *Engine) rowTrial(ctx context.Context, s *session.Session) preflight.RowTrial {
	return func(items []*selection.Item, prepare func(*selection.Item) (sqltext.Name, error)) (it *selection.Item, failure *diag.Failure, err error) {
		trial, byID := sieve.Trial{Session: s, Dialect: e.cfg.Generator.Dialect(), Buffer: make([]byte, trialPieceBytes)}, selection.Of(items)
		err = e.cfg.ReadAhead(ctx, items, func(dumpID int, data *input.Data) error {
			it = byID.ByID(dumpID)
			standIn, err := prepare(it)
			if err == nil {
				failure, err = trial.Try(it, it.Masked(data), standIn)
			}
			if failure != nil {
				return errTrialFailed
			}
			return err
		})
		if errors.Is(err, errTrialFailed) {
			err = nil
		}
		return it, failure, err
	}
}

// visit lends a connection that is no part of the run.
func (e *Engine) visit(ctx context.Context, database string, use func(*session.Session) error) error {
	s, _, err := session.NewOpener(session.Config{Dial: e.cfg.Dial, Generator: e.cfg.Generator, Notify: e.cfg.Notify}).OpenLeader(ctx, database)
	if err != nil {
		return err
	}
	defer s.Close()
	return use(s)
}

// CheckLoads takes the place of Run. It makes the checks of preflight.CheckLoads, from the user's own database.
func (e *Engine) CheckLoads(ctx context.Context, items []*selection.Item, database string, fresh bool) error {
	return e.visit(ctx, "", func(s *session.Session) error {
		return preflight.CheckLoads(s, e.forLoadChecks(ctx, s, e.preflightInput(s.Server(), items), e.cfg.Hooks), database, fresh)
	})
}
