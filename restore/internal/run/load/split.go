package load

import (
	"strconv"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// ownTransactionSQL gives the open transaction's id as it stands in a row's xmin.
const ownTransactionSQL = "SELECT (pg_catalog.txid_current() % 4294967296)::pg_catalog.text"

// splitLoad is the rest of a tableLoad, on several connections. Other sessions
// can write to the table meanwhile, so it notes each transaction that holds
// rows of ours. Removing the rows of those undoes it.
type splitLoad struct {
	table *tableLoad

	mu           sync.Mutex
	transactions []string
}

// split commits what is frozen, to let go of TRUNCATE's lock, and shares out the rest.
func (tl *tableLoad) split() error {
	sp, r, t := &splitLoad{table: tl}, tl.owner.runner, tl.task
	t.Outcome.Method = graph.MethodSplit
	r.Session.EndSavepoint(true)
	// The table is still locked, and the frozen rows are all from one subtransaction.
	frozen, err := r.Session.Query("SELECT *, pg_catalog.txid_current() FROM (" + ownTransactionSQL + " UNION (SELECT xmin::pg_catalog.text FROM " + tl.table() + " LIMIT 1)) ids")
	if err != nil {
		return err
	}
	// The whole id shows a later run whether the short ones have been given out again.
	whole, _ := strconv.ParseInt(frozen[0][1], 10, 64)
	records := []ledger.Record{{Key: ledger.Key{Kind: ledger.Split, DumpID: t.Step.Item.DumpID}, Rows: whole}}
	for _, row := range frozen {
		records = append(records, sp.admit(row[0])...)
	}
	if err := r.CommitSoFar(t, records...); err != nil {
		return err
	}
	own, err := r.Session.Query(sp.lockSQL() + "; " + ownTransactionSQL)
	if err != nil {
		return err
	}
	sp.admit(own[0][0]) // its commit records the whole load
	if err := tl.owner.share(t, sp); err != nil {
		return err
	}
	if !tl.rows.succeeded() {
		if err := sp.undo(r.Session); err != nil {
			return err
		}
	}
	return tl.rows.settle(r)
}

func (sp *splitLoad) lockSQL() string {
	return "LOCK TABLE " + sp.table.table() + " IN ROW EXCLUSIVE MODE"
}

// admit adds a transaction to the undo, and returns the record that tells a later run of it.
func (sp *splitLoad) admit(transaction string) []ledger.Record {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	cfg, t := sp.table.owner.cfg, sp.table.task
	sp.transactions = append(sp.transactions, transaction)
	cfg.Journal.DropUndo(t.Outcome.Key)
	cfg.Journal.AddUndo(t.Outcome.Key, recovery.SplitUndo(cfg.Generator, t.Step.Item, sp.transactions))
	return []ledger.Record{{Key: ledger.SplitTransaction(t.Step.Item.DumpID, transaction)}}
}

// undo removes the committed rows of a split that failed, and leaves a new transaction open.
func (sp *splitLoad) undo(s *session.Session) error {
	cfg, t := sp.table.owner.cfg, sp.table.task
	if err := s.Rollback(); err != nil {
		return err
	}
	s.Begin()
	if err := task.Undo(s, recovery.SplitUndo(cfg.Generator, t.Step.Item, sp.transactions)); err != nil {
		return err
	}
	if err := s.Commit(); err != nil {
		return err
	}
	cfg.Journal.DropUndo(t.Outcome.Key)
	s.Begin()
	return nil
}

func (sp *splitLoad) enter(s *session.Session) (transaction string, ok bool, err error) {
	results, err := s.Exchange(wire.Request{SQL: sp.lockSQL() + " NOWAIT; " + ownTransactionSQL, KeepRows: true})
	if err != nil || results[0].Err != nil {
		return "", false, err
	}
	return results[0].Rows[0][0], true, nil
}

func (sp *splitLoad) stream(l *Loader) error { return sp.table.rows.copyAll(l) }

func (sp *splitLoad) succeeded() bool { return sp.table.rows.succeeded() }
