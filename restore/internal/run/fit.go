package run

import (
	"context"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/run/roles"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// fit returns the items as this user can run them, less what must wait for Conclude.
func (r *Restore) fit(ctx context.Context, c *dump.Database, items []*selection.Item) ([]*selection.Item, error) {
	d := c.Generator.Dialect()
	namesRoles := func(it *selection.Item) bool {
		return roles.Concerns(it) || kind.Of(it.Desc) == kind.DatabaseProperties && len(stmt.Roles(d, it.Defn)) > 0
	}
	if r.roles == nil && slices.ContainsFunc(items, namesRoles) {
		s, err := r.openAsRole(ctx, "")
		if err != nil {
			return nil, err
		}
		defer s.Close()
		if r.roles, err = roles.Read(func(sql string) ([][]string, error) { return s.Query(sql) }); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(items), func(it *selection.Item) bool {
		if r.roles == nil {
			return !r.held.Take(d, it, "")
		}
		return !r.roles.Fit(d, it) || !r.held.Take(d, it, r.roles.Login)
	}), nil
}

// openAsRole applies --role.
func (r *Restore) openAsRole(ctx context.Context, database string) (*session.Session, error) {
	s, err := r.server.open(ctx, database)
	if role := r.cfg.Statements.Role; err == nil && role != "" {
		_ = s.Exec("SET ROLE " + s.Generator().Ident(role)) // the run reports a role that cannot be had
	}
	return s, err
}

func (r *Restore) warnOfRoles() {
	if r.roles != nil {
		r.roles.Warn(r.cfg.Engine.Notify)
	}
}

// Conclude follows a Run that returned nil, once the ledgers are gone. No connection may work after it.
func (r *Restore) Conclude(ctx context.Context, fail func(*selection.Item, diag.Failure) error) error {
	if len(r.held) == 0 {
		return nil
	}
	s, err := r.openAsRole(ctx, "")
	if databaseRefusal(err) != nil && len(r.visited) > 0 { // the script has dropped or closed the user's database
		s, err = r.openAsRole(ctx, r.visited[len(r.visited)-1])
	}
	if err != nil {
		return err
	}
	defer s.Close()
	return r.held.Run(s, fail)
}
