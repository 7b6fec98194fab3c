package mask

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Equal values must get equal pseudonyms in columns of any length. So a pseudonym is no longer than the narrowest
// masked column that could hold the value, wherever that stands. One narrow column then affects only short values.

func (a action) longest() int {
	if a == toEmail {
		return longestEmail
	}
	return longestHash
}

// widths holds, in rising order, the lengths of the masked columns that are too short for a rule's longest result.
type widths struct {
	byAction map[action][]int
	settled  bool
}

// settle comes before any rows are masked.
func (w *widths) settle() map[action][]int {
	w.settled = true
	return w.byAction
}

func (db *Database) noteWidth(table sqltext.Name, c column, m Mask) error {
	w, action := &db.widths, m.rule.action
	at, known := slices.BinarySearch(w.byAction[action], c.limit())
	switch {
	case known || !m.rule.isKeyed() || !c.isText() || c.limit() >= action.longest():
	case w.settled:
		return db.misfit(table, m, "it is shorter than those whose rows came before its definition", "restore from an archive, or from an uncompressed file")
	default:
		w.byAction[action] = slices.Insert(w.byAction[action], at, c.limit())
	}
	return nil
}
