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
	// ParentOnly says that an index leaves out the partitions of its table.
	ParentOnly bool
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
		shape = Shape{Kind: IndexAttach, Name: readName(s, schema).Name}
		ok = shape.Name != ""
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
	shape.ParentOnly = s.Accept("ONLY")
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
		shape.Unique = keyColumns(s.Dialect(), keys, false)
	}
	partial := s.Seek("WHERE")
	shape.Computed = partial || hasCall(s.Dialect().Scan(keys))
	return shape, true
}

// keyColumns names an index's columns whatever their order, direction and operator class.
// In the list that a foreign key references, PERIOD may precede a name.
func keyColumns(d sqltext.Dialect, group string, referenced bool) string {
	var names []string
	s := d.Scan(group)
	for more := s.Accept("("); more; more = s.Seek(",") {
		name, _ := s.Identifier()
		if afterPeriod, isPeriod := s.Identifier(); isPeriod && referenced {
			name = afterPeriod
		}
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
	shape.Unique = keyColumns(s.Dialect(), columns, false)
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

// IndexKey is one of the keys of an index or an exclusion constraint.
type IndexKey struct {
	// Name is that of the column, or of the function that an expression starts with.
	Name         string
	IsExpression bool
	// Collation and Class are the last parts of their names, or empty.
	Collation, Class string
}

func indexKeys(s sqltext.Scanner) (keys []IndexKey) {
	for more := s.Accept("("); more; more = s.Accept(",") {
		name, _ := s.Name("")
		_, isExpression := s.Group()
		key := IndexKey{Name: name.Name, IsExpression: isExpression}
		if s.Accept("COLLATE") {
			key.Collation = readName(&s, "").Name
		}
		if !s.AtAny(",", ")", "WITH", "ASC", "DESC", "NULLS") {
			key.Class = readName(&s, "").Name
		}
		keys = append(keys, key)
		s.SkipTo(",", ")")
	}
	return keys
}

// BTreeKeys returns the keys of an index, a primary key or a unique constraint, or nil if it is no B-tree or holds other columns too.
func BTreeKeys(d sqltext.Dialect, defn string) []IndexKey {
	s := d.Scan(defn)
	if s.Accept("CREATE") && !s.Seek("USING", "btree") {
		return nil
	}
	s.SkipTo("(")
	keys := indexKeys(*s)
	if s.Group(); s.At("INCLUDE") {
		return nil
	}
	return keys
}

// OnlyMarksIndex reports whether the first statement has one action, and the others are such as pg_dump adds to an index, which read no row.
func OnlyMarksIndex(d sqltext.Dialect, defn string) bool {
	s := d.Scan(defn)
	for s.SkipTo(",", ";"); s.Accept(";") && !s.Done(); s.SkipTo(",", ";") {
		onTable := s.Accept("ALTER", "TABLE")
		if !onTable && !s.Accept("ALTER", "INDEX") {
			return false
		}
		s.Accept("ONLY")
		s.Name("")
		if !s.Accept("CLUSTER", "ON") && !s.Accept("REPLICA", "IDENTITY") && (onTable || !s.AtAny("ALTER", "DEPENDS")) {
			return false
		}
	}
	return s.Done()
}

// AddForeignKey is an entry that adds one foreign key, and does nothing else.
type AddForeignKey struct {
	// Only says that the statement names its table with ONLY.
	Only bool
	// Referenced equals the Shape.Unique of the indexes that the key may bind to.
	Referenced string
	// NotValid is the statement that adds the key without reading any row.
	NotValid string
}

// ParseForeignKey reads an entry whose Shape is a ForeignKey. ok is false if its
// statement validates nothing, or is not as pg_dump writes it.
func ParseForeignKey(d sqltext.Dialect, defn string) (key AddForeignKey, ok bool) {
	s := d.Scan(defn)
	if !s.Accept("ALTER", "TABLE") {
		return key, false
	}
	key.Only = s.Accept("ONLY")
	if !s.Seek("FOREIGN", "KEY") || !s.Seek("REFERENCES") {
		return key, false
	}
	_, named := s.Name("")
	columns, listed := s.Group()
	if !named || !listed {
		return key, false
	}
	for !s.Done() && !s.At(";") {
		if s.At(",") || s.Accept("NOT", "VALID") || s.Accept("NOT", "ENFORCED") {
			return key, false
		}
		s.Skip()
	}
	key.Referenced = keyColumns(d, columns, true)
	key.NotValid = defn[:s.Consumed()] + " NOT VALID" + defn[s.Consumed():]
	s.Accept(";")
	return key, s.Done()
}

// SkipsValidation reports whether a statement adds a constraint that is not checked against the rows.
func SkipsValidation(d sqltext.Dialect, defn string) bool {
	return d.Scan(defn).Seek("NOT", "VALID") || d.Scan(defn).Seek("NOT", "ENFORCED")
}

// ForeignKeyColumns returns the columns on both sides of a foreign key.
func ForeignKeyColumns(d sqltext.Dialect, defn string) (own, referenced []string) {
	s := d.Scan(defn)
	columns := func() []string {
		group, _ := s.Group()
		if names, plain := d.Columns(group); plain {
			return names
		}
		return nil
	}
	s.Seek("FOREIGN", "KEY")
	own = columns()
	s.Accept("REFERENCES")
	s.Name("")
	return own, columns()
}
