package stmt

import "github.com/pgrush/pgrush/restore/internal/sql/sqltext"

// BlockEndsTransaction reports whether the body of a DO block commits or rolls back. It may be in any language.
func BlockEndsTransaction(d sqltext.Dialect, sql string) bool {
	return anywhere(d, sql, 1, func(s *sqltext.Scanner) bool {
		return (s.Accept("COMMIT") || s.Accept("ROLLBACK")) && (s.AtAny(";", "(") || s.Accept("AND", "CHAIN") || s.Accept("AND", "NO", "CHAIN"))
	})
}
