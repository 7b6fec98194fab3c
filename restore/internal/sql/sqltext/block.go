package sqltext

// BlockEndsTransaction reports whether the body of a DO block commits or rolls back. It may be in any language.
func (d Dialect) BlockEndsTransaction(sql string) bool {
	return d.anywhere(sql, 1, func(s *Scanner) bool {
		return (s.Accept("COMMIT") || s.Accept("ROLLBACK")) && (s.AtAny(";", "(") || s.Accept("AND", "CHAIN") || s.Accept("AND", "NO", "CHAIN"))
	})
}
