package engine

import (
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// refusePooledEntries stops the restore of an archive, before its drops, if a statement that needs its settings cannot run in a transaction.
func (e *Engine) refusePooledEntries(leader *session.Session) error {
	database, gen := recovery.DatabaseItem(e.items), e.cfg.Generator
	switch {
	case !leader.Pooled():
		return nil
	case database != nil && database.Kind == kind.Database:
		return refuseWithoutSettings(gen, "CREATE DATABASE", database.Defn)
	}
	for _, it := range e.drops() {
		if it.Kind != kind.Subscription {
			continue
		}
		// Only one that has a slot cannot be dropped in a transaction.
		slots, err := leader.Query(`SELECT FROM pg_catalog.pg_subscription JOIN pg_catalog.pg_database d ON d.oid = subdbid
WHERE datname = pg_catalog.current_database() AND subslotname IS NOT NULL AND subname = ` + gen.Dialect().Literal(it.Tag))
		if len(slots) > 0 {
			err = refuseWithoutSettings(gen, "DROP SUBSCRIPTION", it.DropStmt)
		}
		if err != nil && !session.IsServerError(err) {
			return err
		}
	}
	return nil
}

func refuseWithoutSettings(gen *sqlgen.Generator, command, sql string) error {
	for _, made := range gen.Session() {
		if setting, ok := stmt.ParseSetting(gen.Dialect(), made.SQL); ok && setting.Affects(gen.Dialect(), sql) {
			return diag.Refusef("%s: %s", command, psql.LostByPooler(setting.Name))
		}
	}
	return nil
}
