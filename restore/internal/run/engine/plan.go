package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/progress"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// runChain applies one action to the items in order, on the leader.
func (a *attempt) runChain(action graph.Action, items []*selection.Item) error {
	for _, run := range graph.Runs(items) {
		if err := a.runLinks(action, run); err != nil {
			return err
		}
	}
	return nil
}

// runLinks is runChain for items among which no event trigger is added.
func (a *attempt) runLinks(action graph.Action, items []*selection.Item) error {
	eventTriggers, err := catalog.HasEventTriggers(a.leader.Session)
	if err != nil {
		return err
	}
	// An event trigger could fire for a connection that pg_restore does not open.
	// Behind a transaction pooler, the leader's process may be another client's by now.
	if e := a.run; e.cfg.WatchLocks && !eventTriggers && !a.leader.Session.Pooled() {
		warn := func(message, hint string) { e.cfg.Notify.Warn(e.cfg.Generator.Encoding().ToUTF8(message), hint) }
		defer progress.Blockers{Opener: e.opener, PID: a.leader.Session.PID(), Warn: warn}.Watch(a.ctx)()
	}
	return a.newStage(graph.Chain(action, items, eventTriggers), 1).run()
}

// runGraph plans what follows pre-data, and runs it on all jobs.
func (a *attempt) runGraph(items []*selection.Item) error {
	e, leader := a.run, a.leader.Session
	in := e.graphInput(items, a.policy, leader.Server())
	in.Created, in.Policy.Jobs = e.journal.Created(), e.Jobs()
	in.LaterPart = a.number > 0
	e.warnOfNoSplit(leader, in)
	if e.journal.State() == journal.Continued {
		in.Done = e.journal.Done
	}
	var err error
	in.Catalog, err = catalog.Read(leader, leader.Server())
	if session.IsServerError(err) {
		e.cfg.Notify.Warn(err.Error(), "restoring in serial order, without shortcuts")
		in.Catalog, in.Policy.Jobs = &catalog.Catalog{EventTriggers: true}, 1
	} else if err != nil {
		return err
	}
	in.Items, err = e.amendment().Before(leader, in)
	if err != nil {
		return err
	}
	g := graph.New(in)
	tables := slices.Collect(maps.Keys(g.Unsized))
	sizes, err := catalog.Sizes(leader, tables)
	if err != nil {
		return err
	}
	for i, size := range sizes {
		g.SetExistingSize(tables[i], size)
	}
	e.meter.SetPhase(progress.Data)
	if err := a.newStage(g, in.Policy.Jobs).run(); err != nil {
		return err
	}
	return e.amendment().After(leader)
}

// graphInput is all that the run and the dry run tell the planner alike. server may be nil.
func (e *Engine) graphInput(items []*selection.Item, policy graph.Policy, server *catalog.Server) graph.Input {
	in := graph.Input{
		Items: items, Selection: e.cfg.Selection, Generator: e.cfg.Generator,
		Policy: policy, Pipe: e.cfg.Archive.Sequential(), Load: e.cfg.Load, ExitsOnError: e.journal.ExitsOnError(),
	}
	if server != nil {
		in.LockSlots = server.LockSlots()
	}
	return in
}

// LoadPreview says how a data entry would be loaded.
type LoadPreview struct {
	Item   *selection.Item
	Bytes  int64 // as stored; negative if unknown
	Method graph.Method
	Reason string
	// Plan and IsSmall are what the method was chosen by.
	Plan    graph.LoadPlan
	IsSmall bool
}

// Preview plans a run and changes nothing.
func (e *Engine) Preview(ctx context.Context, checkTarget bool) ([]LoadPreview, error) {
	if err := e.readParts(ctx); err != nil {
		return nil, err
	}
	in := e.graphInput(e.items, graph.Policy{Jobs: e.Jobs(), Split: e.cfg.Load.Split, NoLedger: !e.cfg.Load.Resume && e.cfg.Ledgers.Forgone()}, nil)
	if checkTarget {
		var err error
		if in, err = e.inspectTarget(ctx); err != nil {
			return nil, err
		}
	}
	if err := e.precheck(ctx, nil); err != nil {
		return nil, err
	}
	in.Pipe = e.cfg.Archive.Sequential() // the precheck may have copied a pipe to a file
	loads := graph.Forecast(in).Loads()
	if err := e.feed.AwaitSizes(ctx, loads); err != nil {
		return nil, err
	}
	previews := make([]LoadPreview, len(loads))
	for i, data := range e.feed.Forecast(loads, in.Policy) {
		p := &previews[i]
		p.Item, p.Bytes, p.Plan, p.IsSmall = loads[i].Item, -1, loads[i].Load, data.Bytes < in.Policy.Large()
		p.Method, p.Reason = in.Policy.Choose(loads[i].Load, data)
		if stored, known := e.cfg.Archive.Size(p.Item.Entry); known {
			p.Bytes = stored
		}
	}
	return append(e.earlierLoads(), previews...), nil
}

// earlierLoads returns the loads that a ledger records as done.
func (e *Engine) earlierLoads() (loads []LoadPreview) {
	for _, it := range e.items {
		if outcome, done := e.journal.Lookup(graph.Load, it); done {
			load := LoadPreview{Item: it, Bytes: -1, Method: graph.MethodResumed}
			if stored, known := e.cfg.Archive.Size(it.Entry); known {
				load.Bytes = stored
			}
			if len(outcome.Failures) > 0 {
				load.Reason = "it had errors, and is not tried again"
			}
			loads = append(loads, load)
		}
	}
	return loads
}

// inspectTarget runs the checks of a real run, and reads the catalog as it is before pre-data.
func (e *Engine) inspectTarget(ctx context.Context) (graph.Input, error) {
	leader, recorded, err := e.recovery.Inspect(ctx, recovery.Inspection{Items: e.items, NewDatabase: e.cfg.NewDatabase})
	if err != nil {
		return graph.Input{}, err
	}
	defer leader.Close()
	if err := e.refusePooler(leader); err != nil {
		return graph.Input{}, err
	}
	in := e.graphInput(e.fit(leader.Server(), e.items), e.settlePolicy(leader, recovery.DatabaseItem(e.items) != nil), leader.Server())
	in.Catalog, in.Policy.NoLedger = catalog.New(), !recorded
	e.warnOfNoSplit(leader, in)
	findings, err := preflight.Check(leader, e.forLoadChecks(ctx, leader, e.preflightInput(leader.Server(), in.Items), e.cfg.Hooks))
	if err != nil {
		return in, err
	}
	e.everyFinding = append(e.everyFinding, findings)
	if err := e.previewHooks(leader); err != nil {
		return in, err
	}
	if err := e.precheck(ctx, leader.Server()); err != nil {
		return in, err
	}
	continued := e.journal.State() == journal.Continued
	if continued {
		in.Created, in.Done = e.journal.Created(), e.journal.Done
	}
	if continued || recovery.DatabaseItem(e.items) == nil && !e.cfg.NewDatabase {
		in.Catalog, err = catalog.Read(leader, leader.Server())
	}
	return in, err
}
