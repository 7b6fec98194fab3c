package engine

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/run/hook"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
)

// hookPoints are in the order of a run.
var hookPoints = []ledger.Kind{ledger.HookBefore, ledger.HookBeforeData, ledger.HookAfter}

func (e *Engine) hasHook(point ledger.Kind) bool {
	return slices.ContainsFunc(e.cfg.Hooks, func(f *hook.File) bool { return f.Point == point })
}

// runFirstHook runs --sql-before ahead of the checks, which must see what it
// provides. Under --create it waits for its database.
func (a *attempt) runFirstHook() error {
	e, leader := a.run, a.leader.Session
	if !e.hasHook(ledger.HookBefore) || recovery.DatabaseItem(e.items) != nil {
		return nil
	}
	if err := a.run.precheck(a.ctx, leader.Server()); err != nil {
		return err
	}
	// Under --resume one of these starts the ledger, which must be there to record the file.
	if err := e.recovery.Admit(a.ctx, leader, nil); err != nil {
		return err
	}
	if err := a.beginChanges(); err != nil {
		return err
	}
	return a.reach(ledger.HookBefore)
}

// reachData runs what must precede the first data.
func (a *attempt) reachData() error {
	if err := a.reach(ledger.HookBeforeData); err != nil {
		return err
	}
	e := a.run
	if e.reachedData {
		return nil
	}
	e.reachedData = true
	return preflight.CheckRestoringMode(a.leader.Session, e.items, e.cfg.Notify)
}

// reach runs the files up to a point that the attempt has not yet passed.
func (a *attempt) reach(point ledger.Kind) error {
	for len(a.hooks) > 0 && slices.Index(hookPoints, a.hooks[0].Point) <= slices.Index(hookPoints, point) {
		if err := a.runHook(a.hooks[0]); err != nil {
			return err
		}
		a.hooks = a.hooks[1:]
		if err := a.setDatabaseOwner(); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) runHook(file *hook.File) error {
	e, leader := a.run, a.leader.Session
	cfg := hook.Config{Role: e.cfg.Generator.Options().Role, InTransaction: e.cfg.statements().SingleTransaction, Echo: e.cfg.Echo, Notify: e.cfg.Notify}
	if !cfg.InTransaction {
		if err := a.leaveOuter(); err != nil {
			return err
		}
	}
	if file.RulesOutLedger() {
		if err := e.recovery.MakeWay(a.ctx, a.leader); err != nil {
			return err
		}
	}
	if cfg.Recorded = e.journal.State().HasLedger(); cfg.Recorded {
		if done, err := file.IsRecorded(leader); done || err != nil {
			return err
		}
	}
	e.cfg.Notify.Info("running " + file.String())
	if err := file.Run(leader, cfg); err != nil || cfg.InTransaction || file.Point == ledger.HookAfter {
		return err
	}
	if !e.cfg.Load.Resume { // a ledger may yet be started, and one that is there must stay
		e.journal.Add(journal.Outcome{Key: ledger.Key{Kind: file.Point}, Complete: true})
	}
	return a.reconnect()
}

// reconnect gives the leader what a new connection finds, such as the database's settings.
func (a *attempt) reconnect() error {
	// The next connection cannot vouch for commits older than itself.
	if err := a.leader.Session.MakeDurable(); err != nil {
		return err
	}
	a.closeLeader()
	leader, err := a.run.recovery.Rejoin(a.ctx)
	if err != nil {
		return err
	}
	a.leader = a.newRunner(leader)
	return a.leader.SetRegime(a.leaderRegime(0))
}

// previewHooks says what a dry run cannot know, or checks what no file will change.
func (e *Engine) previewHooks(q catalog.Querier) error {
	if !e.hasHook(ledger.HookBefore) && !e.hasHook(ledger.HookBeforeData) {
		return preflight.CheckRestoringMode(q, e.items, e.cfg.Notify)
	}
	e.cfg.Notify.Warn("a dry run does not run "+e.cfg.Hooks[0].String()+", so the checks and the plan do not allow for it", "")
	return nil
}
