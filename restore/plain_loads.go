package restore

import (
	"context"
	"errors"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// foresee returns the script as far as it must be known before it runs. A later line
// may create, drop or overwrite any table, so that is all of it if the target has rows.
func (p *plainWork) foresee(ctx context.Context) (known *plainselect.Script, err error) {
	p.script.ReadToData(ctx)
	if p.script.IsRead() || p.options.Load.Where == "" && !p.mayMeetRows(ctx) {
		return p.script, nil
	}
	if !p.archive.Rereadable() {
		return p.script, p.spoolForLoads(ctx)
	}
	whole, err := p.readWhole(ctx)
	if whole == nil {
		return nil, err
	}
	return whole.script, nil // damage is met in its turn
}

func (p *plainWork) spoolForLoads(ctx context.Context) error {
	if p.options.Load.NoPrecheck {
		return nil
	}
	p.options.info("copying the input to a temporary file, to check it against the rows that the target has")
	err := p.script.ReadRest(ctx)
	if errors.Is(err, input.ErrNoRoom) {
		return diag.Refusef("the target has rows, so all of the script must be checked against it first: %w, or pass --no-precheck", err)
	}
	return p.explain(err)
}

const filledTableSQL = `SELECT FROM pg_catalog.pg_class c WHERE oid >= 16384 AND relkind = 'r' AND pg_catalog.pg_relation_size(oid) > 0
	AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')`

// mayMeetRows reports whether any database that the script may reach has rows of its users', or cannot be asked.
// Where a restore is continued, its first run has made the checks.
func (p *plainWork) mayMeetRows(ctx context.Context) bool {
	if p.options.Load.Swap {
		return false
	}
	target, databases := p.options.Target, [][]string{{""}}
	if p.script.IsCluster() && p.script.FollowsScript() {
		var err error
		if databases, err = target.query(ctx, "", "SELECT datname FROM pg_catalog.pg_database WHERE datallowconn ORDER BY oid DESC"); err != nil {
			return true
		}
	}
	sql := "SET LOCAL lock_timeout = '200ms'; " + filledTableSQL
	if p.options.Load.Resume {
		sql += " AND pg_catalog.to_regnamespace('" + selection.LedgerSchema + "') IS NULL"
	}
	return slices.ContainsFunc(databases, func(database []string) bool {
		tables, err := target.query(ctx, database[0], sql+" LIMIT 1")
		return err != nil || len(tables) > 0
	})
}
