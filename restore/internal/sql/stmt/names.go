package stmt

import (
	"iter"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Mention is a place where SQL may name an object: a name with a schema, or a
// string that the server looks up, as in 'public.s'::regclass.
type Mention struct {
	Name sqltext.Name
	Span sqltext.Span
	// Quoted is the type that a string is cast to. It is empty for a name outside strings.
	Quoted string
	// After is the token before the name, in upper case, and Before the one that follows.
	After, Before string
	// Clause is the token before the parenthesis that holds the name, in upper case. Nested says that one does.
	Clause string
	Nested bool
}

// In returns the name, which is in the given schema if it has none.
func (m Mention) In(schema string) sqltext.Name {
	if m.Name.Schema == "" {
		return sqltext.Name{Schema: schema, Name: m.Name.Name}
	}
	return m.Name
}

// Mentions finds the names in some SQL. It does not look into comments, dollar quotes or ordinary strings.
func Mentions(d sqltext.Dialect, sql string) iter.Seq[Mention] {
	return func(yield func(Mention) bool) {
		var previous string
		var clauses []string
		for s := d.Scan(sql); !s.Done(); {
			m := Mention{Span: s.Span(), After: previous, Nested: len(clauses) > 0}
			if m.Nested {
				m.Clause = clauses[len(clauses)-1]
			}
			switch {
			case s.At("("):
				clauses = append(clauses, previous)
			case s.At(")") && m.Nested:
				clauses = clauses[:len(clauses)-1]
			}
			if previous = ""; s.Token().Kind == sqltext.Word || s.Token().Kind == sqltext.Symbol {
				previous = strings.ToUpper(s.Text())
			}
			if !m.read(d, s) {
				continue
			}
			if m.Before, previous = s.Text(), ""; m.Name.Name == "setval" && m.Name.Schema == "pg_catalog" {
				previous = "SETVAL"
			}
			if !yield(m) {
				return
			}
		}
	}
}

// read consumes at least one token, and reports whether it began a mention.
func (m *Mention) read(d sqltext.Dialect, s *sqltext.Scanner) bool {
	if value, isString := s.Literal(); isString {
		m.Name, _ = d.Scan(value).Name("")
		switch {
		case m.Clause == "SETVAL" && m.After == "(":
			m.Quoted = "regclass"
		case s.Accept(":", ":"):
			ahead := *s
			if cast, _ := ahead.Name("pg_catalog"); cast.Schema == "pg_catalog" && strings.HasPrefix(cast.Name, "reg") {
				m.Quoted, *s = cast.Name, ahead
			}
		}
		return m.Quoted != ""
	}
	schema, isName := s.Identifier()
	if !isName {
		s.Advance()
		return false
	}
	if m.After == "." || !s.Accept(".") {
		return false
	}
	name, isName := s.Identifier()
	if !isName {
		name = OperatorName(s)
	}
	m.Name, m.Span.End = sqltext.Name{Schema: schema, Name: name}, s.Consumed()
	return name != ""
}

// Argument is one of the pairs of strings that pg_dump passes to the functions that restore statistics.
type Argument struct {
	Key, Value string
	Span       sqltext.Span // of the value
}

// Arguments finds the pairs in the SQL of a statistics entry.
func Arguments(d sqltext.Dialect, sql string) iter.Seq[Argument] {
	return func(yield func(Argument) bool) {
		for s := d.Scan(sql); !s.Done(); s.Advance() {
			key, isKey := s.Literal()
			if !isKey || !s.Accept(",") {
				continue
			}
			argument := Argument{Key: key, Span: s.Span()}
			argument.Value, _ = s.Literal()
			if !yield(argument) {
				return
			}
			for !s.Done() && !s.At(",") && !s.At(";") {
				s.Advance()
			}
		}
	}
}
