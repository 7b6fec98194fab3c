package swap

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

const (
	// patience is how long a session may be in the way before it counts as staying. A rename waits as long.
	patience     = 5 * time.Second
	pollInterval = 50 * time.Millisecond

	// lockClass is "pgrs". An advisory lock binds only one database, but pg_locks shows those of all.
	lockClass = 0x70677273

	// mayEndSQL is the server's rule for pg_terminate_backend, about a row of pg_stat_activity.
	mayEndSQL = `((SELECT rolsuper FROM pg_roles WHERE rolname = current_user) OR NOT (SELECT rolsuper FROM pg_roles WHERE oid = usesysid)
	AND (pg_has_role(usesysid, 'USAGE') OR pg_has_role('pg_signal_backend', 'USAGE')))`
)

// endSessionsSQL leaves autovacuum, which has no user, to the server.
func endSessionsSQL(oids string) string {
	return "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datid IN (" + oids + ") AND usesysid IS NOT NULL AND " + mayEndSQL
}

func (sw *Swap) check(ctx context.Context) error {
	if sw.guard.Pooled() {
		return diag.Refusef("--swap cannot work through a transaction pooler, because it needs a lock that outlasts a transaction: connect to the server directly")
	}
	rows, err := sw.guard.Query(`SELECT current_database(), current_user, rolsuper OR rolcreatedb, pg_is_in_recovery(),
	pg_has_role(datdba, 'USAGE') AND pg_has_role(datdba, ` + mayBecome(sw.guard) + `), pg_get_userbyid(datdba)
FROM pg_roles, pg_database WHERE rolname = current_user AND datname = current_database()`)
	if err != nil {
		return err
	}
	row := rows[0]
	sw.Names = namesFor(row[0])
	user, owner := row[1], row[5]
	excess := len(sw.Names.New) - sw.guard.Server().Number("max_identifier_length")
	switch {
	case row[3] == "t":
		return diag.Refusef("--swap cannot work on a standby: connect to the primary")
	case excess > 0:
		return diag.Refusef(`--swap needs a database named "%s", which is too long: shorten the target's name by %d bytes`, sw.Names.New, excess)
	case row[2] != "t":
		return diag.Refusef(`--swap needs to create and rename databases, and role "%s" may not: run ALTER ROLE %s CREATEDB`, user, ident(user))
	case row[4] != "t":
		return diag.Refusef(`--swap needs to act as "%s", who owns database "%s": connect as that role, or run GRANT %s TO %s`, owner, row[0], ident(owner), ident(user))
	}
	if err := sw.lock(ctx); err != nil {
		return err
	}
	if err := sw.findLobby(ctx); err != nil {
		return err
	}
	if err := sw.checkObstacles(ctx, sw.guard); err != nil {
		return err
	}
	return sw.nameStandbys(sw.guard)
}

func (sw *Swap) lockKey() uint32 { return crc32.ChecksumIEEE([]byte(sw.Names.Target)) >> 1 }

func (sw *Swap) lockSQL() string {
	return fmt.Sprintf("SELECT pg_advisory_lock_shared(%d, %d)", lockClass, sw.lockKey())
}

// lock looks for other holders before and after, so that of two swaps that start together at most one goes on.
func (sw *Swap) lock(ctx context.Context) error {
	holdersSQL := fmt.Sprintf("SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND (classid, objid) = (%d, %d) AND pid <> pg_backend_pid()", lockClass, sw.lockKey())
	// The backend of a killed swap may be waiting out a rename.
	holders, err := lasting(ctx, sw.guard, holdersSQL, patience+2*time.Second)
	if len(holders) == 0 && err == nil {
		err = sw.guard.Exec(sw.lockSQL())
	}
	if len(holders) == 0 && err == nil {
		holders, err = sw.guard.Query(holdersSQL)
	}
	if len(holders) > 0 {
		return diag.Refusef(`another pgrush --swap is at work on database "%s"; wait for it, or if its machine is gone, end server process %s with pg_terminate_backend`, sw.Names.Target, holders[0][0])
	}
	return err
}

