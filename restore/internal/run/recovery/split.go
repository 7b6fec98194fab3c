package recovery

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
)

// splitUndoSQL first ends any stream of ours that the server still thinks is
// connected. It then truncates the table if that is quick and removes only our
// rows, and otherwise deletes them. It is one statement, so that the server can
// finish it after an interrupted run has exited.
const splitUndoSQL = `DECLARE ours xid[] := %[2]s; first_role text := current_setting('role');
BEGIN
	BEGIN
		SET LOCAL ROLE NONE;
		PERFORM pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
			WHERE transactionid = ANY (ours) AND mode = 'ExclusiveLock' AND granted AND usename = session_user AND datname = current_database();
		PERFORM set_config('role', first_role, true);
	EXCEPTION WHEN insufficient_privilege THEN NULL;
	END;
	WHILE EXISTS (SELECT FROM pg_locks WHERE transactionid = ANY (ours) AND mode = 'ExclusiveLock' AND granted) LOOP
		PERFORM pg_sleep(0.01);
	END LOOP;
	BEGIN
		SET LOCAL lock_timeout = '100ms';
		LOCK TABLE %[1]s IN EXCLUSIVE MODE;
		IF EXISTS (SELECT FROM %[1]s WHERE NOT xmin = ANY (ours)) THEN
			RAISE 'other sessions have written rows';
		END IF;
		TRUNCATE TABLE %[1]s;
		SET LOCAL lock_timeout = 0;
	EXCEPTION WHEN OTHERS THEN
		DELETE FROM %[1]s WHERE xmin = ANY (ours);
	END;
END`

// SplitUndo removes the rows that the given transactions stored in an entry's table, and no others.
// It must run at READ COMMITTED, to see what other sessions committed while it waited.
func SplitUndo(gen *sqlgen.Generator, it *selection.Item, transactions []string) journal.Undo {
	name, _ := graph.Target(gen.Dialect(), it)
	table, ours := "ONLY "+gen.Relation(name), "'{"+strings.Join(transactions, ",")+"}'"
	// This needs no procedural language.
	plain := "DELETE FROM " + table + " WHERE xmin = ANY (" + ours + ")"
	return journal.Undo{
		SQL:      "DO " + gen.Dialect().Literal(fmt.Sprintf(splitUndoSQL, table, ours)),
		Fallback: plain,
		Leftover: "table " + gen.Describe(it) + " may hold part of its rows; before loading it again, remove them with " + gen.Encoding().ToUTF8(plain),
	}
}

func (rp *repair) forgetUnfinishedSplits() error {
	for _, it := range rp.cfg.Items {
		split, found := rp.cfg.Journal.Find(ledger.Key{Kind: ledger.Split, DumpID: it.DumpID})
		if !found || rp.cfg.Journal.Done(graph.IDOf(graph.Load, it)) {
			continue
		}
		transactions, err := rp.transactionsOf(it, split.Rows)
		if err != nil {
			return err
		}
		rp.undos = append(rp.undos, SplitUndo(rp.cfg.Generator, it, transactions))
		rp.reload(it, nil)
	}
	return nil
}

func (rp *repair) recordedTransactions(it *selection.Item) (ids []string) {
	for _, key := range rp.partial[it.DumpID] {
		if id, ok := key.Transaction(); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// idReuse is a safe part of the distance at which a row's short transaction id comes round again.
const idReuse = 1 << 31

// transactionsOf returns the ids that a split's rows carry, and no other rows. first is the whole id of its first, or 0.
func (rp *repair) transactionsOf(it *selection.Item, first int64) (ids []string, err error) {
	ids = rp.recordedTransactions(it)
	if ids != nil && first == 0 {
		return ids, nil
	}
	if ids != nil {
		rows, err := rp.session.Query("SELECT pg_catalog.txid_snapshot_xmax(pg_catalog.txid_current_snapshot())")
		if err != nil {
			return nil, err
		}
		if next, _ := strconv.ParseInt(rows[0][0], 10, 64); first < next && next-first < idReuse {
			return ids, nil
		}
	}
	return rp.frozenTransaction(it)
}

// frozenTransaction is for a ledger that names no transactions, as in format 1, or none that can be trusted.
// The split began with TRUNCATE, whose transaction the table's own row in the catalog still shows.
func (rp *repair) frozenTransaction(it *selection.Item) (ids []string, err error) {
	gen := rp.cfg.Generator
	name, _ := graph.Target(gen.Dialect(), it)
	table := gen.Relation(name)
	writers, err := rp.session.Query(`SELECT writer, (SELECT xmin::pg_catalog.text = writer OR relfilenode = oid FROM pg_catalog.pg_class WHERE oid = ` +
		gen.Dialect().Literal(table) + `::pg_catalog.regclass) FROM (SELECT DISTINCT xmin::pg_catalog.text FROM ONLY ` + table + `) writers (writer)`)
	switch {
	case err != nil:
		return nil, fmt.Errorf("could not remove the rows of an unfinished load: %w", err)
	case len(writers) == 0:
		return nil, nil
	case len(writers) == 1 && writers[0][1] == "t":
		return writers[0][:1], nil
	}
	return nil, diag.Refusef("table %s was half loaded, and the ledger does not say which of its rows are the archive's; nothing was removed: "+
		"save any that others wrote, empty it and run the same command again", gen.Describe(it))
}
