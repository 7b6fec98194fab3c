package restore

import (
	"context"
	"fmt"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/connect"
	"github.com/pgrush/pgrush/restore/internal/objects"
	"github.com/pgrush/pgrush/restore/internal/refine"
	"github.com/pgrush/pgrush/restore/internal/sqltext"
)

// tablesSQL lists each table once for each of its parents, or once with none.
const tablesSQL = `SELECT n.nspname, c.relname, pn.nspname, p.relname, p.relkind = 'p'
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_catalog.pg_inherits i ON i.inhrelid = c.oid
LEFT JOIN pg_catalog.pg_class p ON p.oid = i.inhparent LEFT JOIN pg_catalog.pg_namespace pn ON pn.oid = p.relnamespace
WHERE c.relkind IN ('r', 'p', 'f') ORDER BY c.oid, i.inhseqno`

// mayAskTarget lets the options that cover a table's children learn them from the target, if the dump does not name them.
func (o *Options) mayAskTarget(ctx context.Context) {
	if o.Target.Password != nil {
		o.Target.Password = sync.OnceValues(o.Target.Password) // the restore has a dialer of its own
	}
	target := o.Target
	o.askTarget = func(database string) (refine.Target, error) {
		tables, err := target.readTables(ctx, database)
		if err != nil {
			err = fmt.Errorf("could not ask the target which tables are partitions or inherit, which the dump does not say: %w", err)
		}
		return tables, err
	}
}

func (t Target) readTables(ctx context.Context, database string) (tables refine.Target, err error) {
	dialer, err := connect.New(connect.Settings{Database: t.Database, Host: t.Host, Port: t.Port, User: t.User, Password: t.Password, AskPassword: t.AskPassword})
	if err != nil {
		return tables, err
	}
	conn, err := dialer.Dial(ctx, database)
	if err != nil {
		return tables, err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, tablesSQL).ReadAll()
	if err != nil {
		return tables, err
	}
	encoding, _ := sqltext.LookupEncoding(conn.ParameterStatus("client_encoding"))
	nameOf := func(schema, name []byte) sqltext.Name {
		return sqltext.Name{Schema: encoding.ToUTF8(string(schema)), Name: encoding.ToUTF8(string(name))}
	}
	for _, result := range results {
		for _, row := range result.Rows {
			table := nameOf(row[0], row[1])
			tables.Tables = append(tables.Tables, table)
			if row[3] != nil {
				tables.Ties = append(tables.Ties, objects.Tie{Parent: nameOf(row[2], row[3]), Child: table, Partition: string(row[4]) == "t"})
			}
		}
	}
	return tables, nil
}
