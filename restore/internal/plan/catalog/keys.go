package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Key is a unique index or an exclusion constraint. Its SQL names the table's columns without the table.
type Key struct {
	Name    string
	Columns []KeyColumn
	// Predicate is that of a partial index.
	Predicate string
	Exclusion bool
	// Nullable says that a part may be NULL, and NullsCollide that two of those count as equal.
	Nullable, NullsCollide bool
}

// KeyColumn is one column or expression of a Key.
type KeyColumn struct {
	// Value has the collation of the index.
	Value string
	// Two rows collide if Operator holds for all parts, once the values are cast to Left and Right.
	Operator, Left, Right string
}

// keysSQL puts first the key that best says which row is which. Only an
// expression or a predicate makes it wait for a lock on the table.
const keysSQL = `SELECT (SELECT relname FROM pg_class WHERE oid = indexrelid), indisexclusion, to_jsonb(i) ->> 'indnullsnotdistinct',
	pg_get_expr(indpred, indrelid), bool_or(attnotnull IS NOT TRUE) OVER (PARTITION BY indexrelid) AS nullable,
	coalesce(quote_ident(attname), pg_get_indexdef(indexrelid, k + 1, false)),
	(SELECT collnamespace::regnamespace || '.' || quote_ident(collname) FROM pg_collation WHERE oid = indcollation[k]),
	'OPERATOR(' || oprnamespace::regnamespace || '.' || oprname || ')',
	(SELECT typnamespace::regnamespace || '.' || quote_ident(typname) FROM pg_type WHERE oid = oprleft),
	(SELECT typnamespace::regnamespace || '.' || quote_ident(typname) FROM pg_type WHERE oid = oprright)
FROM pg_index i CROSS JOIN generate_series(0, array_length(indclass::oid[], 1) - 1) k
	LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[k]
	JOIN pg_operator o ON o.oid = coalesce(
		(SELECT conexclop[k + 1] FROM pg_constraint WHERE conrelid = indrelid AND conindid = indexrelid AND conexclop IS NOT NULL),
		(SELECT amopopr FROM pg_opclass c JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype) = (opcfamily, opcintype, opcintype)
			WHERE c.oid = indclass[k] AND amopstrategy = 3))
WHERE indrelid = $table::regclass AND indisvalid AND (indisunique OR indisexclusion)
ORDER BY indisprimary DESC, indisreplident DESC, nullable, indexprs IS NOT NULL, indkey[0], indexrelid, k`

// KeysQuery returns the query for ParseKeys. The table is as for ColumnsQuery.
func KeysQuery(table string) string { return about(table, keysSQL) }

// Keys are those of one table.
type Keys []Key

// ParseKeys reads the answer to KeysQuery.
func ParseKeys(rows Rows) (keys Keys) {
	for _, row := range rows {
		if len(keys) == 0 || keys[len(keys)-1].Name != row[0] {
			keys = append(keys, Key{Name: row[0], Exclusion: row[1] == "t", NullsCollide: row[2] == "true", Predicate: row[3], Nullable: row[4] == "t"})
		}
		key := &keys[len(keys)-1]
		part := KeyColumn{Value: collated("("+row[5]+")", row[6]), Operator: row[7], Left: row[8], Right: row[9]}
		if part.Left == "pg_catalog.anyenum" {
			// A domain over an enum has no operators, and this gives it its base type.
			part.Value = "COALESCE(" + part.Value + ", NULL)"
		}
		key.Columns = append(key.Columns, part)
	}
	return keys
}

// Filled returns the keys whose values follow from the dumped columns. The others depend on defaults.
func (keys Keys) Filled(d sqltext.Dialect, columns []Column, dumped []string) Keys {
	unknown := UnknownColumns(d, columns, dumped)
	return slices.DeleteFunc(slices.Clone(keys), func(key Key) bool {
		return stmt.ReadsColumn(d, key.Predicate, unknown) || slices.ContainsFunc(key.Columns, func(p KeyColumn) bool { return stmt.ReadsColumn(d, p.Value, unknown) })
	})
}

// UnknownColumns returns the names of the columns that are neither dumped nor generated from dumped ones.
func UnknownColumns(d sqltext.Dialect, columns []Column, dumped []string) map[string]bool {
	unknown := map[string]bool{}
	for _, c := range columns {
		unknown[c.Name] = c.Generated == "" && !slices.Contains(dumped, c.Name)
	}
	for _, c := range columns {
		if stmt.ReadsColumn(d, c.Generated, unknown) {
			unknown[c.Name] = true
		}
	}
	return unknown
}

// Identity returns the key that says whether two rows are versions of one, or nil.
// Rows that overlap, or that collide only while they meet a predicate, are different rows.
func (keys Keys) Identity() *Key {
	for i, key := range keys {
		if !key.Exclusion && key.Predicate == "" {
			return &keys[i]
		}
	}
	return nil
}

// IsTotal reports whether the key applies to every row.
func (key Key) IsTotal() bool { return key.Predicate == "" && (!key.Nullable || key.NullsCollide) }

// Applies returns a condition, never NULL, that holds for the rows which the key keeps from being there twice.
func (key Key) Applies() string {
	condition := "(" + cmp.Or(key.Predicate, "true") + ") IS TRUE"
	if key.Nullable && !key.NullsCollide {
		values := make([]string, len(key.Columns))
		for i, part := range key.Columns {
			values[i] = part.Value
		}
		condition += " AND pg_catalog.num_nulls(" + strings.Join(values, ", ") + ") = 0"
	}
	return "(" + condition + ")"
}
