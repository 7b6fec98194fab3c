package catalog

import "strings"

// Column is one column of a table. Its Type, Collation and Generated are SQL.
type Column struct {
	Name, Type string
	// Collation is empty unless it differs from the type's.
	Collation string
	// Generated is the expression of a generated column.
	Generated string
	Identity  bool
}

// Older servers lack the columns that are read through JSON.
const columnListSQL = `SELECT attname, format_type(atttypid, atttypmod),
	(SELECT collnamespace::regnamespace || '.' || quote_ident(collname) FROM pg_collation
		WHERE oid = attcollation AND oid <> (SELECT typcollation FROM pg_type WHERE oid = atttypid)),
	(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum AND j ->> 'attgenerated' <> ''),
	j ->> 'attidentity'
FROM pg_attribute a, to_jsonb(a) j WHERE attrelid = $table::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`

// ColumnsQuery returns the query for ParseColumns. The table is a string constant that holds its name or OID.
func ColumnsQuery(table string) string { return about(table, columnListSQL) }

func about(table, query string) string { return strings.ReplaceAll(query, "$table", table) }

// ParseColumns returns a table's columns in their order.
func ParseColumns(rows Rows) []Column {
	columns := make([]Column, len(rows))
	for i, row := range rows {
		columns[i] = Column{Name: row[0], Type: row[1], Collation: row[2], Generated: row[3], Identity: row[4] != ""}
	}
	return columns
}

// Cast returns SQL that gives a value the column's type and collation.
func (c Column) Cast(value string) string {
	return collated("CAST(("+value+") AS "+c.Type+")", c.Collation)
}

func collated(value, collation string) string {
	if collation == "" {
		return value
	}
	return value + " COLLATE " + collation
}
