package ledger

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// Two advisory locks tell a live run from the remains of a dead one. The run
// lock sits on an idle connection, which ends the moment its process does.
// The work lock is shared by the backends that do the work, and those can
// outlive the process by the length of a query.
//
// A run without --resume must not need another connection. Its leader holds
// the run lock, shared, so that a new leader need not wait for the old one to exit.
const (
	lockClass = "1885827701" // "pgru"
	runLock   = lockClass + ", 1"
	workLock  = lockClass + ", 2"

	// JoinSQL makes a connection one that a later run must wait for.
	JoinSQL = "SELECT pg_catalog.pg_advisory_lock_shared(" + workLock + ")"

	// LeadSQL marks a connection as the leader of a run without --resume, and LeaveSQL takes that back.
	LeadSQL  = "SELECT pg_catalog.pg_try_advisory_lock_shared(" + runLock + ") AND pg_catalog.pg_try_advisory_lock_shared(" + workLock + ")"
	LeaveSQL = "SELECT pg_catalog.pg_advisory_unlock_all()"

	holderSQL = `SELECT max(pid) FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND granted AND (classid, objid) = (` + runLock + `)
AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database())`

	lockNotAvailable = "55P03"

	// ConnectionCheckMilliseconds is how often a busy server process looks whether its client is gone.
	ConnectionCheckMilliseconds = 250
	// IsAbandoned gives such a process a few of those.
	abandonedPolls = 4 * ConnectionCheckMilliseconds / 50
	abandonedPause = "SELECT pg_catalog.pg_sleep(0.05)"
)

// Lock keeps other runs out for as long as guard stays open. It then waits
// until leader is the only backend at work, and calls waiting if that takes time.
// Former lists the backends of this run's earlier attempts, which a network
// fault may have left holding the locks.
func Lock(guard, leader Conn, former []uint32, waiting func()) error {
	for _, pid := range former {
		err := guard.Exec(fmt.Sprintf(`SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_locks
WHERE locktype = 'advisory' AND classid = %s AND pid = %d`, lockClass, pid))
		if errors.Is(err, diag.ErrConnectionLost) {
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

// Lead is LeadSQL. It returns the session's user as SQL spells it, or "" if a run with --resume has the database.
func Lead(c Conn) (user string, err error) {
	rows, err := c.Query(LeadSQL + ", pg_catalog.quote_ident(current_user)")
	if err != nil || rows[0][0] != "t" {
		return "", err
	}
	return rows[0][1], nil
}

// IsAbandoned reports whether the database has a ledger whose run has ended. It takes no lock.
func IsAbandoned(c Conn) (bool, error) {
	for range abandonedPolls {
		holder, err := c.Query(holderSQL)
		if err != nil {
			return false, err
		}
		if exists, err := Exists(c); !exists || holder[0][0] == "" {
			return exists, err
		}
		if err := c.Exec(abandonedPause); err != nil {
			return false, err
		}
	}
	return false, nil
}

func busy(c Conn) error {
	holder, err := c.Query(holderSQL)
	if err != nil {
		return err
	}
	return diag.Refusef("another pgrush is at work on this database; wait for it, or if its machine is gone, end server process %s with pg_terminate_backend", holder[0][0])
}
