package stmt

import (
	"iter"
	"slices"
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
		name = s.Operator()
	}
	m.Name, m.Span.End = sqltext.Name{Schema: schema, Name: name}, s.Consumed()
	return name != ""
}

// maxNesting is how many strings deep code is searched for the SQL that it builds.
const maxNesting = 8

// Words finds the keywords, names and operators in some SQL, each without its schema. Unlike Mentions it looks
// into strings, which may hold a function's body or a query. It suits a question that may err towards yes.
func Words(d sqltext.Dialect, sql string) iter.Seq[string] {
	return func(yield func(string) bool) { words(d, sql, maxNesting, yield) }
}

// Identifiers returns the set of the Words outside strings.
func Identifiers(d sqltext.Dialect, sql string) map[string]bool {
	names := map[string]bool{}
	words(d, sql, 0, func(word string) bool {
		names[word] = true
		return true
	})
	return names
}

func words(d sqltext.Dialect, sql string, depth int, yield func(string) bool) bool {
	for s := d.Scan(sql); !s.Done(); {
		word, isName := s.Identifier()
		if !isName {
			word = s.Operator()
		}
		if isName || word != "" {
			if !yield(word) {
				return false
			}
			continue
		}
		if inner := s.Contents(); inner != "" && depth > 0 && !words(d, inner, depth-1, yield) {
			return false
		}
		s.Advance()
	}
	return true
}

// HasPhrase reports whether one of some runs of keywords stands anywhere in some SQL, also in its strings.
func HasPhrase(d sqltext.Dialect, sql string, phrases ...[]string) bool {
	return anywhere(d, sql, maxNesting, func(s *sqltext.Scanner) bool {
		return slices.ContainsFunc(phrases, func(phrase []string) bool { return s.Accept(phrase...) })
	})
}

// anywhere reports whether a test holds at any token, also inside strings up to a depth. The test may consume tokens.
func anywhere(d sqltext.Dialect, sql string, depth int, test func(*sqltext.Scanner) bool) bool {
	var ahead sqltext.Scanner
	for s := d.Scan(sql); !s.Done(); s.Advance() {
		if ahead = *s; test(&ahead) {
			return true
		}
		if inner := s.Contents(); inner != "" && depth > 0 && anywhere(d, inner, depth-1, test) {
			return true
		}
	}
	return false
}

// Outline returns a statement's tokens as they are written, but its bare words in lower case and without those that qualify a name.
func Outline(d sqltext.Dialect, sql string) (words []string) {
	for s := d.Scan(sql); !s.Done(); {
		if s.Token().Kind != sqltext.Word {
			words = append(words, s.Text())
			s.Advance()
		} else if word, _ := s.Identifier(); !s.At(".") {
			words = append(words, word)
		}
	}
	return words
}

// Qualifiers returns the names that stand before a dot in an expression.
func Qualifiers(d sqltext.Dialect, sql string) map[string]bool {
	qualifiers := map[string]bool{}
	for s := d.Scan(sql); !s.Done(); {
		if name, isName := s.Identifier(); !isName {
			s.Advance()
		} else if s.At(".") {
			qualifiers[name] = true
		}
	}
	return qualifiers
}

// ReadsColumn reports whether an expression names one of some columns. It passes over the names of collations, types and functions.
func ReadsColumn(d sqltext.Dialect, sql string, columns map[string]bool) bool {
	for s := d.Scan(sql); !s.Done(); {
		if s.Accept("COLLATE") || s.Accept(":", ":") {
			s.Name("")
		} else if name, isName := s.Name(""); !isName {
			s.Advance()
		} else if columns[name.Name] && !s.At("(") {
			return true
		}
	}
	return false
}
