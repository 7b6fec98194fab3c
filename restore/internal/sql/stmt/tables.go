package stmt

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Table is what a CREATE TABLE says of its columns.
type Table struct {
	Name        sqltext.Name
	IfNotExists bool
	Columns     []TableColumn
	// Parents holds the tables, or the composite type, that it gets more columns from.
	Parents []sqltext.Name
}

// TableColumn is one of a Table's. Its Type is SQL, and empty if a parent decides it.
type TableColumn struct {
	Name, Type string
	// Generated is the expression of a generated column.
	Generated string
}

// ParseTable reads the start of a CREATE TABLE, or of a CREATE TYPE that lists
// columns. A name without a schema is in the one given. A temporary table is not read.
func ParseTable(d sqltext.Dialect, sql, schema string) (t Table, ok bool) {
	s := d.Scan(sql)
	// A copy in another schema starts with a block that creates the schema.
	if s.Accept("DO") {
		s.Seek(";")
	}
	if !s.Accept("CREATE") {
		return t, false
	}
	s.Accept("UNLOGGED")
	s.Accept("FOREIGN")
	if !s.Accept("TABLE") && !s.Accept("TYPE") {
		return t, false
	}
	t.IfNotExists = s.Accept("IF", "NOT", "EXISTS")
	if t.Name, ok = s.Name(schema); !ok {
		return t, false
	}
	s.Accept("AS")
	s.Accept("PARTITION")
	if s.Accept("OF") {
		parent, _ := s.Name(schema)
		t.Parents = append(t.Parents, parent)
	}
	group, _ := s.Group()
	t.Columns = parseColumns(d, group)
	for more := s.Accept("INHERITS", "("); more; more = s.Accept(",") {
		parent, _ := s.Name(schema)
		t.Parents = append(t.Parents, parent)
	}
	return t, true
}

var (
	constraintWords = []string{"CONSTRAINT", "NOT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN", "LIKE"}
	wordsAfterType  = slices.Concat(constraintWords, []string{"NULL", "DEFAULT", "GENERATED", "COLLATE", "REFERENCES", "OPTIONS", "COMPRESSION", "STORAGE", ",", ")"})
)

func parseColumns(d sqltext.Dialect, group string) (columns []TableColumn) {
	s := d.Scan(group)
	for more := s.Accept("("); more; more = s.Accept(",") {
		isConstraint := slices.ContainsFunc(constraintWords, s.At)
		name, named := s.Identifier()
		start := s.Consumed()
		for !s.Done() && !slices.ContainsFunc(wordsAfterType, s.At) {
			skip(s)
			if s.Accept(".") { // whatever follows is a name
				s.Advance()
			}
		}
		column := TableColumn{Name: name, Type: strings.TrimSpace(group[start:s.Consumed()])}
		for !s.Done() && !s.At(",") {
			if s.Accept("GENERATED", "ALWAYS", "AS") {
				column.Generated, _ = s.Group()
			} else {
				skip(s)
			}
		}
		if named && !isConstraint {
			columns = append(columns, column)
		}
	}
	return columns
}

// skip consumes a token, or all that stands in parentheses or brackets.
func skip(s *sqltext.Scanner) {
	for depth := 0; !s.Done(); {
		if s.At("(") || s.At("[") {
			depth++
		} else if s.At(")") || s.At("]") {
			depth--
		}
		if s.Advance(); depth <= 0 {
			return
		}
	}
}
