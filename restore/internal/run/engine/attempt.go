package engine

import (
	"context"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/ddl"
	"github.com/pgrush/pgrush/restore/internal/run/hook"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/progress"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// attempt is one pass over whatever the journal says is left to do.
type attempt struct {
	run *Engine
	// ctx ends every connection of the attempt, at its first error.
	ctx   context.Context
	abort context.CancelCauseFunc

	// leader is the one connection that lasts through all phases.
	leader  *task.Runner
	policy  graph.Policy
	definer *ddl.Definer
	hooks   []*hook.File // yet to be reached
	// unowned is the entry of --create, while its database waits for its owner.
	unowned *selection.Item

	// The part at hand.
	number int
	items  []*selection.Item
}

func (e *Engine) attempt(ctx context.Context) error {
	a := &attempt{run: e, hooks: e.cfg.Hooks}
	a.ctx, a.abort = context.WithCancelCause(ctx)
	defer e.recovery.End(ctx)
	defer a.abort(nil)
	defer a.closeLeader()
	if err := a.connect(); err != nil {
		return err
	}
	if e.journal.State() != journal.Removed {
		if err := a.restoreParts(ctx); err != nil {
			return err
		}
		if err := a.reach(ledger.HookAfter); err != nil {
			return err
		}
	}
	return a.finish()
}

func (a *attempt) connect() error {
	e := a.run
	e.journal.ForgetUnkeyed()
	leader, err := e.recovery.Connect(a.ctx)
	if err != nil {
		return err
	}
	if e.journal.State() == journal.Continued {
		e.meter.RestartBytes() // finished data was read only to be compared
	}
	a.leader = a.newRunner(leader)
	a.policy = e.settlePolicy(leader, recovery.DatabaseItem(e.items) != nil && e.journal.State() != journal.Continued)
	return nil
}

// settlePolicy starts again from what the user asked for, whatever connections an earlier attempt was denied.
func (e *Engine) settlePolicy(leader *session.Session, makesDatabase bool) graph.Policy {
	jobs := e.jobsFor(leader, makesDatabase || e.cfg.NewDatabase)
	e.jobs.Store(int32(jobs))
	e.major = leader.Server().Major()
	if leader.Pooled() {
		return graph.Policy{Jobs: jobs, Split: -1}
	}
	return graph.Policy{Jobs: jobs, Split: e.cfg.Load.Split}
}

// warnOfNoSplit says why a split that the user has asked for does not happen.
func (e *Engine) warnOfNoSplit(leader *session.Session, in graph.Input) {
	switch {
	case e.cfg.Load.Split > 0 && in.Policy.Jobs == 1 && (e.picksJobs() || e.cfg.Load.Jobs == 0):
		e.cfg.Notify.Warn("--split needs more than one job, and this run takes only one unless it is told to", "pass -j")
	case !in.Policy.NoLedger || e.cfg.Load.Split <= 0 || in.Policy.Jobs == 1 || len(selection.Streams(in.Items)) == 0:
	case leader.Pooled():
		e.cfg.Notify.Warn("--split is switched off: through a transaction pooler, one stream could wait for a server process that another holds",
			"connect to the server directly, or through a pool in session mode")
	default:
		e.cfg.Notify.Warn("--split is switched off: this run keeps no ledger, so nothing would tell of a half-loaded table after a kill", "pass --resume to keep one")
	}
}

func (a *attempt) newRunner(s *session.Session) *task.Runner {
	return task.NewRunner(s, a.run.journal, a.taskRegime(), a.run.meter.AddRows)
}

func (a *attempt) closeLeader() {
	if a.leader != nil {
		a.leader.Close()
		a.leader = nil
	}
}

// taskRegime is the regime of every session that holds no outer transaction.
func (a *attempt) taskRegime() task.Regime {
	switch {
	case !a.run.journal.State().HasLedger():
		return task.Autocommit{}
	case a.run.cfg.Load.Resume:
		return task.Recorded{}
	}
	return task.Noted{}
}

// leaderRegime opens the outer transaction, if one is asked for, with some
// actions counted. Under --resume, batches take the place of --transaction-size.
func (a *attempt) leaderRegime(actions int) task.Regime {
	if cfg := &a.run.cfg; cfg.statements().SingleTransaction || cfg.statements().TransactionSize > 0 && !cfg.Load.Resume {
		return &task.Outer{Size: cfg.statements().TransactionSize, Actions: actions}
	}
	return a.taskRegime()
}

// followLedger fits the leader's regime and the policy to a ledger that may have come or gone.
func (a *attempt) followLedger() error {
	a.policy.NoLedger = !a.run.journal.State().HasLedger()
	if !a.policy.NoLedger {
		a.run.cfg.Archive.KeepDigests()
	}
	if a.leader.InOuter() {
		return nil
	}
	return a.leaveOuter()
}

// leaveOuter commits the outer transaction, if there is one, and opens no other.
func (a *attempt) leaveOuter() error { return a.leader.SetRegime(a.taskRegime()) }

func (a *attempt) begin() error {
	e := a.run
	a.definer = &ddl.Definer{
		Generator: e.cfg.Generator, Journal: e.journal, Notify: e.cfg.Notify,
		Tablespaces: ddl.PlanTablespaces(e.items, e.findings.MissingTablespaces),
	}
	return a.beginChanges()
}

// beginChanges may be called again.
func (a *attempt) beginChanges() error {
	if a.leader.InOuter() {
		return nil
	}
	if err := a.run.recovery.Begin(a.leader.Session); err != nil {
		return err
	}
	return a.leader.SetRegime(a.leaderRegime(0))
}

func (a *attempt) clean() error {
	e := a.run
	drops := e.journal.Pending(graph.Drop, e.drops())
	if len(drops) == 0 {
		return nil
	}
	e.meter.SetPhase(progress.Cleaning)
	if drops[0].IsDatabase() {
		if err := a.leaveOuter(); err != nil {
			return err
		}
	}
	defer a.leader.Session.State.ForgetSchema()
	if err := a.runChain(graph.Drop, drops); err != nil {
		return err
	}
	return e.refuseKeptDatabase(drops)
}

func (a *attempt) keepLedger(items []*selection.Item) error {
	if err := a.run.recovery.Keep(a.leader, items); err != nil {
		return err
	}
	return a.followLedger()
}

// restore goes through a part. A new connection must follow each entry of --create.
func (a *attempt) restore() error {
	e := a.run
	if err := e.feed.Announce(a.ctx, selection.Streams(e.journal.Pending(graph.Load, a.items)), a.policy.Jobs); err != nil {
		return err
	}
	for rest := a.items; ; {
		end := slices.IndexFunc(rest, (*selection.Item).IsDatabase)
		if end < 0 {
			if err := a.reach(ledger.HookBefore); err != nil {
				return err
			}
			if err := a.keepLedger(rest); err != nil {
				return err
			}
			if err := a.restoreItems(rest); err != nil {
				return err
			}
			return e.cfg.Archive.FinishProofs(a.ctx)
		}
		if a.namesRoleInProperties(rest[end]) {
			if err := a.reach(ledger.HookBefore); err != nil {
				return err
			}
		}
		if err := a.restoreItems(rest[:end]); err != nil {
			return err
		}
		if err := a.enterDatabase(a.withoutOwner(rest[end])); err != nil {
			return err
		}
		rest = rest[end+1:]
	}
}

// restoreItems runs pre-data in order, and plans the rest by what that made.
func (a *attempt) restoreItems(items []*selection.Item) error {
	e, preData := a.run, graph.PreData(items)
	if pending := e.journal.Pending(graph.Define, items[:preData]); len(pending) > 0 {
		e.meter.SetPhase(progress.PreData)
		if err := a.runChain(graph.Define, pending); err != nil {
			return err
		}
	}
	if preData == len(items) {
		return nil
	}
	if slices.ContainsFunc(items[preData:], (*selection.Item).FollowsPreData) {
		if err := a.reachData(); err != nil {
			return err
		}
	}
	if a.policy.Jobs > 1 {
		// Other connections must see the schema.
		if err := a.leaveOuter(); err != nil {
			return err
		}
	}
	return a.runGraph(items[preData:])
}

// enterDatabase creates the database or sets its properties, and connects anew.
func (a *attempt) enterDatabase(it *selection.Item) error {
	e := a.run
	if e.journal.Done(graph.IDOf(graph.Define, it)) {
		return nil
	}
	if err := a.leaveOuter(); err != nil {
		return err
	}
	if err := a.runChain(graph.Define, []*selection.Item{it}); err != nil {
		return err
	}
	// The next connection cannot vouch for commits older than itself.
	if err := a.leader.Session.MakeDurable(); err != nil {
		return err
	}
	e.cfg.Notify.Info("connecting to new database " + e.cfg.Generator.Describe(it))
	a.closeLeader()
	leader, err := e.recovery.EnterDatabase(a.ctx, it.Tag)
	if err != nil {
		return err
	}
	a.leader = a.newRunner(leader)
	if err := a.checkEntered(it); err != nil {
		return err
	}
	// pg_restore counts the entry in the transaction that follows it.
	return a.leader.SetRegime(a.leaderRegime(1))
}

func (a *attempt) finish() error {
	a.run.meter.SetPhase(progress.Finishing)
	if err := a.leaveOuter(); err != nil {
		return err
	}
	if a.run.cfg.NewDatabase && a.run.cfg.Load.Resume {
		return a.leader.Session.MakeDurable()
	}
	return a.run.recovery.Finish(a.ctx, a.leader.Session)
}
