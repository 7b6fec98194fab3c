package stmt

import (
	"iter"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Summary is what the opening of a statement says.
type Summary struct {
	// Verb is as the function of that name gives it.
	Verb string
	// Object is what is created, altered, dropped, refreshed, described or granted on.
	// For a call that sets a sequence or restores statistics, it is what the arguments name.
	Object
	OrReplace, Temporary bool
	// Several says that more objects follow in a GRANT, or more actions in an ALTER.
	Several bool
	// Alteration is set for ALTER, and Call for a SELECT that starts with a built-in function.
	Alteration
	Call Call
}

// Object is a type and a name, as after CREATE, DROP or COMMENT ON.
type Object struct {
	// Type is SQL's words for it in upper case, as in "MATERIALIZED VIEW". It is "" if there is no object.
	Type string
	// Kind is Unknown for a type that has no entry in an archive, such as a role. For a column it is Table.
	Kind kind.Kind
	// Name is that of the table, for a column or a Member. A large object's is its number.
	Name sqltext.Name
	// Member names a constraint, trigger, policy or rule. OfDomain says that Name is then a domain.
	Member   string
	OfDomain bool
	// Arguments is the parenthesis after the name of a routine or an operator.
	Arguments             string
	IfExists, IfNotExists bool
}

// Verb returns a statement's first word in lower case, or "".
func Verb(d sqltext.Dialect, sql string) string {
	verb, _ := d.Scan(sql).Identifier()
	return verb
}

// Summarize reads the first statement of sql.
func Summarize(d sqltext.Dialect, sql, schema string) Summary { return summarize(d.Scan(sql), schema) }

// summarize stops after the object, except in an ALTER or a SELECT.
func summarize(s *sqltext.Scanner, schema string) (sum Summary) {
	switch sum.Verb, _ = s.Identifier(); sum.Verb {
	case "create":
		sum.OrReplace = s.Accept("OR", "REPLACE")
		for ; s.AtAny("GLOBAL", "LOCAL", "TEMP", "TEMPORARY", "UNLOGGED", "RECURSIVE", "UNIQUE", "CONSTRAINT", "TRUSTED", "DEFAULT"); s.Advance() {
			sum.Temporary = sum.Temporary || s.AtAny("TEMP", "TEMPORARY")
		}
		sum.Object = readObject(s, schema)
	case "drop", "refresh":
		sum.Object = readObject(s, schema)
	case "alter":
		sum.Object = readObject(s, schema)
		sum.readAlteration(s, schema)
	case "grant", "revoke", "comment", "security":
		if !s.Seek("ON") { // it is roles that are granted
			break
		}
		ahead := *s
		if table, _ := ahead.Name(schema); ahead.AtAny("TO", "FROM") { // the word TABLE may be left out
			sum.Object = Object{Type: "TABLE", Kind: kind.Table, Name: table}
			break
		}
		sum.Object = readObject(s, schema)
		sum.Several = s.At(",")
	case "select":
		sum.Call = readCall(s)
		sum.Object = objectOfCall(s.Dialect(), s.SQL(), sum.Call, schema)
	case "update":
		if s.Accept("pg_catalog", ".", "pg_database") { // pg_dump's way to alter a database
			sum.Type, sum.Kind = "DATABASE", kind.Database
			if s.Accept("SET", "datistemplate") {
				s.Seek("datname", "=")
				sum.Action = SetTemplate
				sum.Name.Name, _ = s.Literal()
			}
		}
	}
	return sum
}

// longTypes are the types of object that take several words.
var longTypes = [][]string{
	{"MATERIALIZED", "VIEW"}, {"FOREIGN", "TABLE"}, {"FOREIGN", "DATA", "WRAPPER"}, {"FOREIGN", "SERVER"}, {"EVENT", "TRIGGER"},
	{"ACCESS", "METHOD"}, {"OPERATOR", "CLASS"}, {"OPERATOR", "FAMILY"}, {"PROCEDURAL", "LANGUAGE"}, {"OWNED", "BY"}, {"USER", "MAPPING"},
	{"TEXT", "SEARCH", "CONFIGURATION"}, {"TEXT", "SEARCH", "DICTIONARY"}, {"TEXT", "SEARCH", "PARSER"}, {"TEXT", "SEARCH", "TEMPLATE"},
	{"LARGE", "OBJECT"}, {"DEFAULT", "PRIVILEGES"},
}

// objectType consumes the Type of an Object.
func objectType(s *sqltext.Scanner) string {
	for _, words := range longTypes {
		if s.Accept(words...) {
			return strings.Join(words, " ")
		}
	}
	word := strings.ToUpper(s.Text())
	s.Advance()
	return word
}

// respelled holds the types that SQL and an archive have different words for.
var respelled = map[string]kind.Kind{
	"COLUMN": kind.Table, "LANGUAGE": kind.ProceduralLanguage, "FOREIGN SERVER": kind.Server,
	"LARGE OBJECT": kind.Blob, "DEFAULT PRIVILEGES": kind.DefaultACL,
}

func readObject(s *sqltext.Scanner, schema string) (o Object) {
	o.Type = objectType(s)
	if o.Kind = kind.Of(o.Type); o.Kind.CatalogOID() == 0 {
		o.Kind = respelled[o.Type]
	}
	s.Accept("CONCURRENTLY")
	o.IfExists, o.IfNotExists = s.Accept("IF", "EXISTS"), s.Accept("IF", "NOT", "EXISTS")
	switch {
	case o.Type == "COLUMN":
		o.Name = columnsTable(s, schema)
	case o.Kind == kind.Blob:
		o.Name.Name = s.Value()
	case o.Kind == kind.DefaultACL:
		if s.Seek("IN", "SCHEMA") {
			o.Name.Schema, _ = s.Identifier()
		}
	case o.Kind.IsOutsideSchemas():
		o.Name.Name, _ = s.Identifier()
	case o.Kind == kind.Constraint, o.Kind == kind.Trigger, o.Kind == kind.Policy, o.Kind == kind.Rule:
		o.Member, _ = s.Identifier()
		if s.Accept("AS", "ON") && s.Seek("TO") || s.Seek("ON") {
			o.OfDomain = s.Accept("DOMAIN")
			o.Name = readName(s, schema)
		}
	default:
		o.Name = readName(s, schema)
	}
	if o.Kind.General() == kind.Function || o.Kind == kind.Operator || o.Type == "ROUTINE" {
		o.Arguments, _ = s.Group()
	}
	return o
}

// readName consumes the name of a relation or an operator, with the words that may surround it.
func readName(s *sqltext.Scanner, schema string) sqltext.Name {
	s.Accept("IF", "EXISTS")
	s.Accept("ONLY")
	name, ok := s.Name(schema)
	if !ok {
		name.Name = s.Operator()
	}
	s.Accept("*")
	return name
}

// columnsTable consumes the name of a column, and returns that of its table.
func columnsTable(s *sqltext.Scanner, schema string) sqltext.Name {
	name, _ := s.Name("")
	if s.Accept(".") {
		return name
	}
	return sqltext.Name{Schema: schema, Name: name.Schema}
}

// Split yields the statements of sql, without their semicolons.
func Split(d sqltext.Dialect, sql string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for s, start := d.Scan(sql), 0; !s.Done(); start = s.Consumed() {
			ended := s.Seek(";")
			end := s.Consumed()
			if ended {
				end -= len(";")
			}
			if !yield(sql[start:end]) {
				return
			}
		}
	}
}

// OpensWithComment reports whether sql starts with a line comment, as the entry of an object that exists already does.
func OpensWithComment(d sqltext.Dialect, sql string) bool {
	for token := range d.Tokens(sql) {
		return token.Kind == sqltext.LineComment && token.Start == 0
	}
	return false
}
