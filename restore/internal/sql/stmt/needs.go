package stmt

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// ObjectClass is a set of objects within which a name means one thing. Its value is a noun for messages.
type ObjectClass string

// The classes. A table stands for any relation, and brings a type of its name.
const (
	Tables      ObjectClass = "table"
	Sequences   ObjectClass = "sequence"
	Types       ObjectClass = "type"
	Functions   ObjectClass = "function"
	Collations  ObjectClass = "collation"
	Schemas     ObjectClass = "schema"
	Extensions  ObjectClass = "extension"
	Tablespaces ObjectClass = "tablespace"
)

// ClassOf returns the class for the Type of an Object, or "".
func ClassOf(objectType string) ObjectClass { return classOfType[objectType] }

var classOfType = map[string]ObjectClass{
	"TABLE": Tables, "VIEW": Tables, "MATERIALIZED VIEW": Tables, "FOREIGN TABLE": Tables, "SEQUENCE": Sequences,
	"TYPE": Types, "DOMAIN": Types, "FUNCTION": Functions, "PROCEDURE": Functions, "ROUTINE": Functions, "AGGREGATE": Functions,
	"COLLATION": Collations, "SCHEMA": Schemas, "EXTENSION": Extensions, "TABLESPACE": Tablespaces,
}

// Reference is an object as a statement names it, which may be without its schema.
type Reference struct {
	Class ObjectClass
	Name  sqltext.Name
}

// Creation is a CREATE statement.
type Creation struct {
	Object
	Temporary bool
	// Needs holds objects without which the statement fails. It leaves out whatever is in doubt.
	Needs []Reference
	// Sequences names those that its serial and identity columns bring, before the server shortens any.
	Sequences []string

	column string // that is being read
}

// ParseCreate reads a CREATE statement. It knows the needs of tables, domains and composite types.
func ParseCreate(d sqltext.Dialect, sql string) (c Creation, ok bool) {
	s := d.Scan(sql)
	sum := summarize(s, "")
	c = Creation{Object: sum.Object, Temporary: sum.Temporary}
	if sum.Verb != "create" || c.Name.Name == "" || s.At(".") {
		return c, false
	}
	c.Temporary = c.Temporary || c.Name.Schema == "pg_temp"
	switch {
	case c.Type == "TABLE":
		c.readTable(s)
	case c.Type == "DOMAIN":
		s.Accept("AS")
		c.readType(s)
		c.readClauses(s)
	case c.Type == "TYPE" && s.Accept("AS"):
		c.readColumns(s, true)
	}
	return c, true
}

// need consumes a name. One that includes its database is passed over.
func (c *Creation) need(class ObjectClass, s *sqltext.Scanner) {
	if name, ok := s.Name(""); ok && !s.At(".") {
		c.Needs = append(c.Needs, Reference{class, name})
	}
}

func (c *Creation) readTable(s *sqltext.Scanner) {
	ahead := *s
	typed := !ahead.Seek("AS") // a query gives the columns their types
	switch {
	case s.Accept("PARTITION", "OF"):
		c.need(Tables, s)
		typed = false
	case s.Accept("OF"):
		c.need(Types, s)
		typed = false
	}
	c.readColumns(s, typed)
	for more := s.Accept("INHERITS", "("); more; more = s.Accept(",") {
		c.need(Tables, s)
	}
	if s.Seek("TABLESPACE") && typed {
		c.need(Tablespaces, s)
	}
}

// readColumns consumes a parenthesis of columns and constraints.
func (c *Creation) readColumns(s *sqltext.Scanner, typed bool) {
	for more := s.Accept("("); more; more = s.Accept(",") {
		switch {
		case s.Accept("LIKE"):
			c.need(Types, s) // which every table has too
		case typed && !s.AtAny("CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN", "EXCLUDE", "NOT", ")"):
			c.column, _ = s.Identifier()
			c.readType(s)
		}
		c.readClauses(s)
	}
	s.Accept(")")
}

// SerialTypes are the names that give a column a sequence of its own.
var SerialTypes = []string{"serial", "bigserial", "smallserial", "serial2", "serial4", "serial8"}

// readType consumes the name of a type, unless SQL's own grammar spells it.
func (c *Creation) readType(s *sqltext.Scanner) {
	ahead := *s
	switch name, _ := ahead.Identifier(); {
	case slices.Contains(SerialTypes, name) && !ahead.At("."):
		c.addSequence()
	case !s.AtKeyword() && !s.At("double"):
		c.need(Types, s)
	}
}

func (c *Creation) addSequence() { c.Sequences = append(c.Sequences, c.Name.Name+"_"+c.column+"_seq") }

// readClauses consumes the rest of a column or a constraint.
func (c *Creation) readClauses(s *sqltext.Scanner) {
	for depth := 0; !s.Done() && (depth > 0 || !s.AtAny(",", ")", ";")); {
		switch {
		case s.Accept("(") || s.Accept("["):
			depth++
		case s.Accept(")") || s.Accept("]"):
			depth--
		case s.Accept("COLLATE"):
			c.need(Collations, s)
		case s.Accept("REFERENCES"):
			c.need(Tables, s)
		case s.Accept(":", ":"):
			c.readType(s)
		case s.Accept("AS", "IDENTITY"):
			c.addSequence()
		case s.Accept("SEQUENCE", "NAME"):
			name, _ := s.Name("")
			c.Sequences = append(c.Sequences, name.Name)
		case s.Accept("EXCLUDE", "USING"): // its operator classes look like calls
			s.Advance()
			s.Group()
		case s.Accept("DEFAULT"):
			c.readNeededCall(s, true)
		case s.Token().Kind == sqltext.Word || s.Token().Kind == sqltext.QuotedName:
			if !c.readNeededCall(s, false) {
				s.Advance()
			}
		default:
			s.Advance()
		}
	}
}

// readNeededCall consumes the name of a function that is called. Only at the start
// of a default can one without a schema be told from the words of SQL.
func (c *Creation) readNeededCall(s *sqltext.Scanner, startsDefault bool) bool {
	ahead := *s
	name, ok := ahead.Name("")
	if !ok || !ahead.At("(") || s.AtKeyword() || name.Schema == "" && name.Name != "nextval" && !startsDefault {
		return false
	}
	*s = ahead
	c.Needs = append(c.Needs, Reference{Functions, name})
	ahead.Advance()
	// A name that is cast to text is looked up only when the default is used.
	sequence, isConstant := ahead.Literal()
	if name.Name == "nextval" && isConstant && (ahead.At(")") || ahead.Accept(":", ":") && ahead.AtAny("regclass", `"regclass"`)) {
		c.need(Sequences, s.Dialect().Scan(sequence))
	}
	return true
}
