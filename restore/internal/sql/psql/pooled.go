package psql

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Through a transaction pooler, a script's settings are repeated in each
// transaction. This file finds the statements for which that is not enough.

// sessionFunctions read what an earlier statement left in the session, or leave something there.
var sessionFunctions = []string{
	"currval", "lastval", "set_config", "setseed", "dblink_connect",
	"pg_advisory_lock", "pg_advisory_lock_shared", "pg_try_advisory_lock", "pg_try_advisory_lock_shared",
}

// SessionFunction returns a function that ties a statement to its server process, or "".
func SessionFunction(d sqltext.Dialect, sql string) string {
	for s := d.Scan(sql); !s.Done(); {
		name, isName := s.Identifier()
		if !isName {
			s.Advance()
		} else if s.At("(") && slices.Contains(sessionFunctions, name) {
			return name
		}
	}
	return ""
}

// CallsSessionFunction reports whether SessionFunction finds one. It is quick enough for every INSERT.
func (e *Element) CallsSessionFunction(d sqltext.Dialect) bool {
	return d.Mentions(e.Text, sessionFunctions...) && SessionFunction(d, string(e.Text)) != ""
}

// Partitioned reports whether a table, or else an index, of some name may be partitioned.
type Partitioned func(name string, isIndex bool) bool

// RefusesTransaction reports whether a statement may run only outside a transaction.
func RefusesTransaction(d sqltext.Dialect, sql string, partitioned Partitioned) bool {
	s := d.Scan(sql)
	switch {
	case s.Accept("ALTER", "DATABASE"):
		return s.Seek("SET", "TABLESPACE")
	case s.Accept("ALTER", "SYSTEM"), s.At("VACUUM"):
		return true
	case s.Accept("CLUSTER"):
		s.Group()
		s.Accept("VERBOSE")
		table, named := s.Name("")
		if s.Accept("ON") { // the old form names the index first
			table, named = s.Name("")
		}
		return !named || partitioned(table.Name, false)
	case s.Accept("REINDEX"):
		s.Group()
		isIndex := s.Accept("INDEX")
		if !isIndex && !s.Accept("TABLE") || isConcurrent(d, sql) {
			return true
		}
		relation, _ := s.Name("")
		return partitioned(relation.Name, isIndex)
	case s.Accept("CREATE", "SUBSCRIPTION"):
		return !turnsOff(s, "connect", "create_slot")
	case s.Accept("ALTER", "SUBSCRIPTION"):
		s.Identifier()
		changesPublications := s.At("REFRESH") || s.Accept("SET", "PUBLICATION") || s.At("ADD") || s.At("DROP")
		return changesPublications && !turnsOff(s, "refresh") || s.Accept("SET", "(") && (names(*s, "failover") || names(*s, "two_phase"))
	case s.Accept("DROP", "SUBSCRIPTION"):
		return true
	case s.Accept("CREATE"), s.Accept("DROP"):
		return s.At("DATABASE") || s.At("TABLESPACE") || (s.At("INDEX") || s.At("UNIQUE")) && isConcurrent(d, sql)
	case s.Accept("ALTER", "TABLE"):
		return s.Seek("DETACH") && s.Seek("CONCURRENTLY")
	}
	return false
}

// turnsOff reports whether the WITH clause that follows sets one of some options to false.
func turnsOff(s *sqltext.Scanner, options ...string) bool {
	for more := s.Seek("WITH", "("); more; more = s.Seek(",") {
		if name, _ := s.Identifier(); slices.Contains(options, name) && s.Accept("=") {
			value, quoted := s.Literal()
			if !quoted {
				value = s.Text()
			}
			if slices.Contains([]string{"false", "off", "0"}, strings.ToLower(value)) {
				return true
			}
		}
	}
	return false
}

func names(s sqltext.Scanner, option string) bool { return s.Seek(option) }

func isConcurrent(d sqltext.Dialect, sql string) bool {
	s := d.Scan(sql)
	for !s.Done() && !s.At("CONCURRENTLY") {
		s.Advance()
	}
	return !s.Done()
}

// inertSettings make no difference to a statement that runs outside a transaction, or only by an error.
var inertSettings = []string{
	"application_name", "check_function_bodies", "client_min_messages", "default_table_access_method", "default_transaction_read_only", "default_with_oids",
	"escape_string_warning", "idle_in_transaction_session_timeout", "idle_session_timeout", "row_security", "synchronous_commit", "xmloption",
}

// Affects reports whether a statement that runs outside a transaction could act otherwise without the setting.
func (s *Setting) Affects(d sqltext.Dialect, sql string) bool {
	// An empty search path has no values either, but only set_config gives one so.
	if len(s.Values) == 0 && !d.Scan(s.SQL).At("SELECT") {
		return false
	}
	switch s.Name {
	case ClientEncoding:
		return strings.ContainsFunc(sql, func(r rune) bool { return r > unicode.MaxASCII })
	case StandardStrings:
		return strings.Contains(sql, `\`)
	case SearchPath:
		return usesSearchPath(d.Scan(sql))
	case "default_tablespace":
		return d.Scan(sql).At("CREATE") && isConcurrent(d, sql)
	case "statement_timeout", "lock_timeout", "transaction_timeout":
		// Every dump turns these off. If the server's own strikes, the error is plain, but an index is left half made.
		return !slices.Equal(s.Values, []string{"0"}) || isConcurrent(d, sql)
	}
	return !slices.Contains(inertSettings, s.Name)
}

// maintenanceWords stand among the names in VACUUM, CLUSTER, REINDEX and DROP INDEX, and are reserved.
var maintenanceWords = []string{"FULL", "FREEZE", "VERBOSE", "ANALYZE", "ANALYSE", "ONLY", "CONCURRENTLY", ",", ";"}

func usesSearchPath(s *sqltext.Scanner) bool {
	switch {
	case s.Accept("VACUUM"), s.Accept("CLUSTER"):
	case s.Accept("DROP", "INDEX"):
		s.Accept("CONCURRENTLY", "IF", "EXISTS")
	case s.Accept("REINDEX"):
		s.Group()
		if !s.Accept("INDEX") && !s.Accept("TABLE") {
			return false
		}
	default:
		s.Advance()
		return !slices.ContainsFunc([]string{"DATABASE", "TABLESPACE", "SUBSCRIPTION", "SYSTEM"}, s.At)
	}
	for !s.Done() {
		if slices.ContainsFunc(maintenanceWords, s.At) {
			s.Advance()
		} else if _, isGroup := s.Group(); !isGroup {
			if name, _ := s.Name(""); name.Schema == "" {
				return true
			}
		}
	}
	return false
}

// LostByPooler words the refusal of a statement that a setting affects.
func LostByPooler(setting string) string {
	return "this statement cannot run in a transaction, and a transaction pooler keeps the setting " + setting + " only within one; " + AvoidPooler
}

// AvoidPooler is the way out for a statement that needs its session.
const AvoidPooler = "connect to the server directly, or through a pool in session mode"

// EndsTransaction reports whether a statement commits or rolls back the session's transaction.
func EndsTransaction(d sqltext.Dialect, e *Element) bool {
	if e.Is("ROLLBACK") || e.Is("PREPARE") {
		s := d.Scan(string(e.Text))
		return s.Accept("PREPARE", "TRANSACTION") || s.Accept("ROLLBACK") && !s.Seek("TO")
	}
	return e.Is("COMMIT") || e.Is("END") || e.Is("ABORT")
}
