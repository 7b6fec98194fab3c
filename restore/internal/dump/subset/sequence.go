package subset

import (
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Sequences keeps a dump from turning sequences back. A table that keeps its
// newer rows would otherwise be handed their numbers again. The zero value is ready.
type Sequences struct {
	// starts holds the first value of each sequence that the restore may have just made.
	starts map[sqltext.Name]string
}

// Add notes an entry that creates a sequence. While that is as the entry
// leaves it, it takes any value, even one behind its start.
func (seqs *Sequences) Add(d sqltext.Dialect, it *selection.Item) {
	if start := stmt.SequenceStart(d, it.Defn); start != "" {
		if seqs.starts == nil {
			seqs.starts = map[sqltext.Name]string{}
		}
		seqs.starts[it.Relation()] = start
	}
}

// OnlyForward changes an entry that sets a sequence so that it does so only if the next value is then a later one.
func (seqs *Sequences) OnlyForward(d sqltext.Dialect, it *selection.Item) {
	it.EditSQL(func(sql string) string { return onlyForward(d, sql, seqs.starts[it.Relation()]) })
}

func onlyForward(d sqltext.Dialect, sql, start string) string {
	set, ok := stmt.ParseSetval(d, sql)
	if !ok {
		return sql
	}
	called := "0"
	if set.Called {
		called = "1"
	}
	const step = "(pg_catalog.pg_sequence_parameters(tableoid)).increment"
	condition := "(" + set.Value + " - last_value::numeric) / " + step + " + " + called + " > is_called::integer"
	if start != "" {
		condition += " OR last_value = " + start + " AND NOT is_called"
	}
	return sql[:set.End] + " FROM " + d.Encoding.Qualified(set.Sequence.Schema, set.Sequence.Name) + "\nWHERE " + condition + sql[set.End:]
}
