package run

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/run/ddl"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// refusePooler stops a dump before its first statement, if a transaction pooler would break a later one of its own.
func (r *Restore) refusePooler(ctx context.Context) error {
	cfg, known := &r.cfg.Engine, r.soFar(ctx)
	anyName := func(string, bool) bool { return true }
	// A new database is never made through such a pooler. Without the precheck, a pipe is refused where it comes to that statement.
	if cfg.NewDatabase || known.Complete && r.needOfSession(known.Written(), anyName) == nil || !cfg.Archive.Rereadable() && cfg.Load.NoPrecheck {
		return nil
	}
	inTarget, pooled, err := r.server.partitionedIfPooled(ctx)
	if !pooled {
		return err
	}
	if known, err = r.cfg.Dump.Look(ctx, source.ToEnd); err != nil {
		return err
	}
	return r.needOfSession(known.Written(), r.partitioned(known.Written(), inTarget))
}

// partitionedIfPooled returns the names of the partitioned tables and indexes in the user's database, without their schemas.
func (t *server) partitionedIfPooled(ctx context.Context) (names map[string]bool, pooled bool, err error) {
	s, err := t.open(ctx, "")
	if err != nil {
		return nil, false, err
	}
	defer s.Close()
	if !s.Pooled() {
		return nil, false, nil
	}
	rows, err := s.Query("SELECT relname FROM pg_catalog.pg_class WHERE relkind IN ('p', 'I')")
	names = map[string]bool{}
	for _, row := range rows {
		names[row[0]] = true
	}
	return names, err == nil, err
}

// partitioned goes by the target and by the script. A partitioned table of the script's may have an index of any name.
func (r *Restore) partitioned(items []*selection.Item, inTarget map[string]bool) stmt.Partitioned {
	d, created := psql.DefaultDialect(), map[string]bool{}
	for _, it := range items {
		for _, st := range it.Text.Statements {
			if table, _ := stmt.ParseTable(d, st.SQL, ""); table.Partitioned {
				created[table.Name.Name] = true
			}
		}
	}
	return func(name string, isIndex bool) bool {
		return inTarget[r.cfg.Dump.ToUTF8(name)] || created[name] || isIndex && len(created) > 0
	}
}

// needOfSession returns the refusal for the first item that needs a server process to itself, or nil.
func (r *Restore) needOfSession(items []*selection.Item, partitioned stmt.Partitioned) error {
	for _, it := range items {
		if it.Text.Verbatim() {
			return ddl.PoolerRefusal(it.Text.Line)
		}
		if call := it.Text.SessionCall; call != nil {
			return r.checkPooledStatement(it, *call, partitioned)
		}
		for _, st := range it.Text.Statements {
			if err := r.checkPooledStatement(it, st, partitioned); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Restore) checkPooledStatement(it *selection.Item, st psql.Statement, partitioned stmt.Partitioned) error {
	d := psql.DefaultDialect()
	// What pg_dump defines is not run by the dump.
	if it.Text.Class == stmt.Solitary || it.Desc == "SQL" {
		if name := stmt.SessionFunction(d, st.SQL); name != "" {
			return psql.Refusef(st.Line, "%s() relies on the session, which a transaction pooler shares with other clients; %s", name, psql.AvoidPooler)
		}
	}
	if it.Text.Class != stmt.Bare || !stmt.RefusesTransaction(d, st.SQL, partitioned) {
		return nil
	}
	if r.cfg.Statements.Role != "" {
		return psql.Refusef(st.Line, "%s", psql.LostByPooler(stmt.Role))
	}
	for _, setting := range st.Settings.All() {
		if setting.Affects(d, st.SQL) && (setting.Name != stmt.SessionUser || !r.cfg.Statements.NoOwner) {
			return psql.Refusef(st.Line, "%s", psql.LostByPooler(setting.Name))
		}
	}
	return nil
}
