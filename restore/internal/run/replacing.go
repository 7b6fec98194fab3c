package run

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

// checkReplacing compares a script that drops something with the target. The engine
// cannot: it sees one part at a time, and the drops come before what they make way for.
func (r *Restore) checkReplacing(ctx context.Context, whole plainselect.Outlook) error {
	for _, replacement := range whole.Replacements() {
		if err := r.checkReplacement(ctx, replacement); err != nil {
			return err
		}
	}
	if r.cfg.Engine.Load.NoPrecheck {
		return nil
	}
	return r.checkStatements(ctx, whole.Effects())
}

// inspect runs a check on a connection of its own.
func (r *Restore) inspect(ctx context.Context, database string, gen *sqlgen.Generator, check func(*session.Session, preflight.Input) (*preflight.Findings, error)) error {
	cfg := &r.cfg.Engine
	s, _, err := session.NewOpener(session.Config{Dial: r.server.dial, Generator: gen, Notify: cfg.Notify}).OpenLeader(ctx, database)
	if err != nil {
		return err
	}
	defer s.Close()
	findings, err := check(s, preflight.Input{
		Selection: r.cfg.Dump.Selection(), Generator: gen, Server: s.Server(), Notify: cfg.Notify,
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
func (r *Restore) checkStatements(ctx context.Context, effects plainselect.Effects) error {
	known, err := r.server.facts(ctx)
	if err != nil || effects.First == nil {
		return err
	}
	script := depend.Split(slices.Concat(r.earlierStatements(), effects.Statements), known.Database)
	var databases map[string]bool
	err = r.inspect(ctx, "", effects.First, func(s *session.Session, in preflight.Input) (found *preflight.Findings, err error) {
		if effects.FirstVerbatim > 0 {
			if err := ddl.RefusePooler(s, effects.FirstVerbatim); err != nil {
				return nil, err
			}
		}
		databases, found, err = preflight.CheckRecreations(s, in, script, r.cfg.Dump.About().Cluster)
		return found, err
	})
	if err == nil {
		err = r.checkLobby(ctx, script.Recreations)
	}
	for _, visit := range script.Visits {
		if err == nil && !r.cfg.Engine.NewDatabase && visit.MayLoseTables() && (visit.Recreated == nil || databases[visit.Recreated.Name]) {
			err = r.checkVisit(ctx, visit, effects)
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

func (r *Restore) checkVisit(ctx context.Context, visit *depend.Visit, effects plainselect.Effects) error {
	database := visit.Statements[len(visit.Statements)-1].Database
	gen := cmp.Or(effects.Generators[database], effects.First)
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
