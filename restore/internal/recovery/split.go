package recovery

import (
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/graph"
	"github.com/pgrush/pgrush/restore/internal/journal"
	"github.com/pgrush/pgrush/restore/internal/selection"
	"github.com/pgrush/pgrush/restore/internal/sqlgen"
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
