package stmt

import "github.com/pgrush/pgrush/restore/internal/sql/sqltext"

// Load is the start of an INSERT, or of a COPY from the client.
type Load struct {
	Table   sqltext.Name
	Columns []string // empty if it lists none
}

// ParseLoad needs no more of a statement than its list of columns, and returns where that ends.
func ParseLoad(d sqltext.Dialect, sql string) (load Load, end int, ok bool) {
	s := d.Scan(sql)
	isCopy := s.Accept("COPY")
	if !isCopy && !s.Accept("INSERT", "INTO") {
		return load, 0, false
	}
	load.Table, ok = s.Name("")
	end = s.Consumed()
	group, _ := s.Group()
	if columns, plain := d.Columns(group); plain {
		load.Columns, end = columns, s.Consumed()
	}
	return load, end, ok && (!isCopy || s.At("FROM"))
}

// ParseEmptying returns the tables that a TRUNCATE or a DELETE names.
func ParseEmptying(d sqltext.Dialect, sql string) (tables []sqltext.Name) {
	s := d.Scan(sql)
	more := s.Accept("DELETE", "FROM") || s.Accept("TRUNCATE", "TABLE") || s.Accept("TRUNCATE")
	for ; more; more = s.Accept(",") {
		s.Accept("ONLY")
		if name, ok := s.Name(""); ok {
			tables = append(tables, name)
		}
		s.Accept("*")
	}
	return tables
}
