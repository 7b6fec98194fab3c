package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/preflight/depend"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
)

// pg_dumpall's statements about roles and databases can run in any database but one
// that they drop. Such a database is called a lobby here. It is the user's, where that will do.

// databaseOf returns where a connection starts. pg_dumpall creates each database
// from the one before, which may be missing, or a template that must not get a ledger.
func (r *Restore) databaseOf(ctx context.Context, c *plainselect.Connection) (string, error) {
	if !c.Interlude {
		return c.Database, nil
	}
	facts, err := r.cfg.Target.Facts(ctx)
	if err != nil || c.Subject != facts.Database && !r.leftTarget {
		return "", err
	}
	lobby, _, err := r.findLobby(ctx, c.Subject)
	return lobby, err
}

// findLobby returns a database that can be reached, and is none of those given.
func (r *Restore) findLobby(ctx context.Context, avoided ...string) (lobby string, found bool, err error) {
	facts, err := r.cfg.Target.Facts(ctx)
	if err != nil {
		return "", false, err
	}
	candidates := slices.Concat([]string{"template1", "postgres"}, r.visited, []string{""})
	for _, database := range slices.Backward(candidates) {
		if slices.Contains(avoided, database) || database == "" && slices.Contains(avoided, facts.Database) {
			continue
		}
		s, err := r.cfg.Target.open(ctx, database)
		if err == nil {
			s.Close()
			return database, true, nil
		} else if databaseRefusal(err) == nil {
			return "", false, err
		}
	}
	return "", false, nil
}

// move is a part that drops the database which its connection has reached, and the lobby in which it can.
type move struct {
	part  engine.Part
	lobby string
}

// lobbyFor returns where a part of pg_dumpall's output must run, if not in the database given.
func (r *Restore) lobbyFor(ctx context.Context, c *plainselect.Connection, database string, part *plainselect.Part) (lobby string, moves bool, err error) {
	if !part.Drops || !r.cfg.Script.IsCluster() || !r.cfg.Script.FollowsScript() || c.Database != "" {
		return "", false, nil
	}
	facts, err := r.cfg.Target.Facts(ctx)
	dropped := droppedDatabases(c, part.Items...)
	for _, name := range dropped { // the server's names may be in another encoding than the script's
		dropped = append(dropped, c.Generator.Encoding().ToUTF8(name))
	}
	if err != nil || !slices.Contains(dropped, cmp.Or(database, facts.Database)) {
		return "", false, err
	}
	r.leftTarget = true
	return r.findLobby(ctx, dropped...)
}

// checkLobby refuses pg_dumpall's output if it would leave no database to be connected to.
func (r *Restore) checkLobby(ctx context.Context, recreations []*depend.Recreation) error {
	facts, err := r.cfg.Target.Facts(ctx)
	dropsTarget := slices.ContainsFunc(recreations, func(recreation *depend.Recreation) bool { return recreation.Name == facts.Database })
	if err != nil || !r.cfg.Script.IsCluster() || !dropsTarget || facts.Database == "postgres" {
		return err
	}
	// pg_dumpall drops template1 and all others but postgres before it has created any.
	if _, found, err := r.findLobby(ctx, facts.Database, "template1"); err != nil || found {
		return err
	}
	return diag.Refusef(`the script drops database "%s", and database "postgres" cannot be connected to in its place; nothing was dropped: `+
		"create that, or name a database with -d that the script leaves alone", facts.Database)
}
