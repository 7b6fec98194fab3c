package stmt

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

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
		if s.At("pg_temp") && strings.HasPrefix(sql[s.Token().End:], ".") {
			return Stateful
		}
		if s.At("CONCURRENTLY") && verb != "refresh" {
			class = Bare
		}
	}
	return class
}

func classOf(verb string, s *sqltext.Scanner) Class {
	at := func(keywords ...string) bool { return slices.ContainsFunc(keywords, s.At) }
	switch verb {
	case "comment", "grant", "revoke", "security":
		return Batchable
	case "insert", "update", "delete", "merge", "copy", "truncate", "refresh", "analyze", "analyse", "reassign", "import":
		return Solitary
	case "vacuum", "cluster", "reindex", "checkpoint":
		return Bare
	case "select":
		return classOfCall(CalledFunction(s))
	case "create", "alter", "drop":
	default:
		return Stateful
	}
	s.Accept("OR", "REPLACE")
	s.Accept("UNLOGGED")
	switch {
	case at("TEMP", "TEMPORARY", "LOCAL", "GLOBAL"):
		return Stateful
	case at("DATABASE", "TABLESPACE", "SUBSCRIPTION", "SYSTEM"):
		return Bare
	case verb == "alter" && s.Accept("TYPE") && s.Seek("ADD", "VALUE"):
		return Solitary
	case verb == "create" && at("TABLE", "MATERIALIZED") && s.Seek("AS") && !s.Seek("WITH", "NO", "DATA"):
		return Solitary
	}
	return Batchable
}

// CalledFunction reads on from SELECT, and returns the built-in function that the query starts with.
func CalledFunction(s *sqltext.Scanner) string {
	s.Accept("*", "FROM")
	s.Accept("pg_catalog", ".")
	name, _ := s.Identifier()
	if !s.At("(") {
		return ""
	}
	return name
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
