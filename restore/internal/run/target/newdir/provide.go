package newdir

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/server/admin"
)

// A dump of one database expects its roles and tablespaces to be there. This file creates them.

// nameSet is safe for concurrent use.
type nameSet struct{ names sync.Map }

func (s *nameSet) add(name string) (isNew bool) {
	_, known := s.names.LoadOrStore(name, true)
	return !known
}

func (s *nameSet) has(name string) bool {
	_, known := s.names.Load(name)
	return known
}

// provide creates what some items need, and neither they nor the user's own files create.
func (t *Target) provide(ctx context.Context, db admin.Database, items []*selection.Item) error {
	needs := preflight.NeedsOf(db.Dialect, &t.cfg.Statements, items, t.cfg.OwnSQL())
	err := t.createMissing(ctx, db, needs.Roles, needs.Tablespaces)
	for _, role := range needs.Superusers {
		name := db.Dialect.Encoding.Ident(role)
		if sql := "ALTER ROLE " + name + " SUPERUSER"; err == nil && t.created.has("CREATE ROLE "+name+" NOLOGIN") && t.seenTo.add(sql) {
			t.cfg.Notify.Warn(fmt.Sprintf(`role "%s" is created as a superuser without login, since only one can own a foreign data wrapper or an event trigger`, t.dump.ToUTF8(role)), "")
			_, err = db.Query(ctx, sql)
		}
	}
	return err
}

func (t *Target) createMissing(ctx context.Context, db admin.Database, roles, tablespaces []string) error {
	type creation struct{ sql, done string }
	var missing []creation
	add := func(name, before, after, done string) {
		sql := before + db.Dialect.Encoding.Ident(name) + after
		// Names that start with pg_ are the server's own.
		if t.seenTo.add(sql) && name != "" && !strings.HasPrefix(name, "pg_") {
			missing = append(missing, creation{sql, fmt.Sprintf(done, t.dump.ToUTF8(name))})
		}
	}
	for _, role := range roles {
		add(role, "CREATE ROLE ", " NOLOGIN", `created role "%s" without login`)
	}
	for _, tablespace := range tablespaces {
		add(tablespace, "CREATE TABLESPACE ", " LOCATION ''", `created tablespace "%s"`)
	}
	if len(missing) == 0 {
		return nil
	}
	conn, err := db.Open(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Under -1, a role of the same name may be waiting for the restore's own commit.
	if _, err := conn.Query("SET lock_timeout = '1s'"); err != nil {
		return err
	}
	for _, c := range missing {
		// A refusal means that it exists, or else shows as the error of the entry that needs it.
		if result, err := conn.Try(c.sql); err != nil {
			return err
		} else if result.Err == nil {
			t.created.add(c.sql)
			t.cfg.Notify.Info(c.done)
		}
	}
	return nil
}

// refuseUnusedTablespaces finds a misspelt --tablespace, if all that could use it is known.
func (t *Target) refuseUnusedTablespaces(known plainselect.Outlook) error {
	if !known.Complete || t.cfg.HasGlobals || len(t.cfg.OwnSQL()) > 0 || t.database.byDump {
		return nil
	}
	used := []string{t.dump.ToUTF8(t.database.tablespace)}
	for _, name := range preflight.NeedsOf(t.dump.About().Dialect, &t.cfg.Statements, known.Selection.Ordered(), nil).Tablespaces {
		used = append(used, t.dump.ToUTF8(name))
	}
	for _, name := range slices.Sorted(maps.Keys(t.cfg.Cluster.Tablespaces)) {
		if !slices.Contains(used, name) {
			return diag.Refusef(`nothing that is restored uses tablespace "%s"; correct its name in --tablespace, or leave that out`, name)
		}
	}
	return nil
}

func (t *Target) warnOfUnusedTablespaces(ctx context.Context, database string) error {
	rows, err := t.in(database).Query(ctx, "SELECT spcname FROM pg_tablespace")
	for name, dir := range t.cfg.Cluster.Tablespaces {
		if err == nil && !slices.ContainsFunc(rows, func(row []string) bool { return row[0] == name || t.dump.ToUTF8(row[0]) == name }) {
			t.cfg.Notify.Warn(fmt.Sprintf(`the dump has no tablespace "%s", so "%s" stays empty`, name, dir), "")
		}
	}
	return err
}
