package stmt

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// ClusterStatement is a statement that may be about something outside a database.
type ClusterStatement uint8

// The kinds. Local is all others.
const (
	Local ClusterStatement = iota
	CreatesTablespace
	CreatesDatabase
	AltersRole
	Grants
)

// scanStatement passes over empty statements.
func scanStatement(d sqltext.Dialect, sql string) *sqltext.Scanner {
	s := d.Scan(sql)
	for s.At(";") {
		s.Advance()
	}
	return s
}

// ParseClusterStatement reads no further than the second word.
func ParseClusterStatement(d sqltext.Dialect, sql string) ClusterStatement {
	switch s := scanStatement(d, sql); {
	case s.Accept("CREATE", "TABLESPACE"):
		return CreatesTablespace
	case s.Accept("CREATE", "DATABASE"):
		return CreatesDatabase
	case s.Accept("ALTER", "ROLE"), s.Accept("ALTER", "USER"):
		return AltersRole
	case s.At("GRANT"):
		return Grants
	}
	return Local
}

// CreateTablespace is that statement, taken apart around its directory.
type CreateTablespace struct{ Name, Before, Location, After string }

// ParseCreateTablespace takes a directory in any kind of string.
func ParseCreateTablespace(d sqltext.Dialect, sql string) (c CreateTablespace, ok bool) {
	s := scanStatement(d, sql)
	if !s.Accept("CREATE", "TABLESPACE") {
		return c, false
	}
	c.Name, _ = s.Identifier()
	if !s.Seek("LOCATION") {
		return c, false
	}
	s.Accept("LOCATION") // the first was its owner's name
	c.Before, c.Location = sql[:s.Consumed()], s.Contents()
	s.SkipTo("WITH", ";")
	c.After = sql[s.Consumed():]
	return c, true
}

// RenameDatabase returns the statements of an entry about a database, with another identifier for that.
func RenameDatabase(d sqltext.Dialect, sql, identifier string) (statements []string) {
	for statement := range Split(d, sql) {
		if s := d.Scan(statement); s.Seek("DATABASE") {
			name := s.Span()
			statement = statement[:name.Start] + identifier + statement[name.End:]
		}
		statements = append(statements, statement)
	}
	return statements
}

// WithoutOptions removes some options from a CREATE DATABASE as pg_dump writes it.
func WithoutOptions(d sqltext.Dialect, sql string, names []string) string {
	return without(d, sql, func(s *sqltext.Scanner) bool {
		for _, name := range names {
			if s.Accept(name, "=") {
				s.Advance()
				return true
			}
		}
		return false
	})
}

// WithoutWords removes some keywords wherever they stand.
func WithoutWords(d sqltext.Dialect, sql string, words ...string) string {
	return without(d, sql, func(s *sqltext.Scanner) bool {
		found := s.AtAny(words...)
		if found {
			s.Advance()
		}
		return found
	})
}

// Grantor returns the role of a GRANTED BY clause, if there is one, and the statement without that.
func Grantor(d sqltext.Dialect, sql string) (role, rest string) {
	rest = without(d, sql, func(s *sqltext.Scanner) bool {
		found := s.Accept("GRANTED", "BY")
		if found {
			role, _ = s.Identifier()
		}
		return found
	})
	return role, rest
}

// WithoutAdminOption removes that from a GRANT of a role, as pg_dumpall writes it.
func WithoutAdminOption(d sqltext.Dialect, sql string) string {
	sql = without(d, sql, func(s *sqltext.Scanner) bool { return s.Accept("ADMIN", "OPTION", ",") })
	return without(d, sql, func(s *sqltext.Scanner) bool { return s.Accept("WITH", "ADMIN", "OPTION") })
}

// without removes what a function consumes. That is offered each token.
func without(d sqltext.Dialect, sql string, consume func(*sqltext.Scanner) bool) string {
	var kept strings.Builder
	from := 0
	for s := d.Scan(sql); !s.Done(); {
		if start := s.Consumed(); consume(s) {
			kept.WriteString(sql[from:start])
			from = s.Consumed()
		} else {
			s.Advance()
		}
	}
	return kept.String() + sql[from:]
}
