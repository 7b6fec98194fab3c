package subset

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sqltext"
)

// OnlyForward changes a statement that sets a sequence so that it never turns it
// back. A table that keeps its newer rows would otherwise be handed their numbers again.
// With mayBeNew, one that stands unused at its start takes any value, since the restore may have just made it.
func OnlyForward(d sqltext.Dialect, sql string, mayBeNew bool) string {
	s := d.Scan(sql)
	if !s.Accept("SELECT", "pg_catalog", ".", "setval", "(") {
		return sql
	}
	spelled, _ := s.Literal()
	name, _ := d.Scan(spelled).Name("")
	s.Accept(",")
	start := s.Consumed()
	if !s.Seek(",") {
		return sql
	}
	value := strings.TrimSpace(sql[start : s.Consumed()-len(",")])
	s.Seek(")")
	unused := value
	if mayBeNew {
		unused += ", (pg_catalog.pg_sequence_parameters(tableoid)).start_value"
	}
	return sql[:s.Consumed()] + " FROM " + d.Encoding.Qualified(name.Schema, name.Name) +
		"\nWHERE (" + value + " - last_value::numeric) * (pg_catalog.pg_sequence_parameters(tableoid)).increment > 0" +
		" OR last_value IN (" + unused + ") AND NOT is_called" + sql[s.Consumed():]
}
