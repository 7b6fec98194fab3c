package stmt

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// ShapeKind is the sort of statement that an entry starts with.
type ShapeKind uint8

// The statements whose reach is known.
const (
	Unknown     ShapeKind = iota
	Index                 // CREATE INDEX
	Key                   // a primary key, or a unique or exclusion constraint
	IndexAttach           // Name is the partition's index; Table is empty
	ForeignKey
	Check      // a check or not-null constraint of a table
	Decoration // a trigger, rule or extended statistics: it reads no rows
)

// Shape is what an entry's SQL touches.
type Shape struct {
	Kind  ShapeKind
	Table sqltext.Name
	Other sqltext.Name // the referenced table, if any
	Name  string       // of the index or constraint
	// Unique is the sorted columns of a unique index. A foreign key binds to
	// the oldest index among those for which it is equal.
	Unique string
	// Computed says that building evaluates an expression.
	Computed bool
	// Compound says that more statements follow, which take stronger locks.
	Compound bool
	// Build and Attach together equal a Key, but only Attach locks others out.
	// They are empty if the key cannot be made that way.
	Build, Attach string
}

// ParseShape reads the defn of an entry in the given schema.
func ParseShape(d sqltext.Dialect, defn, schema string) Shape {
	s := d.Scan(defn)
	var shape Shape
	var ok bool
	switch {
	case s.Accept("CREATE", "INDEX"):
		shape, ok = index(s, schema, false)
	case s.Accept("CREATE", "UNIQUE", "INDEX"):
		shape, ok = index(s, schema, true)
	case s.Accept("ALTER", "TABLE"), s.Accept("ALTER", "FOREIGN", "TABLE"):
		shape, ok = constraint(s, schema)
	case s.Accept("ALTER", "INDEX") && s.Seek("ATTACH", "PARTITION"):
		var child sqltext.Name
		child, ok = s.Name(schema)
		shape = Shape{Kind: IndexAttach, Name: child.Name}
	case s.Accept("CREATE", "TRIGGER"), s.Accept("CREATE", "CONSTRAINT", "TRIGGER"):
		shape, ok = decoration(s, schema, "ON")
	case s.Accept("CREATE", "RULE"):
		shape, ok = decoration(s, schema, "TO")
	case s.Accept("CREATE", "STATISTICS"):
		shape, ok = decoration(s, schema, "FROM")
	}
	if !ok {
		return Shape{}
	}
	shape.Compound = s.Seek(";") && !s.Done()
	return shape
}

func index(s *sqltext.Scanner, schema string, unique bool) (Shape, bool) {
	shape := Shape{Kind: Index}
	var ok bool
	shape.Name, ok = s.Identifier()
	if !ok || !s.Accept("ON") {
		return shape, false
	}
	s.Accept("ONLY")
	shape.Table, ok = s.Name(schema)
	if !ok || !s.Accept("USING") {
		return shape, false
	}
	s.Advance()
	keys, ok := s.Group()
	if !ok {
		return shape, false
	}
	if unique {
		shape.Unique = keyColumns(s.Dialect(), keys)
	}
	partial := s.Seek("WHERE")
	shape.Computed = partial || nests(s.Dialect(), keys)
	return shape, true
}

// nests reports whether a parenthesis holds another, as every expression does.
func nests(d sqltext.Dialect, group string) bool {
	s := d.Scan(group)
	for s.Advance(); !s.Done(); s.Advance() {
		if s.At("(") {
			return true
		}
	}
	return false
}

// keyColumns names an index's columns whatever their order, direction and operator class.
func keyColumns(d sqltext.Dialect, group string) string {
	var names []string
	s := d.Scan(group)
	for more := s.Accept("("); more; more = s.Seek(",") {
		name, _ := s.Identifier()
		names = append(names, name)
	}
	slices.Sort(names)
	return strings.Join(names, "\x00")
}

func constraint(s *sqltext.Scanner, schema string) (Shape, bool) {
	var shape Shape
	var ok bool
	s.Accept("ONLY")
	tableStart := s.Token().Start
	if shape.Table, ok = s.Name(schema); !ok {
		return shape, false
	}
	table := s.SQL()[tableStart:s.Consumed()]
	if !s.Accept("ADD", "CONSTRAINT") {
		return shape, false
	}
	name := s.Text()
	if shape.Name, ok = s.Identifier(); !ok {
		return shape, false
	}
	switch {
	case s.Accept("FOREIGN", "KEY") && s.Seek("REFERENCES"):
		shape.Kind = ForeignKey
		shape.Other, ok = s.Name(schema)
	case s.Accept("CHECK"), s.Accept("NOT", "NULL"):
		shape.Kind, shape.Computed = Check, true
	case s.Accept("EXCLUDE"):
		shape.Kind, shape.Computed = Key, true
	case s.Accept("PRIMARY", "KEY"), s.Accept("UNIQUE"):
		shape.Kind = Key
		ok = key(s, &shape, table, name)
	default:
		ok = false
	}
	return shape, ok
}

// key reads on from PRIMARY KEY or UNIQUE. The clauses keep their spelling,
// but an index wants them in another order than a constraint.
func key(s *sqltext.Scanner, shape *Shape, table, name string) bool {
	head := s.SQL()[:s.Consumed()]
	var nulls, include, storage string
	if s.Accept("NULLS", "NOT", "DISTINCT") {
		nulls = " NULLS NOT DISTINCT"
	}
	columns, ok := s.Group()
	if !ok {
		return false
	}
	shape.Unique = keyColumns(s.Dialect(), columns)
	if s.Accept("INCLUDE") {
		group, _ := s.Group()
		include = " INCLUDE " + group
	}
	if s.Accept("WITH") {
		group, _ := s.Group()
		storage = " WITH " + group
	}
	// WITHOUT OVERLAPS among the columns makes a temporal key, which no plain index backs.
	if _, plain := s.Dialect().Columns(columns); plain && (s.At(";") || s.At("DEFERRABLE")) {
		shape.Build = "CREATE UNIQUE INDEX " + name + " ON " + table + " " + columns + include + nulls + storage + ";"
		shape.Attach = head + " USING INDEX " + name + s.SQL()[s.Consumed():]
	}
	return true
}

func decoration(s *sqltext.Scanner, schema, before string) (Shape, bool) {
	shape := Shape{Kind: Decoration}
	ok := s.Seek(before)
	if ok {
		shape.Table, ok = s.Name(schema)
	}
	if ok && s.Accept("FROM") {
		shape.Other, ok = s.Name(schema)
	}
	return shape, ok
}

// Roles returns the roles that an ACL entry names.
func Roles(d sqltext.Dialect, defn string) []string {
	var roles []string
	for s := d.Scan(defn); !s.Done(); {
		if !s.Accept("TO") && !s.Accept("FROM") && !s.Accept("FOR", "ROLE") && !s.Accept("AUTHORIZATION") {
			s.Advance()
		} else if !s.Accept("PUBLIC") {
			if role, ok := s.Identifier(); ok {
				roles = append(roles, role)
			}
		}
	}
	return roles
}

// Options returns the NAME = value pairs of a CREATE DATABASE.
func Options(d sqltext.Dialect, defn string) map[string]string {
	options := map[string]string{}
	for s := d.Scan(defn); !s.Done(); {
		name := s.Text()
		s.Advance()
		if !s.Accept("=") {
			continue
		}
		value, isLiteral := s.Literal()
		if !isLiteral {
			value, _ = s.Identifier()
		}
		options[name] = value
	}
	return options
}
