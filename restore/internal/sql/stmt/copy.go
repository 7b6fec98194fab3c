package stmt

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Copy is a COPY ... FROM stdin statement.
type Copy struct {
	Table   sqltext.Name
	Columns []string // empty if it lists none
	// WithOIDs says that each row starts with one more field, as in dumps from before PostgreSQL 12.
	WithOIDs bool
	// Options says that a clause follows stdin, so the data may not be COPY's default text.
	Options bool
}

// Fields returns the number of fields in each row, or 0 if the statement does not say.
func (c Copy) Fields() int {
	if c.WithOIDs && len(c.Columns) > 0 {
		return len(c.Columns) + 1
	}
	return len(c.Columns)
}

// ParseCopy reads a COPY statement. A table without a schema is in the one given.
func ParseCopy(d sqltext.Dialect, sql, schema string) (c Copy, ok bool) {
	s := d.Scan(sql)
	if !s.Accept("COPY") {
		return Copy{}, false
	}
	binary := s.Accept("BINARY")
	if c.Table, ok = s.Name(schema); !ok {
		return Copy{}, false
	}
	group, _ := s.Group()
	c.Columns, _ = d.Columns(group)
	c.WithOIDs = s.Accept("WITH", "OIDS")
	if !s.Accept("FROM", "stdin") {
		return c, false
	}
	s.Accept(";")
	c.Options = binary || !s.Done()
	return c, true
}

// CopyTarget returns the table of a COPY statement and the number of columns
// that it lists. It accepts only a statement without options.
func CopyTarget(d sqltext.Dialect, copyStmt, schema string) (table sqltext.Name, columns int, ok bool) {
	c, ok := ParseCopy(d, copyStmt, schema)
	return c.Table, len(c.Columns), ok && !c.WithOIDs && !c.Options
}

// Frozen returns a COPY statement that CopyTarget accepts with the FREEZE option added.
func Frozen(copyStmt string) string {
	return strings.TrimRight(copyStmt, ";\r\n ") + " WITH (FREEZE);"
}
