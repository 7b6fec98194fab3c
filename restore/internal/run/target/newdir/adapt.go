package newdir

import (
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// adaptingConn fits a dump's statements about the cluster to the new one. It stands at the connection, so
// that it holds for every kind of input. CREATE TABLESPACE runs neither in a function nor beside other statements.
type adaptingConn struct {
	session.Conn
	target *Target
}

func (c *adaptingConn) Exchange(requests []wire.Request) ([]wire.Result, error) {
	for i, request := range requests {
		sql, err := c.target.adapt(request.SQL)
		if err != nil {
			return nil, err
		}
		if sql != request.SQL {
			requests = slices.Clone(requests)
			requests[i].SQL = sql
		}
	}
	return c.Conn.Exchange(requests)
}

func (t *Target) adapt(sql string) (string, error) {
	d := psql.DefaultDialect()
	about := stmt.ParseClusterStatement(d, sql)
	if about == stmt.Local || slices.Contains(t.cfg.OwnSQL(), sql) {
		return sql, nil
	}
	switch about {
	case stmt.CreatesTablespace:
		if created, ok := stmt.ParseCreateTablespace(d, sql); ok {
			location, err := t.place(created.Name, created.Location)
			return created.Before + " " + sqltext.ByteLiteral(location) + " " + created.After, err
		}
	case stmt.CreatesDatabase:
		return stmt.WithoutOptions(d, sql, t.cluster.Overridden()), nil
	case stmt.AltersRole:
		return t.adaptRole(d, sql), nil
	case stmt.Grants:
		// A superuser's grants are recorded as those of the source's first role, which here is another.
		if grantor, without := stmt.Grantor(d, sql); t.superusers.has(grantor) {
			return without, nil
		}
	}
	return sql, nil
}

// adaptRole keeps the cluster's own superuser able to log in and to restore.
func (t *Target) adaptRole(d sqltext.Dialect, sql string) string {
	role, _ := stmt.ParseRole(d, sql)
	if role.Name != t.cfg.Cluster.Superuser {
		if stmt.HasPhrase(d, sql, []string{"WITH", "SUPERUSER"}) {
			t.superusers.add(role.Name)
		}
		return sql
	}
	kept := stmt.WithoutWords(d, sql, "NOSUPERUSER", "NOLOGIN")
	if kept != sql {
		t.cfg.Notify.Warn(fmt.Sprintf(`role "%s" stays a superuser that can log in, although it is none in the dump`, role.Name), "-U gives the new cluster's superuser another name")
	}
	return kept
}

func (t *Target) place(tablespace, dumped string) (location string, err error) {
	name := t.dump.ToUTF8(tablespace)
	location, final, err := t.cluster.Tablespace(name)
	if err != nil {
		return "", fmt.Errorf(`could not make a directory for tablespace "%s": %w`, name, err)
	}
	_, named := t.cfg.Cluster.Tablespaces[name]
	if t.seenTo.add(final) && !named && t.cfg.Inspect == nil {
		message := fmt.Sprintf(`tablespace "%s" is kept inside the data directory, at "%s"`, name, final)
		if dumped != "" {
			message += fmt.Sprintf(`, and not at "%s"`, t.dump.ToUTF8(dumped))
		}
		t.cfg.Notify.Warn(message, "--tablespace=NAME=DIR puts it elsewhere")
	}
	return location, nil
}
