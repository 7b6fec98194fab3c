package engine

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/rewrite"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/run/ddl"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// check fits the part to the server, and looks at the target and the archive. It changes neither.
func (a *attempt) check() error {
	e, leader := a.run, a.leader.Session
	if a.number < e.checked {
		a.items, _ = rewrite.Downgrade(leader.Server().Major(), a.items, e.cfg.Generator.Dialect())
		return nil
	}
	a.items = e.fit(leader.Server(), a.items)
	in := e.preflightInput(leader.Server(), a.items)
	in.InTransaction = a.leader.InOuter()
	findings, err := preflight.Check(leader, e.forLoadChecks(a.ctx, leader, in, a.hooks))
	if findings != nil {
		e.findings, e.everyFinding = findings, append(e.everyFinding, findings)
	}
	if err != nil {
		return err
	}
	e.checked = a.number + 1
	return e.precheck(a.ctx, leader.Server())
}

// precheck verifies the archive once, if anything is to be dropped. A preview may have no server.
func (e *Engine) precheck(ctx context.Context, server *catalog.Server) error {
	if len(e.drops()) == 0 || e.continued() || e.prechecked {
		return nil
	}
	defer e.meter.RestartBytes()
	conversion := sqltext.Conversion{From: e.cfg.Generator.Encoding()}
	if server != nil && !e.cfg.NewDatabase && recovery.DatabaseItem(e.items) == nil {
		conversion.To = server.Conversion().To
	}
	err := e.cfg.Precheck(ctx, conversion)
	e.prechecked = err == nil
	return err
}

// continued reports whether an earlier run got past its checks. For --sql-before, the ledger starts ahead of them.
func (e *Engine) continued() bool {
	unchecked := e.hasHook(ledger.HookBefore) && e.cfg.NextPart == nil && len(e.journal.Records()) == 0
	return e.journal.State() == journal.Continued && !unchecked
}

// replicaTables gathers those of all parts, since a later attempt does not check a part again.
func (e *Engine) replicaTables() map[sqltext.Name]bool {
	tables := map[sqltext.Name]bool{}
	for _, findings := range e.everyFinding {
		maps.Copy(tables, findings.AsReplica)
	}
	return tables
}

// fit leaves out what the server is too old for, and says so. Call it once for each part.
func (e *Engine) fit(server *catalog.Server, items []*selection.Item) []*selection.Item {
	fitted, leftOut := rewrite.Downgrade(server.Major(), items, e.cfg.Generator.Dialect())
	e.leftOut.Add(int64(len(items) - len(fitted)))
	if len(leftOut) > 0 {
		e.cfg.Notify.Warn(fmt.Sprintf("leaving out what PostgreSQL %d does not know: %s", server.Major(), strings.Join(leftOut, "; ")), e.analyzeHint(len(fitted) < len(items)))
	}
	return fitted
}

func (e *Engine) analyzeHint(lacksStatistics bool) string {
	if !lacksStatistics || e.cfg.Load.Analyze {
		return ""
	}
	return "run ANALYZE afterwards, or pass --analyze"
}

func (e *Engine) preflightInput(server *catalog.Server, items []*selection.Item) preflight.Input {
	return preflight.Input{
		Selection: e.cfg.Selection, Items: items, Generator: e.cfg.Generator, Server: server, Notify: e.cfg.Notify,
		Load: e.cfg.Load, NewDatabase: e.cfg.NewDatabase, Continued: e.continued(), Undropped: e.journal.ScriptFailedToDrop,
	}
}

// refuseKeptDatabase ends a run that would go on into the database that it was to replace.
func (e *Engine) refuseKeptDatabase(drops []*selection.Item) error {
	for _, it := range drops {
		if failure, failed := e.journal.DropFailure(it.DumpID); failed && it.Kind == kind.Database {
			return diag.Refusef("database %s could not be dropped, so nothing was restored: %s", e.cfg.Generator.Describe(it), failure.Message)
		}
	}
	return nil
}

// checkEntered looks into a database that --create could not create, and has connected to all the same.
func (a *attempt) checkEntered(it *selection.Item) error {
	e, leader := a.run, a.leader.Session
	if created, _ := e.journal.Lookup(graph.Define, it); it.Kind != kind.Database || !created.Undefined {
		return nil
	}
	if e.picksJobs() {
		a.policy.Jobs = e.settlePolicy(leader, false).Jobs
	}
	return preflight.CheckEntered(leader, e.preflightInput(leader.Server(), a.items), e.findings)
}

// refusePooler stops a run whose own SQL could leave settings to the other clients of a transaction pooler.
func (e *Engine) refusePooler(leader *session.Session) error {
	switch {
	case len(e.cfg.Hooks) > 0:
		return e.cfg.Hooks[0].RefusePooler(leader)
	case e.cfg.FirstVerbatim > 0:
		return ddl.RefusePooler(leader, e.cfg.FirstVerbatim)
	}
	return e.refusePooledEntries(leader)
}
