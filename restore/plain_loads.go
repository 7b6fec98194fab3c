package restore

import (
	"context"
	"errors"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/errkind"
	"github.com/pgrush/pgrush/restore/internal/input"
	"github.com/pgrush/pgrush/restore/internal/stages"
)

// stretches returns what the script does in each database, for the checks on rows. One dump creates
// all of its tables ahead of its data, so a script that is read as it runs is seldom needed whole.
func (p *plainWork) stretches(ctx context.Context) (all []*stages.Stretch, err error) {
	mayCreateLater := p.script.ReadToData(ctx) || p.script.IsCluster()
	if p.script.IsRead() || p.options.Load.Where == "" && (!mayCreateLater || !p.mayMeetRows(ctx)) {
		return p.script.Stretches(), nil
	}
	if !p.archive.Rereadable() {
		err = p.spoolForLoads(ctx)
		return p.script.Stretches(), err
	}
	err = p.reread(ctx, func(again *plainWork) error {
		err := again.explain(again.script.Skip(ctx))
		all = again.script.Stretches()
		return err
	})
	if errors.Is(err, errkind.ErrDamaged) {
		return all, nil // it is met in its turn
	}
	return all, err
}

func (p *plainWork) spoolForLoads(ctx context.Context) error {
	if p.options.Load.NoPrecheck {
		return nil
	}
	p.options.info("copying the input to a temporary file, to check that it doubles no rows")
	err := p.script.ReadRest(ctx)
	if errors.Is(err, input.ErrNoRoom) {
		return errkind.Refusef("the target has rows, so all of the script must be checked against it first: %w, or pass --no-precheck", err)
	}
	return p.explain(err)
}

const filledTableSQL = `SELECT FROM pg_catalog.pg_class c WHERE oid >= 16384 AND relkind = 'r' AND pg_catalog.pg_relation_size(oid) > 0
	AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e') LIMIT 1`

// mayMeetRows reports whether any database that the script may reach has rows of its users', or cannot be asked.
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
	return slices.ContainsFunc(databases, func(database []string) bool {
		tables, err := target.query(ctx, database[0], "SET LOCAL lock_timeout = '200ms'; "+filledTableSQL)
		return err != nil || len(tables) > 0
	})
}
