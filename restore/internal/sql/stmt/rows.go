package stmt

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Load is the start of an INSERT, or of a COPY from the client.
type Load struct {
	Table   sqltext.Name
	Span    sqltext.Span // of the table's name
	Columns []string     // empty if it lists none
	// End is where the columns end, or else the name.
	End int
}

// readLoad does not take a name that includes its database.
func readLoad(s *sqltext.Scanner, schema string) (load Load, ok bool) {
	load.Span = s.Span()
	load.Table, ok = s.Name(schema)
	load.Span.End, load.End = s.Consumed(), s.Consumed()
	group, _ := s.Group()
	if columns, plain := s.Dialect().Columns(group); plain {
		load.Columns, load.End = columns, s.Consumed()
	}
	return load, ok && !s.At(".")
}

// ParseLoad needs no more of a statement than its list of columns.
func ParseLoad(d sqltext.Dialect, sql string) (load Load, ok bool) {
	s := d.Scan(sql)
	isCopy := s.Accept("COPY")
	if !isCopy && !s.Accept("INSERT", "INTO") {
		return load, false
	}
	load, ok = readLoad(s, "")
	return load, ok && (!isCopy || s.At("FROM"))
}

// Copy is a COPY ... FROM stdin statement.
type Copy struct {
	Load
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

// ParseCopy reads a COPY statement.
func ParseCopy(d sqltext.Dialect, sql, schema string) (c Copy, ok bool) {
	s := d.Scan(sql)
	if !s.Accept("COPY") {
		return Copy{}, false
	}
	binary := s.Accept("BINARY")
	if c.Load, ok = readLoad(s, schema); !ok {
		return Copy{}, false
	}
	c.WithOIDs = s.Accept("WITH", "OIDS")
	if !s.Accept("FROM", "stdin") {
		return c, false
	}
	s.Accept(";")
	c.Options = binary || !s.Done()
	return c, true
}

// Frozen returns a COPY statement that has no options, with the FREEZE option added.
func Frozen(copyStmt string) string {
	return strings.TrimRight(copyStmt, ";\r\n ") + " WITH (FREEZE);"
}

// ReadsScript reports whether a COPY takes its data from the lines that follow it, and whether that is binary.
func ReadsScript(d sqltext.Dialect, sql string) (reads, binary bool) {
	return d.Scan(sql).Seek("FROM", "stdin"), d.Scan(sql).Find("binary")
}

// Insert is the start of one of the statements that pg_dump --inserts writes.
type Insert struct {
	Load
	// ValuesAt is where the word VALUES ends, or 0 if the rows come from a query.
	ValuesAt int
	rest     *sqltext.Scanner
}

// ParseInsert reads up to the rows.
func ParseInsert(d sqltext.Dialect, sql, schema string) (insert Insert, ok bool) {
	s := d.Scan(sql)
	if !s.Accept("INSERT", "INTO") {
		return insert, false
	}
	insert.Load, ok = readLoad(s, schema)
	s.Accept("OVERRIDING", "SYSTEM", "VALUE")
	s.Accept("DEFAULT")
	if insert.rest = s; s.Accept("VALUES") {
		insert.ValuesAt = s.Consumed()
	}
	return insert, ok
}

// Layout is what the rest of an Insert says.
type Layout struct {
	Columns       []string // empty if it lists none
	Values        int      // in each row
	SkipConflicts bool
}

// Layout reads the rest of the statement. Call it once.
func (insert Insert) Layout(d sqltext.Dialect) Layout {
	row, _ := insert.rest.Group()
	layout := Layout{Columns: insert.Columns, SkipConflicts: insert.rest.Seek("ON", "CONFLICT", "DO", "NOTHING")}
	values := d.Scan(row)
	for more := values.Accept("("); more; more = values.Seek(",") {
		layout.Values++
	}
	return layout
}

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
	if ahead := *s; hasCall(&ahead) {
		return -1
	}
	for more := s.Accept("("); more; more = s.Accept(",") {
		if !s.At("DEFAULT") {
			count++
		}
		s.SkipTo(",", ")")
	}
	s.Accept(")")
	return count
}

// SelectsInto returns the tables that a query creates or fills.
func SelectsInto(d sqltext.Dialect, sql string) (tables []sqltext.Name) {
	for s := d.Scan(sql); s.Find("INTO"); {
		for s.AtAny("TEMP", "TEMPORARY", "UNLOGGED", "TABLE") {
			s.Advance()
		}
		tables = append(tables, readName(s, ""))
	}
	return tables
}
