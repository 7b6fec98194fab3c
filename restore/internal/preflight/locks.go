package preflight

import (
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// spareLocks is how many times its own size the lock table can reach, by taking spare shared memory.
// With the default settings, 6,400 slots held 13,000 locks and not 15,000.
const spareLocks = 2.25

// checkLockTable finds a transaction that holds more locks than the server has room for.
func (c *checker) checkLockTable() {
	if !c.options.SingleTransaction && (c.options.TransactionSize == 0 || c.in.Load.Resume) {
		return
	}
	locks, actions := 0, 0
	for _, it := range c.in.Items {
		objects := 1
		if it.Kind == kind.BlobMetadata {
			objects = strings.Count(it.Defn, "\n")
		}
		locks, actions = locks+objects*c.locksOf(it), actions+objects
	}
	slots := c.in.Server.LockSlots()
	if !c.options.SingleTransaction && actions > c.options.TransactionSize {
		locks = int(float64(locks) / float64(actions) * float64(c.options.TransactionSize))
	}
	if slots == 0 || locks <= slots {
		return
	}
	size := max(min(slots/10, 1000), 1)
	p := Problem{
		Topic: FullLockTable, Name: "max_locks_per_transaction",
		Message: fmt.Sprintf("one transaction would hold about %d locks, and the server's lock table is made for %d", locks, slots),
		Cure:    fmt.Sprintf("lower the transaction size to %d", size),
	}
	if c.options.SingleTransaction {
		p.Cure = fmt.Sprintf("use --transaction-size=%d instead, which commits as it goes", size)
	}
	p.Cure += fmt.Sprintf(", or raise max_locks_per_transaction to %d and restart the server", locks/c.in.Server.Number("max_connections")+1)
	if float64(locks) > spareLocks*float64(slots) {
		p.Fails = []Class{Data, Schema}
	}
	c.report(p)
}

// locksOf returns the least number of locks that one of an entry's objects takes, its drop included.
func (c *checker) locksOf(it *selection.Item) int {
	var each int
	switch it.Kind {
	case kind.Blob, kind.BlobMetadata:
		// Creating a large object locks nothing. Dropping one does, and so does setting its owner.
		if c.drops[it.DumpID] || setsOwner(it, c.options) && !c.options.UseSetSessionAuthorization {
			return 1
		}
	case kind.TableData:
		if c.in.Selection.Schemaless {
			return 1
		}
	case kind.Table, kind.MaterializedView:
		each = 3
	case kind.Index, kind.Constraint, kind.Sequence, kind.View:
		each = 1
	}
	if c.drops[it.DumpID] && len(c.target.relations) > 0 {
		return 2 * each
	}
	return each
}
