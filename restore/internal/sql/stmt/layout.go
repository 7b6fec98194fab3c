package stmt

import "github.com/pgrush/pgrush/restore/internal/sql/sqltext"

// Insert is the start of one of the statements that pg_dump --inserts writes.
type Insert struct {
	Table sqltext.Name
	Span  sqltext.Span // of the table's name
	rest  *sqltext.Scanner
}

// ParseInsert reads as far as the table. One without a schema is in the one given.
func ParseInsert(d sqltext.Dialect, sql, schema string) (insert Insert, ok bool) {
	s := d.Scan(sql)
	if !s.Accept("INSERT", "INTO") {
		return insert, false
	}
	insert.Span, insert.rest = s.Span(), s
	insert.Table, ok = s.Name(schema)
	insert.Span.End = s.Consumed()
	return insert, ok
}

// Layout is what the rest of an Insert says.
type Layout struct {
	Columns       []string // empty if it lists none
	Values        int      // in each row
	SkipConflicts bool
}

// Layout reads the rest of the statement. Call it once.
func (insert Insert) Layout(d sqltext.Dialect) (layout Layout) {
	s := insert.rest
	group, _ := s.Group()
	layout.Columns, _ = d.Columns(group)
	s.Seek("VALUES")
	row, _ := s.Group()
	values := d.Scan(row)
	for more := values.Accept("("); more; more = values.Seek(",") {
		layout.Values++
	}
	layout.SkipConflicts = s.Seek("ON", "CONFLICT", "DO", "NOTHING")
	return layout
}
