package stmt

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// AddForeignKey is an entry that adds one foreign key, and does nothing else.
type AddForeignKey struct {
	// Only says that the statement names its table with ONLY.
	Only bool
	// Referenced equals the Shape.Unique of the indexes that the key may bind to.
	Referenced string
	// NotValid is the statement that adds the key without reading any row.
	NotValid string
}

// ParseForeignKey reads an entry whose Shape is a ForeignKey. ok is false if its
// statement validates nothing, or is not as pg_dump writes it.
func ParseForeignKey(d sqltext.Dialect, defn string) (key AddForeignKey, ok bool) {
	s := d.Scan(defn)
	if !s.Accept("ALTER", "TABLE") {
		return key, false
	}
	key.Only = s.Accept("ONLY")
	if !s.Seek("FOREIGN", "KEY") || !s.Seek("REFERENCES") {
		return key, false
	}
	_, named := s.Name("")
	columns, listed := s.Group()
	if !named || !listed {
		return key, false
	}
	for !s.Done() && !s.At(";") {
		if s.At(",") || acceptUnchecked(s) {
			return key, false
		}
		if _, isGroup := s.Group(); !isGroup {
			s.Advance()
		}
	}
	key.Referenced = referencedColumns(d, columns)
	key.NotValid = defn[:s.Consumed()] + " NOT VALID" + defn[s.Consumed():]
	s.Accept(";")
	return key, s.Done()
}

// SkipsValidation reports whether a statement adds a foreign key that is not checked against the rows.
func SkipsValidation(d sqltext.Dialect, defn string) bool {
	for s := d.Scan(defn); !s.Done(); s.Advance() {
		if acceptUnchecked(s) {
			return true
		}
	}
	return false
}

func acceptUnchecked(s *sqltext.Scanner) bool {
	return s.Accept("NOT", "VALID") || s.Accept("NOT", "ENFORCED")
}

// referencedColumns is keyColumns for a list in which PERIOD may precede a name.
func referencedColumns(d sqltext.Dialect, group string) string {
	var names []string
	s := d.Scan(group)
	for more := s.Accept("("); more; more = s.Accept(",") {
		name, _ := s.Identifier()
		if afterPeriod, isPeriod := s.Identifier(); isPeriod {
			name = afterPeriod
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return strings.Join(names, "\x00")
}
