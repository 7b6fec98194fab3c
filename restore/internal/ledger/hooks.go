package ledger

import (
	"fmt"
	"slices"
)

// The steps that run a file of the user's SQL, named as their options are. They belong to no entry, so their dump id is 0.
const (
	HookBefore     Kind = "sql-before"
	HookBeforeData Kind = "sql-before-data"
	HookAfter      Kind = "sql-after"
)

// Has reports whether the database's ledger holds a step.
func Has(c Conn, key Key) (bool, error) {
	rows, err := c.Query(fmt.Sprintf(`SELECT FROM %s.step WHERE kind = '%s' AND dump_id = %d`, schema, key.Kind, key.DumpID))
	return len(rows) > 0, err
}

// RanLastHook reports whether --sql-after has run. The database is then the user's, and no longer as the other records say.
func (l *Ledger) RanLastHook() bool {
	return slices.ContainsFunc(l.Records, func(r Record) bool { return r.Key.Kind == HookAfter })
}
