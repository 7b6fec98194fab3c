package swap

import (
	"context"
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// firstWithSubscriptions is a major version of PostgreSQL.
const firstWithSubscriptions = 10

// checkReplication refuses what is tied to a database and not to its name. In the
// target it would go on serving the old database, and in an earlier one be dropped with it.
func (sw *Swap) checkReplication(s *session.Session) error {
	names := dialect.Literal(sw.Names.Target) + ", " + dialect.Literal(sw.Names.Previous) + ", " + dialect.Literal(sw.Names.Expired)
	sql := "SELECT database, 'replication slot', slot_name FROM pg_replication_slots WHERE database IN (" + names + ")"
	if s.Server().Major() >= firstWithSubscriptions {
		sql += " UNION ALL SELECT datname, 'subscription', subname FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname IN (" + names + ")"
	}
	rows, err := s.Query(sql + " ORDER BY 1, 2, 3")
	switch {
	case err != nil:
		return refusal(err, "--swap could not look for subscriptions and replication slots: %w; let the role read pg_subscription and pg_replication_slots", err)
	case len(rows) == 0:
		return nil
	}
	database := rows[0][0]
	var ties []string
	for _, row := range rows {
		if row[0] == database {
			ties = append(ties, fmt.Sprintf(`%s "%s"`, row[1], row[2]))
		}
	}
	if database != sw.Names.Target {
		return diag.Refusef(`--swap needs to drop database "%s", which has %s: drop that first, or rename the database`, database, strings.Join(ties, " and "))
	}
	return diag.Refusef(`database "%s" has %s, which --swap would leave with the old database: `+
		"drop that first and create it anew after the swap, or restore with --clean", database, strings.Join(ties, " and "))
}

// standbysSQL finds those that stream, and the slots of those that are away. A role without
// the right to see their state and address still gets their names.
const standbysSQL = `SELECT format('"%s"', application_name) || coalesce(' at ' || host(client_addr), '') || format(' (server process %s)', pid)
FROM pg_stat_replication WHERE state IS DISTINCT FROM 'backup' AND pid NOT IN (SELECT active_pid FROM pg_replication_slots WHERE slot_type = 'logical' AND active)
UNION ALL SELECT format('that of slot "%s"', slot_name) FROM pg_replication_slots WHERE slot_type = 'physical' AND NOT active`

// nameStandbys warns of each standby once. A rename is no recovery conflict, so it ends no session there.
func (sw *Swap) nameStandbys(s *session.Session) error {
	const cure = "after the swap, end them on each standby: SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = "
	rows, err := s.Query(standbysSQL)
	if session.IsServerError(err) {
		rows, err = [][]string{{"any that exist (" + err.Error() + ")"}}, nil
	}
	var standbys []string
	for _, row := range rows {
		if !sw.namedStandbys[row[0]] {
			sw.namedStandbys[row[0]], standbys = true, append(standbys, row[0])
		}
	}
	if len(standbys) > 0 {
		sw.cfg.Notify.Warn("--swap cannot end sessions on these standbys, where they will go on reading the old database: "+strings.Join(standbys, ", "),
			cure+dialect.Literal(sw.Names.Previous))
	}
	return err
}

// dropRestoredSubscriptions clears the way for DROP DATABASE. Their slots are the dumped database's, so those stay.
func (sw *Swap) dropRestoredSubscriptions(ctx context.Context, s *session.Session, db *database) error {
	if s.Server().Major() < firstWithSubscriptions {
		return nil
	}
	rows, err := s.Query("SELECT subname FROM pg_subscription WHERE subdbid = " + db.oid)
	if len(rows) == 0 {
		return err
	}
	inside, err := sw.enterNew(ctx, db.oid)
	if err != nil {
		return err
	}
	defer inside.Close()
	for _, row := range rows {
		err := inside.Exec(fmt.Sprintf("ALTER SUBSCRIPTION %[1]s DISABLE; ALTER SUBSCRIPTION %[1]s SET (slot_name = NONE); DROP SUBSCRIPTION %[1]s", ident(row[0])))
		if err != nil {
			return refusal(err, `could not drop subscription "%s" of database "%s": %w`, row[0], db.name, err)
		}
	}
	return nil
}
