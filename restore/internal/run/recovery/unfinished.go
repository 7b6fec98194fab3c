package recovery

import (
	"context"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// The reader of plain SQL gives each entry its type, by its statements and its place.

func isScriptsOwn(it *selection.Item) bool    { return it.Text != nil && it.Desc == "SQL" }
func createsDatabase(it *selection.Item) bool { return kind.Of(it.Desc) == kind.Database }
func dropsDatabase(it *selection.Item) bool   { return it.Text != nil && it.Desc == "DROP DATABASE" }

// inLobby reports whether a part uses its connection only to make other databases.
func inLobby(items []*selection.Item) bool {
	return DatabaseItem(items) != nil ||
		len(items) > 0 && !slices.ContainsFunc(items, func(it *selection.Item) bool { return !createsDatabase(it) && !dropsDatabase(it) })
}

// refuseUnfinished stops a run that would go on top of what a killed one left.
func (r *Recording) refuseUnfinished(ctx context.Context, leader *session.Session, items []*selection.Item) error {
	if inLobby(items) {
		return r.refuseUnfinishedDatabases(ctx, leader, items)
	}
	if r.vetted || !r.site.HasLedger {
		return nil
	}
	r.vetted = true
	abandoned, err := ledger.IsAbandoned(leader)
	switch {
	case !abandoned:
		return ignoreRefusal(err)
	case !r.cfg.Ledgers.Clean && !slices.ContainsFunc(items, (*selection.Item).IsScriptDrop):
		return r.unfinished("the target", "--clean --if-exists")
	}
	r.stale = true
	return r.refuseHalfDoneElsewhere(leader)
}

func (r *Recording) refuseUnfinishedDatabases(ctx context.Context, leader *session.Session, items []*selection.Item) error {
	for _, it := range items {
		if dropsDatabase(it) {
			r.cfg.Ledgers.dropped = append(r.cfg.Ledgers.dropped, it.Tag)
		}
		if !createsDatabase(it) || r.cfg.Generator.Options().Clean || slices.Contains(r.cfg.Ledgers.dropped, it.Tag) {
			continue
		}
		abandoned := false
		err := r.cfg.visit(ctx, leader, it.Tag, func(s *session.Session) (err error) {
			abandoned, err = ledger.IsAbandoned(s)
			return err
		})
		if abandoned {
			return r.unfinished("database "+r.cfg.Generator.Describe(it), "--clean")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *Recording) unfinished(where, clean string) error {
	startOver := "or " + clean + " to start over"
	if r.cfg.Generator.IsScript() {
		startOver = "or start over in a new database; --clean does that only for a dump that was made with it"
	}
	return diag.Refusef("%s holds the ledger of an unfinished restore, so tables may lack rows, and foreign keys may be missing or NOT VALID; "+
		"nothing was changed: repeat that restore's command with --resume to continue it, %s; if you have put the database right by hand, %s", where, startOver, ledger.ByHand)
}

// refuseHalfDoneElsewhere keeps the only sign of a half-loaded table or a half-made key that this run would leave as it is.
func (r *Recording) refuseHalfDoneElsewhere(leader *session.Session) error {
	found, err := ledger.Read(leader)
	if found == nil {
		return ignoreRefusal(err)
	}
	if found.Identity.Archive != r.cfg.Identity.Archive {
		r.cfg.Notify.Warn("the target holds the ledger of an unfinished restore of another dump, which this run removes",
			"any table of that dump which this run does not replace may lack rows or keys")
		return nil
	}
	for _, id := range found.HalfDone() {
		if it := r.cfg.Selection.ByID(id); it != nil && !it.Wanted() {
			return diag.Refusef("the target holds the ledger of an unfinished restore, which left %s %s half done, and that is not selected; "+
				"nothing was changed: repeat that restore's command with --resume to continue it, or with --clean --if-exists to start over", it.Desc, r.cfg.Generator.Describe(it))
		}
	}
	return nil
}

// visit looks into another database, if that exists and lets us in.
func (cfg *Config) visit(ctx context.Context, leader *session.Session, database string, look func(*session.Session) error) error {
	exists, err := cfg.hasDatabase(leader, database)
	if !exists {
		return ignoreRefusal(err)
	}
	s, err := cfg.Opener.Visit(ctx, database)
	if err != nil {
		return context.Cause(ctx) // the run itself reports a database that it cannot enter
	}
	defer s.Close()
	return ignoreRefusal(look(s))
}

func (cfg *Config) hasDatabase(s *session.Session, name string) (bool, error) {
	rows, err := s.Query("SELECT FROM pg_catalog.pg_database WHERE datname = " + cfg.Generator.Dialect().Literal(name))
	return len(rows) > 0, err
}
