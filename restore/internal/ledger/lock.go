package ledger

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/errkind"
)

// Two advisory locks tell a live run from the remains of a dead one. The run
// lock sits on an idle connection, which ends the moment its process does.
// The work lock is shared by the backends that do the work, and those can
// outlive the process by the length of a query.
const (
	lockClass = "1885827701" // "pgru"
	runLock   = lockClass + ", 1"
	workLock  = lockClass + ", 2"

	// JoinSQL makes a connection one that a later run must wait for.
	JoinSQL = "SELECT pg_catalog.pg_advisory_lock_shared(" + workLock + ")"

	lockNotAvailable = "55P03"
)

// Lock keeps other runs out for as long as guard stays open. It then waits
// until leader is the only backend at work, and calls waiting if that takes time.
// Former lists the backends of this run's earlier attempts, which a network
// fault may have left holding the locks.
func Lock(guard, leader Conn, former []uint32, waiting func()) error {
	for _, pid := range former {
		err := guard.Exec(fmt.Sprintf(`SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_locks
WHERE locktype = 'advisory' AND classid = %s AND pid = %d`, lockClass, pid))
		if errors.Is(err, errkind.ErrConnectionLost) {
			return err
		}
	}
	err := guard.Exec("SET lock_timeout = '3s'; SELECT pg_catalog.pg_advisory_lock(" + runLock + ")")
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == lockNotAvailable {
		return busy(guard)
	}
	if err != nil {
		return err
	}
	free, err := leader.Query("SELECT pg_catalog.pg_try_advisory_lock(" + workLock + ")")
	if err == nil && free[0][0] != "t" {
		waiting()
		err = leader.Exec("SELECT pg_catalog.pg_advisory_lock(" + workLock + ")")
	}
	if err != nil {
		return err
	}
	return leader.Exec(JoinSQL + "; SELECT pg_catalog.pg_advisory_unlock(" + workLock + ")")
}

func busy(c Conn) error {
	holder, err := c.Query(`SELECT max(pid) FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND granted AND (classid, objid) = (` + runLock + `)
AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database())`)
	if err != nil {
		return err
	}
	return errkind.Refusef("another pgrush --resume is at work on this database; wait for it, or if its machine is gone, end server process %s with pg_terminate_backend", holder[0][0])
}
