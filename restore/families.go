package restore

import (
	"context"
	"fmt"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/rewrite"
	"github.com/pgrush/pgrush/restore/internal/server/connect"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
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
	o.askTarget = func(database string) (rewrite.Target, error) {
		tables, err := target.readTables(ctx, database)
		if err != nil {
			err = fmt.Errorf("could not ask the target which tables are partitions or inherit, which the dump does not say: %w", err)
		}
		return tables, err
	}
}

func (t Target) readTables(ctx context.Context, database string) (tables rewrite.Target, err error) {
	rows, err := t.query(ctx, database, tablesSQL)
	for _, row := range rows {
		table := sqltext.Name{Schema: row[0], Name: row[1]}
		tables.Tables = append(tables.Tables, table)
		if row[3] != "" {
			tables.Ties = append(tables.Ties, objects.Tie{Parent: sqltext.Name{Schema: row[2], Name: row[3]}, Child: table, Partition: row[4] == "t"})
		}
	}
	return tables, err
}

// query runs on a connection of its own. Its values are in UTF-8, and NULL is "".
func (t Target) query(ctx context.Context, database, sql string) (rows [][]string, err error) {
	dialer, err := connect.New(connect.Settings{Database: t.Database, Host: t.Host, Port: t.Port, User: t.User, Password: t.Password, AskPassword: t.AskPassword})
	if err != nil {
		return nil, err
	}
	conn, err := dialer.Dial(ctx, database)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, err
	}
	encoding, _ := sqltext.LookupEncoding(conn.ParameterStatus("client_encoding"))
	for _, result := range results {
		for _, values := range result.Rows {
			row := make([]string, len(values))
			for i, value := range values {
				row[i] = encoding.ToUTF8(string(value))
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}