// lasting returns the rows that a query goes on returning for a while.
func lasting(ctx context.Context, s *session.Session, sql string, while time.Duration) (catalog.Rows, error) {
	rows, err := s.Query(sql)
	for deadline := time.Now().Add(while); len(rows) > 0 && time.Now().Before(deadline); {
		pause(ctx)
		var now catalog.Rows
		now, err = s.Query(sql)
		rows = slices.DeleteFunc(rows, func(row []string) bool {
			return !slices.ContainsFunc(now, func(other []string) bool { return slices.Equal(row, other) })
		})
	}
	return rows, err
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(pollInterval):
	}
}

func (n Names) literals() string {
	return strings.Join([]string{dialect.Literal(n.Target), dialect.Literal(n.New), dialect.Literal(n.Previous), dialect.Literal(n.Expired)}, ", ")
}

// findLobby looks beyond the usual two databases, which some hosted services close.
func (sw *Swap) findLobby(ctx context.Context) error {
	candidates, err := sw.guard.Query(`SELECT datname FROM pg_database WHERE datallowconn AND has_database_privilege(session_user, oid, 'CONNECT')
AND datname NOT IN (` + sw.Names.literals() + `) ORDER BY datname <> 'postgres', datname <> 'template1', NOT pg_has_role(datdba, 'USAGE'), oid LIMIT 4`)
	if err != nil {
		return err
	}
	cause := errors.New("the role may connect to none")
	for _, candidate := range candidates {
		s, err := sw.connect(ctx, candidate[0])
		if err == nil {
			s.Close()
			sw.lobby = candidate[0]
			return nil
		}
		cause = err
	}
	return diag.Refusef(`--swap needs another database to rename "%s" from: %w; allow connections to database "postgres"`, sw.Names.Target, cause)
}

// checkObstacles refuses what would stop the renames. It is asked at the start, and again before any session is ended.
func (sw *Swap) checkObstacles(ctx context.Context, s *session.Session) error {
	for _, name := range []string{sw.Names.Previous, sw.Names.New, sw.Names.Expired} {
		db, err := describe(s, name)
		switch {
		case err != nil:
			return err
		case db == nil:
		case name != sw.Names.New && !db.isPrevious():
			return refuseStranger(db)
		case name == sw.Names.Previous && !sw.cfg.DropPrevious:
			return sw.refusePrevious()
		case !db.owned:
			return diag.Refusef(`--swap needs to drop database "%s", which belongs to "%s": have that role drop it`, name, db.owner)
		}
	}
	if err := sw.checkReplication(s); err != nil {
		return err
	}
	names := sw.Names.literals()
	prepared, err := lasting(ctx, s, "SELECT database, gid FROM pg_prepared_xacts WHERE database IN ("+names+")", patience)
	if len(prepared) > 0 {
		return diag.Refusef(`--swap cannot rename database "%s" while it has the prepared transaction "%s": commit it or roll it back`, prepared[0][0], prepared[0][1])
	}
	if err != nil {
		return err
	}
	staying, err := lasting(ctx, s, "SELECT datname, usename, pid FROM pg_stat_activity WHERE datname IN ("+names+
		") AND usesysid IS NOT NULL AND pid <> pg_backend_pid() AND NOT "+mayEndSQL, patience)
	if len(staying) > 0 {
		return diag.Refusef(`--swap may not end the session of "%s" in database "%s" (server process %s): `+
			"close it, or grant the restoring role pg_signal_backend; only a superuser can end a superuser's", staying[0][1], staying[0][0], staying[0][2])
	}
	return err
}

func refuseStranger(db *database) error {
	return diag.Refusef(`database "%s" exists, and nothing shows that pgrush left it: rename or drop it, since --swap needs that name`, db.name)
}

func (sw *Swap) refusePrevious() error {
	return diag.Refusef(`database "%s" holds what an earlier --swap replaced, and this one needs its name: `+
		"pass --drop-previous to drop it once this swap has succeeded, or rename it to keep it", sw.Names.Previous)
}
