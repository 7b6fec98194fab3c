package stmt

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// TransactionControl is what a statement does to the transaction block.
type TransactionControl uint8

// The effects. To set or release a savepoint has none.
const (
	NoControl TransactionControl = iota
	BeginsTransaction
	SetsModes // SET TRANSACTION
	Commits
	Prepares
	RollsBack
	RollsBackToSavepoint
)

// Ends reports whether the session's transaction is over.
func (c TransactionControl) Ends() bool { return c == Commits || c == Prepares || c == RollsBack }

// ControlOf classifies the first statement of sql.
func ControlOf(d sqltext.Dialect, sql string) TransactionControl {
	switch s := d.Scan(sql); {
	case s.AtAny("BEGIN", "START"):
		return BeginsTransaction
	case s.AtAny("COMMIT", "END"):
		return Commits
	case s.Accept("PREPARE", "TRANSACTION"):
		return Prepares
	case s.Accept("SET", "TRANSACTION"):
		return SetsModes
	case !s.AtAny("ROLLBACK", "ABORT"):
		return NoControl
	case s.Seek("TO"):
		return RollsBackToSavepoint
	}
	return RollsBack
}

// Chains reports whether a statement that ends a transaction begins the next.
func Chains(d sqltext.Dialect, sql string) bool { return d.Scan(sql).Seek("AND", "CHAIN") }

// CommitsByItself reports whether a statement controls transactions, may do so, or needs a commit around it.
func CommitsByItself(d sqltext.Dialect, sql string) bool {
	switch s := d.Scan(sql); {
	case ControlOf(d, sql).Ends() || s.AtAny("BEGIN", "START", "CALL", "DISCARD"):
		return true
	case s.At("DO"):
		return blockEndsTransaction(d, sql)
	case s.Accept("ALTER", "DATABASE"):
		return s.Seek("TABLESPACE")
	case s.Accept("ALTER", "TYPE"):
		return s.Seek("ADD", "VALUE")
	}
	return Classify(d, sql) == Bare
}

// blockEndsTransaction reports whether the body of a DO block commits or rolls back. It may be in any language.
func blockEndsTransaction(d sqltext.Dialect, sql string) bool {
	return anywhere(d, sql, 1, func(s *sqltext.Scanner) bool {
		return (s.Accept("COMMIT") || s.Accept("ROLLBACK")) && (s.AtAny(";", "(") || s.Accept("AND", "CHAIN") || s.Accept("AND", "NO", "CHAIN"))
	})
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
		if changesPublications {
			return !turnsOff(s, "refresh")
		}
		setsOptions := s.Accept("SET", "(")
		s.SkipTo("failover", "two_phase")
		return setsOptions && !s.Done()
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
		name, _ := s.Identifier()
		if slices.Contains(options, name) && s.Accept("=") && slices.Contains([]string{"false", "off", "0"}, strings.ToLower(s.Value())) {
			return true
		}
	}
	return false
}

func isConcurrent(d sqltext.Dialect, sql string) bool { return d.Scan(sql).Find("CONCURRENTLY") }
