package subset

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Sequences keeps a dump from turning sequences back. A table that keeps its
// newer rows would otherwise be handed their numbers again. The zero value is ready.
type Sequences struct {
	// starts holds the first value of each sequence that the restore may have just made.
	starts map[sqltext.Name]string
}

func nameOf(it *selection.Item) sqltext.Name {
	return sqltext.Name{Schema: it.Namespace.String, Name: it.Tag}
}

// Add notes an entry that creates a sequence. While that is as the entry
// leaves it, it takes any value, even one behind its start.
func (seqs *Sequences) Add(d sqltext.Dialect, it *selection.Item) {
	for s := d.Scan(it.Defn); !s.Done(); s.Advance() {
		if !s.Accept("START", "WITH") {
			continue
		}
		if start, ok := integer(s); ok {
			if seqs.starts == nil {
				seqs.starts = map[sqltext.Name]string{}
			}
			seqs.starts[nameOf(it)] = start
		}
		return
	}
}

// integer consumes a constant that may have a sign or quotes.
func integer(s *sqltext.Scanner) (string, bool) {
	text, quoted := s.Literal()
	if !quoted {
		if s.Accept("-") {
			text = "-"
		}
		text += s.Text()
		s.Advance()
	}
	digits := strings.TrimPrefix(text, "-")
	return text, digits != "" && strings.Trim(digits, "0123456789") == ""
}

// OnlyForward changes an entry that sets a sequence so that it does so only if the next value is then a later one.
func (seqs *Sequences) OnlyForward(d sqltext.Dialect, it *selection.Item) {
	it.EditSQL(func(sql string) string { return onlyForward(d, sql, seqs.starts[nameOf(it)]) })
}

func onlyForward(d sqltext.Dialect, sql, start string) string {
	s := d.Scan(sql)
	if !s.Accept("SELECT") {
		return sql
	}
	function, _ := s.Name("pg_catalog")
	if function != (sqltext.Name{Schema: "pg_catalog", Name: "setval"}) || !s.Accept("(") {
		return sql
	}
	spelled, _ := s.Literal()
	name, named := d.Scan(spelled).Name("")
	s.Seek(",")
	value, constant := integer(s)
	called := "1"
	if s.Accept(",", "false") {
		called = "0"
	}
	s.Accept(",", "true")
	if !named || !constant || !s.Accept(")") || !s.At(";") {
		return sql
	}
	const step = "(pg_catalog.pg_sequence_parameters(tableoid)).increment"
	condition := "(" + value + " - last_value::numeric) / " + step + " + " + called + " > is_called::integer"
	if start != "" {
		condition += " OR last_value = " + start + " AND NOT is_called"
	}
	return sql[:s.Consumed()] + " FROM " + d.Encoding.Qualified(name.Schema, name.Name) + "\nWHERE " + condition + sql[s.Consumed():]
}
