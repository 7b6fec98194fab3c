package engine

import (
	"github.com/pgrush/pgrush/restore/internal/errkind"
	"github.com/pgrush/pgrush/restore/internal/kind"
	"github.com/pgrush/pgrush/restore/internal/psql"
	"github.com/pgrush/pgrush/restore/internal/recovery"
	"github.com/pgrush/pgrush/restore/internal/session"
)

// refusePooledCreate stops a run that a transaction pooler would keep from creating its database, before --clean drops that.
func (e *Engine) refusePooledCreate(leader *session.Session) error {
	database, gen := recovery.DatabaseItem(e.items), e.cfg.Generator
	if !leader.Pooled() || database == nil || database.Kind != kind.Database {
		return nil
	}
	for _, made := range gen.Session() {
		if setting := psql.ParseSetting(gen.Dialect(), made.SQL); setting != nil && setting.Affects(gen.Dialect(), database.Defn) {
			return errkind.Refusef("CREATE DATABASE: %s", psql.LostByPooler(setting.Name))
		}
	}
	return nil
}
