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
	// links holds the foreign keys of each table that have a masked column's name at one end.
	links map[sqltext.Name][]link
	// refusals holds the answer to each query that tries a value.
	refusals map[string]error
}

// targetColumn names one in UTF-8.
type targetColumn struct{ schema, table, column string }

func (db *Database) targetColumnOf(table sqltext.Name, column string) targetColumn {
	return targetColumn{db.toUTF8(table.Schema), db.toUTF8(table.Name), column}
}

// spell returns a table of the target's as the dump would name it.
func (db *Database) spell(schema, name string) (table sqltext.Name) {
	table.Schema, _ = db.ix.Dialect.Encoding.FromUTF8(schema)
	table.Name, _ = db.ix.Dialect.Encoding.FromUTF8(name)
	return table
}

// columnsSQL describes the columns of some names, with their domains resolved. A row as JSON lacks what an old server does not have.
const columnsSQL = `SET search_path = pg_catalog;
WITH RECURSIVE c(relation, name, type, modifier, not_null, generated, partitions) AS (
	SELECT attrelid, attname, atttypid, atttypmod, attnotnull, to_jsonb(a) ->> 'attgenerated' <> '',
		EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = attrelid AND objsubid = attnum AND deptype = 'i')
	FROM pg_attribute a WHERE attnum > 0 AND attrelid >= 16384 AND attname::text IN (%s)
	UNION ALL SELECT relation, name, typbasetype, typtypmod, not_null OR typnotnull, generated, partitions FROM c JOIN pg_type t ON t.oid = type AND typtype = 'd')
SELECT nspname, relname, name, format_type(type, modifier), not_null, generated, partitions
FROM c JOIN pg_type t ON t.oid = type AND typtype <> 'd' JOIN pg_class r ON r.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'f')`

const linksSQL = `SET search_path = pg_catalog;
SELECT conname, n.nspname, r.relname, a.attname, fn.nspname, fr.relname, fa.attname
FROM pg_constraint CROSS JOIN unnest(conkey, confkey) u(own, referenced)
JOIN pg_attribute a ON (a.attrelid, a.attnum) = (conrelid, own) JOIN pg_class r ON r.oid = conrelid JOIN pg_namespace n ON n.oid = r.relnamespace
JOIN pg_attribute fa ON (fa.attrelid, fa.attnum) = (confrelid, referenced) JOIN pg_class fr ON fr.oid = confrelid JOIN pg_namespace fn ON fn.oid = fr.relnamespace
WHERE contype = 'f' AND (a.attname::text IN (%[1]s) OR fa.attname::text IN (%[1]s))`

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
	columns, columnsErr := t.Ask(fmt.Sprintf(columnsSQL, strings.Join(names, ", ")))
	links, linksErr := t.Ask(fmt.Sprintf(linksSQL, strings.Join(names, ", ")))
	if err := cmp.Or(columnsErr, linksErr); err != nil {
		return fmt.Errorf("could not ask the target about the masked columns: %w", err)
	}
	t.columns, t.links = map[targetColumn]column{}, map[sqltext.Name][]link{}
	for _, row := range links {
		table := db.spell(row[1], row[2])
		key := fmt.Sprintf("the target's foreign key %q on %s", row[0], db.ix.Quote(table))
		t.links[table] = append(t.links[table], link{key, table, db.spell(row[4], row[5]), row[3], row[6], true})
	}
	var err error
	for _, row := range columns {
		table, c := db.spell(row[0], row[1]), column{
			dataType: stmt.ParseDataType(psql.DefaultDialect(), row[3]), typeSQL: row[3],
			notNull: row[4] == "t", isGenerated: row[5] == "t", isPartitionKey: row[6] == "t", inTarget: true,
		}
		t.columns[targetColumn{row[0], row[1], row[2]}] = c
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
