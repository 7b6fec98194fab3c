package ddl

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
)

// continueEarlier is for an entry of several statements, such as a table and its
// owner, in the middle of which a run can stop. It takes out those that an earlier
// run has committed, reports whether there were any, and lets this run record its own.
func (d *Definer) continueEarlier(t *task.Task) bool {
	key := ledger.Key{Kind: ledger.StatementsRun, DumpID: t.Step.Item.DumpID}
	earlier, _ := d.Journal.Find(key)
	toSkip := earlier.Rows
	t.Statements = slices.DeleteFunc(t.Statements, func(st task.Statement) bool {
		if toSkip == 0 || st.IsSetting() {
			return false
		}
		toSkip--
		return true
	})
	t.Progress = func() []ledger.Record { return []ledger.Record{{Key: key, Rows: earlier.Rows + t.Outcome.Ran}} }
	return earlier.Rows > 0
}
