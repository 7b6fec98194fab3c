package ddl

import (
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

func (d *Definer) wouldPublishLedger(it *selection.Item) bool {
	return it.Kind == kind.Publication && d.Journal.State().HasLedger() && stmt.PublishesAllTables(d.Generator.Dialect(), it.Defn)
}

// hideLedgerFirst takes the ledger out of reach of the publication that a task creates.
func hideLedgerFirst(r *task.Runner, t *task.Task) {
	t.Run = func() error {
		r.Session.BecomeFirstUser()
		if err := ledger.Unlog(r.Session); err != nil {
			return err
		}
		if err := r.CommitSoFar(t); err != nil {
			return err
		}
		return r.RunEach(t, t.Statements)
	}
}
