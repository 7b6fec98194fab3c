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

	// The last file has two more. Between them, a run may have made changes that the next has not seen.
	HookAfterBegun   Kind = "sql-after begun"
	HookAfterRenewed Kind = "sql-after renewed"
)

// Has reports whether the database's ledger holds a step.
func Has(c Conn, key Key) (bool, error) {
	rows, err := c.Query(fmt.Sprintf(`SELECT FROM %s.step WHERE kind = '%s' AND dump_id = %d`, schema, key.Kind, key.DumpID))
	return len(rows) > 0, err
}

// RanLastHook reports whether --sql-after has run. The database is then the user's, and no longer as the other records say.
func (l *Ledger) RanLastHook() bool { return l.has(HookAfter) }

// BeganLastHook reports whether --sql-after may have committed a part of its work, such as a DROP.
func (l *Ledger) BeganLastHook() bool { return l.has(HookAfterBegun) }

func (l *Ledger) has(kind Kind) bool {
	return slices.ContainsFunc(l.Records, func(r Record) bool { return r.Key.Kind == kind })
}
