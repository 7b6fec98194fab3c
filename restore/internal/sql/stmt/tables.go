package stmt

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Table is what a CREATE TABLE says of its columns.
type Table struct {
	Name        sqltext.Name
	IfNotExists bool
	Columns     []TableColumn
	// Parents holds the tables, or the composite type, that it gets more columns from.
	Parents []sqltext.Name
	// Partitioned says that it keeps its rows in partitions.
	Partitioned bool
	Unlogged    bool

	isPartition bool
	typed       bool // its first parent is a composite type
}

// TableColumn is one of a Table's. Its Type is SQL, and empty if a parent decides it.
type TableColumn struct {
	Name, Type string
	// TypeName has no schema if it is built in. Of a type with several words, it is the first.
	TypeName sqltext.Name
	IsArray  bool
	// Collation is the last part of its name, or empty.
	Collation string
	// Generated is the expression of a generated column.
	Generated string
}

// ParseTable reads a CREATE TABLE, or a CREATE TYPE that lists columns. A temporary table is not read.
func ParseTable(d sqltext.Dialect, sql, schema string) (t Table, ok bool) {
	s := d.Scan(sql)
	// A copy in another schema starts with a block that creates the schema.
	if s.Accept("DO") {
		s.Seek(";")
	}
	ahead := *s
	t.Unlogged = ahead.Accept("CREATE", "UNLOGGED")
	sum := summarize(s, schema)
	if sum.Verb != "create" || sum.Temporary || sum.Name.Name == "" || !isTable(sum.Kind) && sum.Kind != kind.Type {
		return t, false
	}
	t.Name, t.IfNotExists = sum.Name, sum.IfNotExists
	s.Accept("AS")
	t.isPartition, t.typed = s.Accept("PARTITION", "OF"), s.Accept("OF")
	if t.isPartition || t.typed {
		t.Parents = append(t.Parents, readName(s, schema))
	}
	t.Columns = readColumns(s)
	for more := s.Accept("INHERITS", "("); more; more = s.Accept(",") {
		t.Parents = append(t.Parents, readName(s, schema))
	}
	t.Partitioned = s.Seek("PARTITION", "BY")
	return t, true
}

func isTable(k kind.Kind) bool { return k == kind.Table || k == kind.ForeignTable }

var (
	constraintWords = []string{"CONSTRAINT", "NOT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN", "LIKE"}
	wordsAfterType  = slices.Concat(constraintWords, []string{"NULL", "DEFAULT", "GENERATED", "COLLATE", "REFERENCES", "OPTIONS", "COMPRESSION", "STORAGE", ",", ")", ";"})
)

func readColumns(s *sqltext.Scanner) (columns []TableColumn) {
	for more := s.Accept("("); more; more = s.Accept(",") {
		isConstraint := s.AtAny(constraintWords...)
		name, named := s.Identifier()
		column := readColumnType(s)
		column.Name = name
		if named && !isConstraint {
			columns = append(columns, column)
		}
	}
	s.Accept(")")
	return columns
}

// readColumnType reads what follows the name of a column, up to the next one.
func readColumnType(s *sqltext.Scanner) (column TableColumn) {
	start := s.Consumed()
	if !s.AtAny(wordsAfterType...) {
		column.TypeName, _ = s.Name("")
	}
	for ; !s.Done() && !s.AtAny(wordsAfterType...); s.Skip() {
		column.IsArray = column.IsArray || s.At("[")
		s.Accept(".") // whatever follows is a name
	}
	column.Type = strings.TrimSpace(s.SQL()[start:s.Consumed()])
	for {
		switch s.SkipTo(",", ")", "GENERATED", "COLLATE"); {
		case s.Accept("COLLATE"):
			column.Collation = readName(s, "").Name
		case !s.Accept("GENERATED"):
			return column
		case s.Accept("ALWAYS", "AS"):
			column.Generated, _ = s.Group()
		}
	}
}

// ParseDomain returns what a CREATE DOMAIN is based on, as a column without a name.
func ParseDomain(d sqltext.Dialect, sql string) (base TableColumn, ok bool) {
	s := d.Scan(sql)
	if sum := summarize(s, ""); sum.Verb != "create" || sum.Type != "DOMAIN" {
		return base, false
	}
	s.Accept("AS")
	return readColumnType(s), true
}

// Tie says that a query of one table also reads the rows of another.
type Tie struct {
	Parent, Child sqltext.Name
	// Partition is false for a table that inherits.
	Partition bool
}

// Ties returns the parents that some statements give to tables, and the tables that they create as partitioned.
func Ties(d sqltext.Dialect, sql, schema string) (ties []Tie, partitioned []sqltext.Name) {
	for statement := range Split(d, sql) {
		t, _ := ParseTable(d, statement, schema)
		for _, parent := range t.Parents {
			if !t.typed {
				ties = append(ties, Tie{Parent: parent, Child: t.Name, Partition: t.isPartition})
			}
		}
		if t.Partitioned {
			partitioned = append(partitioned, t.Name)
		}
		s := d.Scan(statement)
		if !s.Accept("ALTER") {
			continue
		}
		table := readObject(s, schema)
		for more := isTable(table.Kind); more; more = s.Seek(",") {
			if s.Accept("ATTACH", "PARTITION") {
				ties = append(ties, Tie{Parent: table.Name, Child: readName(s, schema), Partition: true})
			} else if s.Accept("INHERIT") {
				ties = append(ties, Tie{Parent: readName(s, schema), Child: table.Name})
			}
		}
	}
	return ties, partitioned
}

// FromQuery reports whether a CREATE TABLE takes its columns and rows from a query.
func FromQuery(d sqltext.Dialect, sql string) bool { return d.Scan(sql).Seek("AS") }

// NamedConstraints returns the constraints that a table's own definition makes.
func NamedConstraints(d sqltext.Dialect, defn string) map[string]bool {
	names := map[string]bool{}
	for s := d.Scan(defn); s.Find("CONSTRAINT"); {
		names[s.Value()] = true
	}
	return names
}

// QualifiedNames returns the names with a schema among a table's columns and checks, and a noun for what each stands for.
func QualifiedNames(d sqltext.Dialect, defn string) map[sqltext.Name]string {
	s := d.Scan(defn)
	s.SkipTo("(")
	columns, _ := s.Group()
	found := map[sqltext.Name]string{}
	for m := range Mentions(d, columns) {
		switch {
		case m.Quoted != "" || m.Clause == "OPERATOR":
		case m.After == "COLLATE":
			found[m.Name] = "collation"
		case m.Before == "(":
			found[m.Name] = "type or function"
		default:
			found[m.Name] = "type"
		}
	}
	return found
}
