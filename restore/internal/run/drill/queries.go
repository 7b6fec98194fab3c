package drill

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/run/hook"
	"github.com/pgrush/pgrush/restore/internal/run/target/newdir"
	"github.com/pgrush/pgrush/restore/internal/server/admin"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// query is a statement of the user's file. A setting only prepares those that follow it.
type query struct {
	name, sql string
	isSetting bool
}

func readQueries(path string) (queries []query, err error) {
	file, err := hook.Read("check", path)
	if err != nil {
		return nil, err
	}
	for _, st := range file.Lines() {
		if st.HasRows {
			return nil, diag.Refusef("%s: line %d loads rows, and a check is a query; move it to --sql-after", file, st.Line)
		}
		queries = append(queries, query{name: fmt.Sprintf("%s:%d", path, st.Line), sql: st.SQL, isSetting: stmt.Verb(psql.DefaultDialect(), st.SQL) == "set"})
	}
	if !slices.ContainsFunc(queries, func(q query) bool { return !q.isSetting }) {
		return nil, diag.Refusef("%s has no query, so it would check nothing", file)
	}
	return queries, nil
}

func (d *Drill) runQueries(ctx context.Context, cluster newdir.Restored) error {
	if len(d.queries) == 0 {
		return nil
	}
	conn, err := admin.Database{Dial: cluster.Dial, Name: cluster.Main, Dialect: psql.DefaultDialect(), AsUser: true}.Open(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Query("SET client_encoding = UTF8"); err != nil {
		return err
	}
	for _, q := range d.queries {
		answer, err := conn.Try(q.sql)
		if err != nil {
			return err
		}
		if !q.isSetting || answer.Err != nil {
			d.add(Result{Kind: Query, Database: cluster.Main, Name: q.name}, faultOf(answer))
		}
	}
	return nil
}

func faultOf(answer wire.Result) string {
	if answer.Err != nil {
		return answer.Err.Message
	}
	if len(answer.Rows) == 0 {
		return "the query returned no row"
	}
	for _, row := range answer.Rows {
		switch {
		case len(row) != 1:
			return fmt.Sprintf("the query returned %d columns, and must return one", len(row))
		case row[0] == "f":
			return "the query returned false"
		case row[0] != "t":
			return "the query returned null, or a value that is not boolean"
		}
	}
	return ""
}
