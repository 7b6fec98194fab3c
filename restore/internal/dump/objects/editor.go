package objects

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Editor replaces runs of some SQL, from left to right.
type Editor struct {
	sql    string
	edited strings.Builder
	done   int
}

// Edit starts to change sql.
func Edit(sql string) *Editor { return &Editor{sql: sql} }

// Replace puts text in the place of a span.
func (e *Editor) Replace(span sqltext.Span, text string) {
	e.edited.WriteString(e.sql[e.done:span.Start])
	e.edited.WriteString(text)
	e.done = span.End
}

// String returns the SQL as it is now.
func (e *Editor) String() string {
	if e.done == 0 {
		return e.sql
	}
	return e.edited.String() + e.sql[e.done:]
}
