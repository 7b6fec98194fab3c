package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/preflight/depend"
	"github.com/pgrush/pgrush/restore/internal/run/ddl"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// swapsFromPipe reports whether the drops meet a new and empty database, which is not worth copying a pipe for.
func (r *Restore) swapsFromPipe() bool {
	return r.cfg.Engine.NewDatabase && !r.cfg.Engine.Archive.Rereadable()
}

// precheckAtStart checks a script that is known to drop something, or does so ahead of its data.
func (r *Restore) precheckAtStart(ctx context.Context, checkTarget bool) error {
	if r.swapsFromPipe() {
		return nil
	}
	if r.cfg.Script.ReadToData(ctx); !r.cfg.Script.Drops() {
		return nil
	}
	return r.precheck(ctx, checkTarget)
}

// precheckFor checks any other script before the first part that drops something.
func (r *Restore) precheckFor(ctx context.Context, c *plainselect.Connection, part *plainselect.Part, checkTarget bool) error {
	if !part.Drops || r.swapsFromPipe() && len(droppedDatabases(c, part.Items...)) == 0 {
		return nil
	}
	return r.precheck(ctx, checkTarget)
}

// precheck reads the script through, and compares it with the target. The engine
// cannot: it sees one part at a time, and the drops come before what they make way for.
func (r *Restore) precheck(ctx context.Context, checkTarget bool) error {
	if r.prechecked {
		return nil
	}
	r.prechecked = true
	var target *Facts
	if checkTarget {
		facts, err := r.cfg.Target.Facts(ctx) // a wrong address must not use up a pipe
		if err != nil {
			return err
		}
		if !r.cfg.Engine.NewDatabase {
			target = &facts
		}
	}
	before := r.cfg.Engine.Archive.Stats().Stored
	whole, err := r.cfg.Precheck(ctx, target)
	r.mu.Lock()
	r.rereadBytes = r.cfg.Engine.Archive.Stats().Stored - before
	r.mu.Unlock()
	if err != nil || whole == nil || !checkTarget {
		return err
	}
	for _, replacement := range whole.Replacements() {
		if err := r.checkReplacement(ctx, replacement); err != nil {
			return err
		}
	}
	if r.cfg.Engine.Load.NoPrecheck {
		return nil
	}
	return r.checkStatements(ctx, whole.Outlook())
}

// inspect runs a check on a connection of its own.
func (r *Restore) inspect(ctx context.Context, database string, gen *sqlgen.Generator, check func(*session.Session, preflight.Input) (*preflight.Findings, error)) error {
	cfg := &r.cfg.Engine
	s, _, err := session.NewOpener(session.Config{Dial: r.cfg.Target.Dial, Generator: gen, Notify: cfg.Notify}).OpenLeader(ctx, database)
	if err != nil {
		return err
	}
	defer s.Close()
	findings, err := check(s, preflight.Input{
		Selection: r.cfg.Script.Selection(), Generator: gen, Server: s.Server(), Notify: cfg.Notify,
		Load: cfg.Load, NewDatabase: cfg.NewDatabase,
	})
	if findings != nil {
		r.cfg.Done(engine.Account{Findings: *findings})
	}
	return err
}

// checkReplacement gives a dump the checks of an archive under --clean.
func (r *Restore) checkReplacement(ctx context.Context, replacement plainselect.Replacement) error {
	return r.inspect(ctx, "", replacement.Generator, func(s *session.Session, in preflight.Input) (*preflight.Findings, error) {
		in.Selection, in.Items = replacement.Selection, replacement.Items
		return preflight.CheckReplacement(s, in, replacement.Alone && len(r.cfg.Engine.Hooks) == 0)
	})
}

// checkStatements goes by the SQL alone, so it holds for edited and hand-written scripts too.
func (r *Restore) checkStatements(ctx context.Context, outlook plainselect.Outlook) error {
	facts, err := r.cfg.Target.Facts(ctx)
	if err != nil || outlook.First == nil {
		return err
	}
	script := depend.Split(slices.Concat(r.earlierStatements(), outlook.Statements), facts.Database)
	var databases map[string]bool
	err = r.inspect(ctx, "", outlook.First, func(s *session.Session, in preflight.Input) (found *preflight.Findings, err error) {
		if outlook.FirstVerbatim > 0 {
			if err := ddl.RefusePooler(s, outlook.FirstVerbatim); err != nil {
				return nil, err
			}
		}
		databases, found, err = preflight.CheckRecreations(s, in, script, r.cfg.Script.IsCluster())
		return found, err
	})
	if err == nil {
		err = r.checkLobby(ctx, script.Recreations)
	}
	for _, visit := range script.Visits {
		if err == nil && !r.cfg.Engine.NewDatabase && visit.MayLoseTables() && (visit.Recreated == nil || databases[visit.Recreated.Name]) {
			err = r.checkVisit(ctx, visit, outlook)
		}
	}
	return err
}

// earlierStatements returns those of --sql-before, which may provide what the script needs.
func (r *Restore) earlierStatements() (statements []psql.Sent) {
	for _, file := range r.cfg.Engine.Hooks {
		for _, sql := range file.Statements() {
			if file.Point == ledger.HookBefore {
				statements = append(statements, psql.Sent{SQL: sql, Dialect: psql.DefaultDialect()})
			}
		}
	}
	return statements
}

func (r *Restore) checkVisit(ctx context.Context, visit *depend.Visit, outlook plainselect.Outlook) error {
	database := visit.Statements[len(visit.Statements)-1].Database
	gen := cmp.Or(outlook.Generators[database], outlook.First)
	if visit.Recreated != nil {
		if database = cmp.Or(visit.Recreated.Options["TEMPLATE"], "template1"); database == "template0" {
			database = "" // it takes no connections, and every database has what it has
		}
	}
	err := r.inspect(ctx, database, gen, func(s *session.Session, in preflight.Input) (*preflight.Findings, error) {
		return preflight.CheckVisit(s, in, visit)
	})
	if databaseRefusal(err) != nil { // the script cannot get in either
		return nil
	}
	return err
}
