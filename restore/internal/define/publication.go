package define

import (
	"github.com/pgrush/pgrush/restore/internal/kind"
	"github.com/pgrush/pgrush/restore/internal/ledger"
	"github.com/pgrush/pgrush/restore/internal/selection"
	"github.com/pgrush/pgrush/restore/internal/task"
)

func (d *Definer) wouldPublishLedger(it *selection.Item) bool {
	return it.Kind == kind.Publication && d.Journal.State().HasLedger() && d.Generator.Dialect().Scan(it.Defn).Seek("ALL", "TABLES")
}

// hideLedgerFirst takes the ledger out of reach of the publication that a task creates.
func hideLedgerFirst(r *task.Runner, t *task.Task) {
	t.Run = func() error {
		r.Session.BecomeFirstUser()
		if err := ledger.Unlog(r.Session); err != nil {
			return err
		}
		if err := r.CommitPart(t); err != nil {
			return err
		}
		return r.RunEach(t, t.Statements)
	}
}
