package stmt

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Effects are what a Batchable statement may set off beyond itself. No rollback
// takes back the values that it draws from a sequence, so it must run only once.
type Effects struct {
	// Evaluates says that it may work out an expression, such as a new column's default for each row.
	Evaluates bool
	// AddsEventTriggers says that the DDL after it may run user code.
	AddsEventTriggers bool
}

// Or returns the effects of two statements.
func (e Effects) Or(other Effects) Effects {
	return Effects{e.Evaluates || other.Evaluates, e.AddsEventTriggers || other.AddsEventTriggers}
}

// EffectsOf judges a statement. What pg_dump writes for a new table has none.
func EffectsOf(d sqltext.Dialect, sql string) Effects {
	s := d.Scan(sql)
	verb, _ := s.Identifier()
	switch {
	case verb == "select": // one of the calls that dumps make, with whatever an edit has added
		CalledFunction(s)
		return Effects{Evaluates: hasCall(s) || !s.At(";") && !s.Done()}
	case verb != "create" && verb != "alter":
	case s.At("EXTENSION"), s.At("EVENT"):
		return Effects{Evaluates: true, AddsEventTriggers: true}
	case verb == "create":
		return Effects{Evaluates: creationEvaluates(s)}
	case s.Accept("TABLE"), s.Accept("FOREIGN", "TABLE"), s.Accept("DOMAIN"):
		return Effects{Evaluates: changeEvaluates(s)}
	}
	return Effects{}
}

// hasCall consumes a parenthesis, and reports whether it holds another.
func hasCall(s *sqltext.Scanner) bool {
	if !s.Accept("(") {
		return false
	}
	for !s.Done() && !s.At("(") && !s.At(")") {
		s.Advance()
	}
	return !s.Accept(")")
}

// boundsHaveCall reads the rest of a statement that may give a partition its bounds.
func boundsHaveCall(s *sqltext.Scanner) bool {
	if !s.Seek("FOR", "VALUES") {
		return false
	}
	s.Advance() // IN, FROM or WITH
	return hasCall(s) || s.Accept("TO") && hasCall(s)
}

func creationEvaluates(s *sqltext.Scanner) bool {
	s.Accept("UNIQUE")
	if !s.Accept("INDEX") {
		return boundsHaveCall(s)
	}
	for !s.Done() && !s.At("(") {
		s.Advance()
	}
	return hasCall(s) || s.Seek("WHERE")
}

// changeEvaluates reads on from ALTER TABLE or ALTER DOMAIN.
func changeEvaluates(s *sqltext.Scanner) bool {
	s.Accept("IF", "EXISTS")
	s.Accept("ONLY")
	s.Name("")
	s.Accept("*")
	for more := true; more; more = s.Seek(",") {
		switch {
		case s.Accept("ADD"):
			if s.Accept("CONSTRAINT") {
				s.Advance()
			}
			if !slices.ContainsFunc([]string{"PRIMARY", "UNIQUE", "FOREIGN", "NOT"}, s.At) {
				return true // a column, a check or an exclusion
			}
		case s.Accept("ALTER"):
			s.Accept("COLUMN")
			s.Advance()
			if s.At("TYPE") || s.Accept("SET", "DATA") || s.Accept("SET", "EXPRESSION") {
				return true
			}
		case s.At("ATTACH"):
			return boundsHaveCall(s)
		case s.At("VALIDATE"):
			return true
		}
	}
	return false
}
