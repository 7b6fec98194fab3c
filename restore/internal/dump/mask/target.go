package mask

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// target is what has been learnt from the server.
type target struct {
	Config
	// columns is nil until it has been asked.
	columns map[targetColumn]column
	// refusals holds the answer to each query that tries a value.
	refusals map[string]error
}

// targetColumn names one in UTF-8.
type targetColumn struct{ schema, table, column string }

// columnsSQL describes the columns of some names, with their domains resolved. A row as JSON lacks what an old server does not have.
const columnsSQL = `SET search_path = pg_catalog;
WITH RECURSIVE c(relation, name, type, modifier, not_null, generated) AS (
	SELECT attrelid, attname, atttypid, atttypmod, attnotnull, to_jsonb(a) ->> 'attgenerated' <> ''
	FROM pg_attribute a WHERE attnum > 0 AND attrelid >= 16384 AND attname::text IN (%s)
	UNION ALL SELECT relation, name, typbasetype, typtypmod, not_null OR typnotnull, generated FROM c JOIN pg_type t ON t.oid = type AND typtype = 'd')
SELECT nspname, relname, name, format_type(type, modifier), not_null, generated
FROM c JOIN pg_type t ON t.oid = type AND typtype <> 'd' JOIN pg_class r ON r.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'f')`

// textSQL means the same text in any client encoding.
func textSQL(text string) string {
	return fmt.Sprintf("pg_catalog.convert_from(pg_catalog.decode('%x', 'hex'), 'UTF8')", text)
}

// askTarget learns of all masked columns at once, since the narrowest shapes the values in the others.
func (db *Database) askTarget() error {
	t := &db.target
	if t.columns != nil || t.Ask == nil {
		return nil
	}
	var names []string
	for name := range db.set.columns {
		names = append(names, textSQL(name))
	}
	rows, err := t.Ask(fmt.Sprintf(columnsSQL, strings.Join(names, ", ")))
	if err != nil {
		return fmt.Errorf("could not ask the target for the types of the masked columns: %w", err)
	}
	t.columns = map[targetColumn]column{}
	for _, row := range rows {
		c := column{dataType: stmt.ParseDataType(psql.DefaultDialect(), row[3]), typeSQL: row[3], notNull: row[4] == "t", isGenerated: row[5] == "t", inTarget: true}
		t.columns[targetColumn{row[0], row[1], row[2]}] = c
		var table sqltext.Name
		table.Schema, _ = db.ix.Dialect.Encoding.FromUTF8(row[0])
		table.Name, _ = db.ix.Dialect.Encoding.FromUTF8(row[1])
		for _, m := range db.masksOf(table) {
			if m.column == row[2] {
				err = cmp.Or(err, db.noteWidth(table, c, m))
			}
		}
	}
	return err
}

var errNoServer = errors.New("there is no server to ask")

// read has the server read a text as a value of a column's type, and returns its refusal.
func (t *target) read(text string, c column) error {
	name := c.dataType.Name
	if t.Ask == nil || name.Schema != "" && !c.inTarget || strings.Trim(c.dataType.Modifiers, "0123456789,") != "" {
		return errNoServer
	}
	// The type is spelled anew, so that none of the dump's text runs as SQL.
	typeSQL := psql.DefaultDialect().Encoding.Qualified(cmp.Or(name.Schema, "pg_catalog"), name.Name)
	if c.dataType.Modifiers != "" {
		typeSQL += "(" + c.dataType.Modifiers + ")"
	}
	if c.dataType.IsArray {
		typeSQL += "[]"
	}
	sql := "SELECT " + textSQL(text) + "::" + typeSQL
	if _, asked := t.refusals[sql]; !asked {
		rows, err := t.Ask(sql)
		if err == nil && len(rows) == 0 {
			err = errNoServer
		}
		t.refusals[sql] = err
	}
	return t.refusals[sql]
}
