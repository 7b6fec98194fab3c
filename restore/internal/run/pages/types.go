package pages

import (
	"encoding/hex"
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/page/btree"
	"github.com/pgrush/pgrush/restore/internal/page/heap"
	"github.com/pgrush/pgrush/restore/internal/page/value"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
)

// usedTypesSQL starts a query over the types of a table's columns, and all that those are made of.
const usedTypesSQL = `WITH RECURSIVE used(oid) AS (SELECT atttypid FROM pg_attribute WHERE attrelid = %s AND attnum > 0
	UNION SELECT unnest(ARRAY[typbasetype, typelem]) FROM pg_type JOIN used USING (oid)) `

// columnQueries ask about the columns of a table. Labels come as hex, so that they are in the database's encoding.
func columnQueries(table string) []string {
	used := fmt.Sprintf(usedTypesSQL, table)
	return []string{
		`SELECT attname, attisdropped, atttypid, atttypmod, attlen, position(attalign::text IN 'cs i   d'), attnotnull, attstorage, attgenerated <> '',
			CASE coalesce(to_jsonb(a) ->> 'attcompression', '') WHEN '' THEN current_setting('default_toast_compression', true) = 'lz4'
				ELSE to_jsonb(a) ->> 'attcompression' = 'l' END, format_type(atttypid, atttypmod)
		FROM pg_attribute a WHERE attrelid = ` + table + ` AND attnum > 0 ORDER BY attnum`,
		used + `SELECT oid, CASE WHEN oid < 10000 THEN typname END, typtype, typbasetype, typtypmod, CASE WHEN typinput = 'array_in'::regproc THEN typelem END,
			typnotnull OR EXISTS (SELECT FROM pg_constraint WHERE contypid = t.oid)
		FROM pg_type t JOIN used USING (oid)`,
		used + `SELECT enumtypid, e.oid, encode(convert_to(enumlabel, getdatabaseencoding()), 'hex') FROM pg_enum e JOIN used ON used.oid = enumtypid ORDER BY enumsortorder`,
	}
}

// column is one of a table's, dropped ones included.
type column struct {
	name, typeName string
	heap.Shape
	typ      *dataType // nil if it is dropped
	modifier int
	storage  heap.Storage

	notNull, generated, lz4 bool
}

type dataType struct {
	oid uint32
	// builtin is the name of one of the server's own.
	builtin string
	// base and modifier are a domain's, and element is an array's.
	base, element *dataType
	modifier      int
	constrained   bool
	// labels and ranks are an enum's.
	labels map[string]uint32
	ranks  map[uint32]uint32
}

// columnsOf takes the answers to columnQueries.
func columnsOf(answers []catalog.Rows) (columns []column) {
	types := map[string]*dataType{}
	for _, row := range answers[1] {
		types[row[0]] = &dataType{oid: oidOf(row[0]), builtin: row[1], modifier: number(row[4]), constrained: row[6] == "t"}
		if row[2] == "e" {
			types[row[0]].labels, types[row[0]].ranks = map[string]uint32{}, map[uint32]uint32{}
		}
	}
	for _, row := range answers[1] {
		types[row[0]].base, types[row[0]].element = types[row[3]], types[row[5]]
	}
	for rank, row := range answers[2] {
		label, _ := hex.DecodeString(row[2])
		types[row[0]].labels[string(label)], types[row[0]].ranks[oidOf(row[1])] = oidOf(row[1]), uint32(rank)
	}
	for _, row := range answers[0] {
		c := column{
			name: row[0], typeName: row[10], Shape: heap.Shape{Size: number(row[4]), Align: number(row[5])},
			modifier: number(row[3]), storage: heap.Storage(row[7][0]), generated: row[8] == "t", lz4: row[9] == "t",
		}
		if row[1] != "t" {
			c.typ, c.notNull = types[row[2]], row[6] == "t"
		}
		columns = append(columns, c)
	}
	return columns
}

// stored returns how values are written. An array's modifier is that of its elements.
func (t *dataType) stored(modifier int, server value.Server) (_ value.Type, known bool) {
	switch {
	case t.base != nil:
		return t.base.stored(t.modifier, server)
	case t.element != nil:
		element, known := t.element.stored(modifier, server)
		return value.Array(element, t.element.oid), known
	case t.labels != nil:
		return value.Enum(t.labels), true
	}
	return value.Builtin(t.builtin, modifier, server)
}

// isConstrained reports whether a domain, at any depth, refuses some values.
func (t *dataType) isConstrained() bool {
	return t != nil && (t.constrained || t.base.isConstrained() || t.element.isConstrained())
}

// underlying looks through domains.
func (t *dataType) underlying() *dataType {
	for t.base != nil {
		t = t.base
	}
	return t
}

// orders holds the types whose default operator class is known.
var orders = map[string]btree.Order{
	"int2": btree.Signed, "int4": btree.Signed, "int8": btree.Signed,
	"date": btree.Signed, "time": btree.Signed, "timestamp": btree.Signed, "timestamptz": btree.Signed,
	"bool": btree.Unsigned, "oid": btree.Unsigned, "float4": btree.Float, "float8": btree.Float, "uuid": btree.Bytes, "interval": btree.Interval,
	"text": btree.Text, "varchar": btree.Text, "bpchar": btree.PaddedText,
}

// asKey returns a column as its type's own operator class orders it, and the name of that class.
func (c *column) asKey() (key btree.Column, class string, err error) {
	t := c.typ.underlying()
	order, known := orders[t.builtin]
	switch class = t.builtin + "_ops"; {
	case t.ranks != nil:
		order, class = btree.Enum, "enum_ops"
	case !known || c.Size == value.Variable && c.storage == heap.Plain:
		return key, "", doubt(reasonKeyType(c.name, c.typeName))
	case t.builtin == "varchar":
		class = "text_ops"
	}
	return btree.Column{Shape: c.Shape, Order: order, NotNull: c.notNull, Ranks: t.ranks}, class, nil
}
