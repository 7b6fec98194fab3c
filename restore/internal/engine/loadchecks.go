package engine

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/catalog"
	"github.com/pgrush/pgrush/restore/internal/hook"
	"github.com/pgrush/pgrush/restore/internal/ledger"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/selection"
	"github.com/pgrush/pgrush/restore/internal/session"
)

// forLoadChecks adds what only the checks on rows need. pending holds the user's files that are yet to run.
func (e *Engine) forLoadChecks(ctx context.Context, in preflight.Input, pending []*hook.File) preflight.Input {
	in.Earlier = e.everyFinding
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
		return preflight.CheckLoads(s, e.forLoadChecks(ctx, e.preflightInput(s.Server(), items), e.cfg.Hooks), database, fresh)
	})
}
