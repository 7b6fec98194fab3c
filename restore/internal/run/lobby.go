package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/preflight/depend"
)

// pg_dumpall's statements about roles and databases can run in any database but one
// that they drop. Such a database is called a lobby here. It is the user's, where that will do.

// databaseOf returns where a connection starts. pg_dumpall creates each database
// from the one before, which may be missing, or a template that must not get a ledger.
func (r *Restore) databaseOf(ctx context.Context, c *dump.Database) (string, error) {
	if !c.Interlude {
		return c.Name, nil
	}
	known, err := r.server.facts(ctx)
	if err != nil || c.Subject != known.Database && !r.leftTarget {
		return "", err
	}
	lobby, _, err := r.findLobby(ctx, c.Subject)
	return lobby, err
}

// findLobby returns a database that can be reached, and is none of those given.
func (r *Restore) findLobby(ctx context.Context, avoided ...string) (lobby string, found bool, err error) {
	known, err := r.server.facts(ctx)
	if err != nil {
		return "", false, err
	}
	candidates := slices.Concat([]string{"template1", "postgres"}, r.visited, []string{""})
	for _, database := range slices.Backward(candidates) {
		if slices.Contains(avoided, database) || database == "" && slices.Contains(avoided, known.Database) {
			continue
		}
		s, err := r.server.open(ctx, database)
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
	part  dump.Part
	lobby string
}

// lobbyFor returns where a part of pg_dumpall's output must run, if not in the database given.
func (r *Restore) lobbyFor(ctx context.Context, c *dump.Database, database string, part *dump.Part) (lobby string, moves bool, err error) {
	if !part.Drops || !r.cfg.Dump.About().Cluster || !r.start.OwnDatabases || c.Name != "" {
		return "", false, nil
	}
	known, err := r.server.facts(ctx)
	dropped := droppedDatabases(c, part.Items...)
	for _, name := range dropped { // the server's names may be in another encoding than the script's
		dropped = append(dropped, c.Generator.Encoding().ToUTF8(name))
	}
	if err != nil || !slices.Contains(dropped, cmp.Or(database, known.Database)) {
		return "", false, err
	}
	r.leftTarget = true
	return r.findLobby(ctx, dropped...)
}

// checkLobby refuses pg_dumpall's output if it would leave no database to be connected to.
func (r *Restore) checkLobby(ctx context.Context, recreations []*depend.Recreation) error {
	known, err := r.server.facts(ctx)
	dropsTarget := slices.ContainsFunc(recreations, func(recreation *depend.Recreation) bool { return recreation.Name == known.Database })
	if err != nil || !r.cfg.Dump.About().Cluster || !dropsTarget || known.Database == "postgres" {
		return err
	}
	// pg_dumpall drops template1 and all others but postgres before it has created any.
	if _, found, err := r.findLobby(ctx, known.Database, "template1"); err != nil || found {
		return err
	}
	return diag.Refusef(`the script drops database "%s", and database "postgres" cannot be connected to in its place; nothing was dropped: `+
		"create that, or name a database with -d that the script leaves alone", known.Database)
}
