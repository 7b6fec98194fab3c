package stmt

import "github.com/pgrush/pgrush/restore/internal/sql/sqltext"

// GivenValues returns how many columns an INSERT fills with constants, in the
// row that fills the fewest. The others get their default. It returns -1 for a
// statement that is more than such rows, and so may call anything.
func GivenValues(d sqltext.Dialect, sql string) int {
	s := d.Scan(sql)
	if !s.Accept("INSERT", "INTO") || !s.Seek("VALUES") {
		return -1
	}
	fewest := constants(s)
	for fewest > 0 && s.Accept(",") {
		fewest = min(fewest, constants(s))
	}
	s.Accept("ON", "CONFLICT", "DO", "NOTHING")
	if !s.At(";") {
		return -1
	}
	return fewest
}

// constants consumes one row, and counts its values other than DEFAULT. It returns -1 if one may be a call.
func constants(s *sqltext.Scanner) (count int) {
	if !s.Accept("(") {
		return 0
	}
	for startsValue, brackets := true, 0; !s.Done() && !s.Token().Is('('); s.Advance() {
		if startsValue && !s.At("DEFAULT") {
			count++
		}
		switch startsValue = false; {
		case s.Token().Is('['):
			brackets++
		case s.Token().Is(']'):
			brackets--
		case s.Token().Is(','):
			startsValue = brackets == 0
		case s.Token().Is(')'):
			s.Advance()
			return count
		}
	}
	return -1
}
