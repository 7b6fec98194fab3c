package restore

import (
	"context"
	"errors"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/run/cluster"
	"github.com/pgrush/pgrush/restore/internal/run/ddl"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// refusePooler stops a script before its first statement, if a transaction pooler would break a later one.
func (p *plainWork) refusePooler(ctx context.Context, target *cluster.Target) error {
	o, swept := p.options, p.archive.Script().Swept()
	anyName := func(string, bool) bool { return true }
	// A swap refuses every such pooler. Without the precheck, a pipe is refused where it comes to that statement.
	if o.Load.Swap || swept && p.needOfSession(anyName) == nil || !p.archive.Rereadable() && o.Load.NoPrecheck {
		return nil
	}
	pooling, err := target.Pooling(ctx)
	if pooling == nil {
		return err
	}
	whole, err := p.readWhole(ctx)
	if whole == nil {
		return err
	}
	return whole.needOfSession(whole.partitioned(pooling))
}

// partitioned goes by the target and by the script. A partitioned table of the script's may have an index of any name.
func (p *plainWork) partitioned(target *cluster.Pooling) psql.Partitioned {
	d, created := psql.DefaultDialect(), map[string]bool{}
	for _, it := range p.script.Selection().Ordered() {
		for _, st := range it.Text.Statements {
			if s := d.Scan(st.SQL); s.At("CREATE") && s.Seek("TABLE") {
				s.Accept("IF", "NOT", "EXISTS")
				if table, _ := s.Name(""); s.Seek("PARTITION", "BY") {
					created[table.Name] = true
				}
			}
		}
	}
	return func(name string, isIndex bool) bool {
		return target.Partitioned[p.toUTF8(name)] || created[name] || isIndex && len(created) > 0
	}
}

// readWhole returns the work with all entries known: a second reading of a file, or
// a pipe once its data is in a temporary file. With damage, it returns those before that too.
func (p *plainWork) readWhole(ctx context.Context) (whole *plainWork, err error) {
	if p.needsRereading() {
		err = p.reread(ctx, func(again *plainWork) error {
			whole = again
			return again.explain(again.script.Skip(ctx))
		})
	} else {
		whole, err = p, p.explain(p.script.ReadRest(ctx))
	}
	if err != nil && !errors.Is(err, ErrDamaged) {
		return nil, err
	}
	return whole, err
}

// needOfSession returns the refusal for the first known entry that needs a server process to itself, or nil.
func (p *plainWork) needOfSession(partitioned psql.Partitioned) error {
	for _, it := range p.script.Selection().Items {
		if !it.Wanted() {
			continue
		}
		if it.Text.Verbatim() {
			return ddl.PoolerRefusal(it.Text.Line)
		}
		if call := it.Text.SessionCall; call != nil {
			return p.options.checkPooledStatement(it, *call, partitioned)
		}
		for _, st := range it.Text.Statements {
			if err := p.options.checkPooledStatement(it, st, partitioned); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *Options) checkPooledStatement(it *selection.Item, st psql.Statement, partitioned psql.Partitioned) error {
	d := psql.DefaultDialect()
	// What pg_dump defines is not run by the dump.
	if it.Text.Class == psql.Solitary || it.Desc == "SQL" {
		if name := psql.SessionFunction(d, st.SQL); name != "" {
			return psql.Refusef(st.Line, "%s() relies on the session, which a transaction pooler shares with other clients; %s", name, psql.AvoidPooler)
		}
	}
	if it.Text.Class != psql.Bare || !psql.RefusesTransaction(d, st.SQL, partitioned) {
		return nil
	}
	if o.Statements.Role != "" {
		return psql.Refusef(st.Line, "%s", psql.LostByPooler(psql.Role))
	}
	for _, setting := range st.Settings.All() {
		if setting.Affects(d, st.SQL) && (setting.Name != psql.SessionUser || !o.Statements.NoOwner) {
			return psql.Refusef(st.Line, "%s", psql.LostByPooler(setting.Name))
		}
	}
	return nil
}
