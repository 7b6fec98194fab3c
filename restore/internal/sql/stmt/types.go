package stmt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// DataType is the type of a column, in one spelling.
type DataType struct {
	// Name is as pg_type has it, but an interval's keeps its fields. It has no schema if it is built in.
	Name sqltext.Name
	// Modifiers is what stands in the parenthesis, as in "10,2".
	Modifiers string
	IsArray   bool
}

// catalogNames holds the types that SQL can spell otherwise than pg_type.
var catalogNames = map[string]string{
	"boolean": "bool", "smallint": "int2", "integer": "int4", "int": "int4", "bigint": "int8", "decimal": "numeric",
	"smallserial": "int2", "serial": "int4", "bigserial": "int8", "real": "float4", "double precision": "float8", "float": "float8",
	"character": "bpchar", "char": "bpchar", "character varying": "varchar", "char varying": "varchar", "bit varying": "varbit",
	"time without time zone": "time", "time with time zone": "timetz",
	"timestamp without time zone": "timestamp", "timestamp with time zone": "timestamptz",
}

// ParseDataType reads the Type of a TableColumn, or what format_type returns.
func ParseDataType(d sqltext.Dialect, sql string) (t DataType) {
	s := d.Scan(sql)
	isBare := s.Token().Kind == sqltext.Word
	for t.Name, _ = s.Name(""); !s.Done() && !t.IsArray; {
		if group, isGroup := s.Group(); isGroup {
			t.Modifiers = strings.ToLower(strings.Join(strings.Fields(group[1:len(group)-1]), ""))
		} else if t.IsArray = s.AtAny("[", "ARRAY"); !t.IsArray {
			t.Name.Name += " " + s.Value()
		}
	}
	switch {
	case t.Name.Schema == "pg_catalog":
		t.Name.Schema = ""
	case t.Name.Schema == "" && isBare:
		if slices.Contains([]string{"character", "char", "bit"}, t.Name.Name) {
			t.Modifiers = cmp.Or(t.Modifiers, "1")
		}
		t.Name.Name = cmp.Or(catalogNames[t.Name.Name], t.Name.Name)
	}
	return t
}

// EnumLabels returns those of a CREATE TYPE ... AS ENUM.
func EnumLabels(d sqltext.Dialect, sql string) (labels []string) {
	s := d.Scan(sql)
	for more := s.Seek("AS", "ENUM", "("); more && !s.At(")"); more = s.Accept(",") {
		labels = append(labels, s.Value())
	}
	return labels
}
