package stmt

import "github.com/pgrush/pgrush/restore/internal/sql/sqltext"

// Overwrites reports whether a statement may change rows that exist, or take an object's name or a column's type away.
func Overwrites(d sqltext.Dialect, sql string) bool {
	s := d.Scan(sql)
	switch {
	case s.At("ALTER"):
		return atReplacement(s)
	case s.At("DO"):
		return anywhere(d, sql, 1, func(s *sqltext.Scanner) bool {
			if s.At("ALTER") {
				return atReplacement(s)
			}
			return atUpdate(s)
		})
	}
	return s.AtAny("UPDATE", "INSERT", "MERGE", "WITH") && anywhere(d, sql, 0, atUpdate)
}

// atUpdate recognises an UPDATE, also as the action of ON CONFLICT or MERGE.
func atUpdate(s *sqltext.Scanner) bool {
	if !s.Accept("UPDATE") {
		return false
	}
	s.Accept("ONLY")
	if !s.At("SET") {
		s.Name("")
		s.Accept("*")
		s.Accept("AS")
	}
	if !s.At("SET") {
		s.Advance() // an alias
	}
	return s.At("SET")
}

// atReplacement reads an ALTER statement from its start.
func atReplacement(s *sqltext.Scanner) bool {
	s.Advance()
	ObjectType(s)
	s.Accept("IF", "EXISTS")
	s.Accept("ONLY")
	s.Name("")
	s.Accept("*")
	s.Group()
	for more := true; more; more = s.Accept(",") {
		if s.At("RENAME") || s.Accept("SET", "SCHEMA") {
			return true
		}
		if s.Accept("ALTER") {
			s.Accept("COLUMN")
			if s.Advance(); s.At("TYPE") || s.Accept("SET", "DATA") {
				return true
			}
		}
		for !s.Done() && !s.AtAny(",", ";") {
			if _, skipped := s.Group(); !skipped {
				s.Advance()
			}
		}
	}
	return false
}
