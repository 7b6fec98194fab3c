package stmt

import "github.com/pgrush/pgrush/restore/internal/sql/sqltext"

// Class says how freely a statement may be run, if the result is to be psql's.
// Each class allows less than the one before.
type Class uint8

const (
	// Batchable statements may share a transaction, and be run again after its rollback.
	Batchable Class = iota
	// Solitary statements need a transaction of their own: they may advance a
	// sequence or defer a check, or take effect only once they are committed.
	Solitary
	// Bare statements must be sent outside any transaction.
	Bare
	// Stateful statements may leave something in the session that later ones
	// rely on: a transaction, a temporary table, a prepared statement or a lock.
	// Whatever is not recognised is one.
	Stateful
)

// Classify judges a statement that is not a Setting.
func Classify(d sqltext.Dialect, sql string) Class {
	s := d.Scan(sql)
	verb, _ := s.Identifier()
	ahead := *s // classOf passes over names that the loop must see
	class := classOf(verb, &ahead)
	for ; class != Stateful && !s.Done(); s.Advance() {
		if s.Accept("pg_temp", ".") {
			return Stateful
		}
		if s.At("CONCURRENTLY") && verb != "refresh" {
			class = Bare
		}
	}
	return class
}

func classOf(verb string, s *sqltext.Scanner) Class {
	switch verb {
	case "comment", "grant", "revoke", "security":
		return Batchable
	case "insert", "update", "delete", "merge", "copy", "truncate", "refresh", "analyze", "analyse", "reassign", "import":
		return Solitary
	case "vacuum", "cluster", "reindex", "checkpoint":
		return Bare
	case "select":
		return classOfCall(readCall(s).Function)
	case "create", "alter", "drop":
	default:
		return Stateful
	}
	s.Accept("OR", "REPLACE")
	s.Accept("UNLOGGED")
	switch {
	case s.AtAny("TEMP", "TEMPORARY", "LOCAL", "GLOBAL"):
		return Stateful
	case s.AtAny("DATABASE", "TABLESPACE", "SUBSCRIPTION", "SYSTEM"):
		return Bare
	case verb == "alter" && s.Accept("TYPE") && s.Seek("ADD", "VALUE"):
		return Solitary
	case verb == "create" && s.AtAny("TABLE", "MATERIALIZED") && s.Seek("AS") && !s.Seek("WITH", "NO", "DATA"):
		return Solitary
	}
	return Batchable
}

// classOfCall knows the functions that dumps call.
func classOfCall(function string) Class {
	switch function {
	case "lo_create", "lo_unlink", "pg_restore_relation_stats", "pg_restore_attribute_stats", "pg_restore_extended_stats":
		return Batchable
	case "setval":
		return Solitary
	}
	return Stateful
}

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
		return Effects{Evaluates: !readCall(s).Plain}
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

// IndexesExpression reports whether a CREATE INDEX has a key that is no column.
func IndexesExpression(d sqltext.Dialect, sql string) bool {
	s := d.Scan(sql)
	s.SkipTo("(")
	return hasCall(s)
}

func creationEvaluates(s *sqltext.Scanner) bool {
	s.Accept("UNIQUE")
	if !s.Accept("INDEX") {
		return boundsHaveCall(s)
	}
	s.SkipTo("(")
	return hasCall(s) || s.Seek("WHERE")
}

// changeEvaluates reads on from ALTER TABLE or ALTER DOMAIN.
func changeEvaluates(s *sqltext.Scanner) bool {
	readName(s, "")
	for more := true; more; more = s.Seek(",") {
		switch {
		case s.Accept("ADD"):
			if s.Accept("CONSTRAINT") {
				s.Advance()
			}
			if !s.AtAny("PRIMARY", "UNIQUE", "FOREIGN", "NOT") {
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
