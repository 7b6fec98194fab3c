package stmt

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// HoldsStatements reports whether a CREATE SCHEMA creates objects in it too.
func HoldsStatements(d sqltext.Dialect, sql string) bool {
	s := d.Scan(sql)
	return s.Accept("CREATE", "SCHEMA") && s.Seek("CREATE")
}

// Type is what a CREATE TYPE says of its sort.
type Type struct {
	IsEnum, IsRange bool
	// Multirange is the second type that a range makes, if it names one.
	Multirange sqltext.Name
}

// ParseType returns the zero Type for any other statement.
func ParseType(d sqltext.Dialect, sql, schema string) (t Type) {
	s := d.Scan(sql)
	if summarize(s, schema).Kind != kind.Type {
		return t
	}
	t.IsEnum, t.IsRange = s.Accept("AS", "ENUM"), s.Accept("AS", "RANGE", "(")
	if t.IsRange && s.Seek("multirange_type_name", "=") {
		t.Multirange, _ = s.Name(schema)
	}
	return t
}

// Options returns those of a CREATE DATABASE or a CREATE COLLATION, by their names in upper case.
// It leaves out any that is set to DEFAULT.
func Options(d sqltext.Dialect, sql string) map[string]string {
	options, s := map[string]string{}, d.Scan(sql)
	for summarize(s, ""); !s.Done(); {
		option := strings.ToUpper(s.Text())
		known := s.AtAny("OWNER", "TEMPLATE", "TABLESPACE", "LOCALE", "LC_COLLATE", "LC_CTYPE", "LOCALE_PROVIDER", "BUILTIN_LOCALE", "ICU_RULES")
		if s.Advance(); (s.Accept("=") || known) && !s.Accept("DEFAULT") {
			options[option] = s.Value()
		}
	}
	return options
}

// ExtensionSchema returns the schema that a CREATE EXTENSION puts its objects into, or "".
func ExtensionSchema(d sqltext.Dialect, sql string) string {
	s := d.Scan(sql)
	s.Seek("SCHEMA")
	schema, _ := s.Identifier()
	return schema
}

// PublishesAllTables reports whether a publication takes in every table, also those that come later.
func PublishesAllTables(d sqltext.Dialect, sql string) bool { return d.Scan(sql).Seek("ALL", "TABLES") }

// SequenceStart returns the first value that a definition gives a sequence, or "".
func SequenceStart(d sqltext.Dialect, sql string) string {
	s := d.Scan(sql)
	s.Find("START", "WITH")
	return integer(s)
}

// Operand returns the type on the "left" or the "right" of a CREATE OPERATOR, as SQL, or "".
func Operand(d sqltext.Dialect, sql, side string) string {
	s := d.Scan(sql)
	s.Find(side+"arg", "=")
	start := s.Consumed()
	s.SkipTo(",", ")")
	return strings.TrimSpace(sql[start:s.Consumed()])
}

// Language returns the language of a routine, or "".
func Language(d sqltext.Dialect, sql string) (language string) {
	s := d.Scan(sql)
	for summarize(s, ""); s.Seek("LANGUAGE"); {
		if !s.AtAny("LANGUAGE", ".") { // or else the word is the name of the result's type
			language, _ = s.Identifier()
			break
		}
	}
	return language
}

// AfterCreate returns a definition without its opening words, which say how the object is made and not what it does.
func AfterCreate(d sqltext.Dialect, sql string) string {
	s := d.Scan(sql)
	s.Accept("CREATE")
	s.Accept("OR", "REPLACE")
	return sql[s.Consumed():]
}

// FirstDefinition returns the first statement of an entry, without its semicolon.
func FirstDefinition(d sqltext.Dialect, sql string, isFunction bool) string {
	s := d.Scan(sql)
	// Semicolons belong to the statement inside a function's BEGIN ATOMIC, where only CASE has an END too.
	for depth := 0; !s.Done() && (depth > 0 || !s.At(";")); s.Advance() {
		if s.At("ATOMIC") && isFunction || s.At("CASE") {
			depth++
		} else if s.At("END") {
			depth--
		}
	}
	return sql[:s.Consumed()]
}

// Signature returns the tokens of a routine's arguments, without what only some
// statements spell out: defaults, needless quotes, and the star of an aggregate.
func Signature(d sqltext.Dialect, arguments string) (words []string) {
	for s := d.Scan(arguments); !s.Done(); {
		if s.Accept("DEFAULT") {
			s.SkipTo(",", ")")
		} else if !s.Accept("*") {
			words = append(words, s.Value())
		}
	}
	return words
}

// UnqualifiedSources returns the relations that a view may read, if its own name has no schema. So it is before
// pg_dump 10.3, which puts no schema before the names in the view's own, and a table before every column.
func UnqualifiedSources(d sqltext.Dialect, sql, schema string) (names []sqltext.Name) {
	s := d.Scan(sql)
	if view := summarize(s, ""); view.Verb != "create" || view.Name.Schema != "" || view.Kind != kind.View && view.Kind != kind.MaterializedView {
		return nil
	}
	for !s.Done() {
		mayPrecedeTable := s.AtAny("FROM", "JOIN", "ONLY", "(", ",")
		s.Advance()
		ahead := *s
		if name, ok := ahead.Name(schema); ok && mayPrecedeTable && !ahead.At("(") {
			names = append(names, name)
		}
	}
	return names
}

// Uses is what a definition rests on, and Mentions does not find.
type Uses struct {
	// Schemas holds that of an extension.
	Schemas []string
	// Methods holds each language or index method, with the keys that follow it.
	Methods map[string][]IndexKey
	// Temporal says that a key has WITHOUT OVERLAPS.
	Temporal bool
	// Bodies holds what stands in dollar quotes.
	Bodies []string
}

// UsesOf reads any number of statements.
func UsesOf(d sqltext.Dialect, sql string) Uses {
	uses := Uses{Methods: map[string][]IndexKey{}}
	for s := d.Scan(sql); !s.Done(); {
		switch {
		case s.Accept("WITH", "SCHEMA"):
			uses.Schemas = append(uses.Schemas, s.Value())
		case s.Accept("LANGUAGE"), s.Accept("USING"):
			name, _ := s.Identifier()
			uses.Methods[name] = append(uses.Methods[name], indexKeys(*s)...)
		case s.Accept("WITHOUT", "OVERLAPS"):
			uses.Temporal = true
		case s.Token().Kind == sqltext.DollarString:
			uses.Bodies = append(uses.Bodies, s.Contents())
			s.Advance()
		default:
			s.Advance()
		}
	}
	return uses
}

// DefinedName returns the first view or function that an entry names, without its schema, or "".
// The entry may first do something else, such as create the schema.
func DefinedName(d sqltext.Dialect, sql string) string {
	s := d.Scan(sql)
	s.SkipTo("VIEW", "FUNCTION")
	s.Advance()
	return readName(s, "").Name
}

// WithClause adds a clause to the end of a statement.
func WithClause(d sqltext.Dialect, sql, clause string) string {
	s := d.Scan(sql)
	if !s.Seek(";") {
		return sql
	}
	end := s.Consumed() - len(";")
	return sql[:end] + clause + sql[end:]
}
