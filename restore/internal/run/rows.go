package run

import (
	"context"
	"errors"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// checkAgainstRows makes the checks that protect the target's rows, for the whole script and ahead of its first part.
func (r *Restore) checkAgainstRows(ctx context.Context) error {
	known, err := r.foresee(ctx)
	if err == nil && known.Drops() && !r.fillsNewFromPipe() {
		err = r.precheckStatements(ctx, true)
	}
	if err != nil {
		return err
	}
	for _, stretch := range known.Stretches() {
		cfg := r.cfg.Engine
		cfg.Selection, cfg.Generator = stretch.Selection, stretch.Generator
		if err := engine.New(cfg).CheckLoads(ctx, stretch.Items, stretch.Database, stretch.Fresh); err != nil {
			return err
		}
	}
	return nil
}

// foresee returns the dump as far as it must be known before it runs. A later line
// may create, drop or overwrite any table, so that is all of it if the target has rows.
func (r *Restore) foresee(ctx context.Context) (plainselect.Outlook, error) {
	d, load := r.cfg.Dump, &r.cfg.Engine.Load
	known, err := d.Look(ctx, source.ToData)
	if err != nil || known.Complete || load.Where == "" && !r.mayMeetRows(ctx) {
		return known, err
	}
	if !d.Input().Rereadable() {
		if load.NoPrecheck {
			return known, nil
		}
		r.cfg.Engine.Notify.Info("copying the input to a temporary file, to check it against the rows that the target has")
	}
	known, err = d.Look(ctx, source.ToEnd) // damage is met in its turn
	if errors.Is(err, input.ErrNoRoom) {
		err = diag.Refusef("the target has rows, so all of the script must be checked against it first: %w, or pass --no-precheck", err)
	}
	return known, err
}

const filledTableSQL = `SELECT FROM pg_catalog.pg_class c WHERE oid >= 16384 AND relkind = 'r' AND pg_catalog.pg_relation_size(oid) > 0
	AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')`

// mayMeetRows reports whether any database that the script may reach has rows of its users', or cannot be asked.
// Where a restore is continued, its first run has made the checks.
func (r *Restore) mayMeetRows(ctx context.Context) bool {
	if r.cfg.Engine.NewDatabase {
		return false
	}
	databases := [][]string{{""}}
	if r.cfg.Dump.About().Cluster && r.start.OwnDatabases {
		var err error
		if databases, err = r.cfg.Ask(ctx, "", "SELECT datname FROM pg_catalog.pg_database WHERE datallowconn ORDER BY oid DESC"); err != nil {
			return true
		}
	}
	sql := "SET LOCAL lock_timeout = '200ms'; " + filledTableSQL
	if r.cfg.Engine.Load.Resume {
		sql += " AND pg_catalog.to_regnamespace('" + selection.LedgerSchema + "') IS NULL"
	}
	return slices.ContainsFunc(databases, func(database []string) bool {
		tables, err := r.cfg.Ask(ctx, database[0], sql+" LIMIT 1")
		return err != nil || len(tables) > 0
	})
}
