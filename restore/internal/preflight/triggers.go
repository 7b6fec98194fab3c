package preflight

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

const (
	// lockedTriggersSQL finds the tables on which DISABLE TRIGGER ALL is denied, and says
	// whether the replica role would do the same: it spares some triggers, and silences rules too.
	lockedTriggersSQL = `SELECT oid, NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled IN ('A', 'R'))
	AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '3')
FROM pg_class c WHERE oid = ANY ('{@}'::oid[])
	AND (NOT pg_has_role(relowner, 'USAGE') OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgisinternal))
ORDER BY relname`

	// Hosted services allow the setting in ways that has_parameter_privilege does not show.
	tryReplicaSQL = "SET LOCAL session_replication_role = replica; SELECT 1"
)

// checkTriggers finds the loads that need session_replication_role, because the role may not disable their table's triggers.
func (c *checker) checkTriggers() {
	tables := c.triggerTables()
	if len(tables) == 0 {
		return
	}
	oids := make([]string, 0, len(tables))
	for oid := range tables {
		oids = append(oids, oid)
	}
	locked := c.prober.Rows(strings.Replace(lockedTriggersSQL, "@", strings.Join(oids, ","), 1))
	if len(locked) == 0 {
		return
	}
	granted := len(c.prober.Rows(tryReplicaSQL)) > 0
	c.found.AsReplica = map[sqltext.Name]bool{}
	var ungranted, unsuited []string
	for _, row := range locked {
		switch name := tables[row[0]]; {
		case row[1] != "t":
			unsuited = append(unsuited, dotted(name))
		case !granted:
			ungranted = append(ungranted, dotted(name))
		default:
			c.found.AsReplica[name] = true
		}
	}
	cure := "connect as a superuser"
	c.reportTriggers(unsuited, ", and session_replication_role would not do the same there", cure)
	if c.in.Server.Major() >= 15 {
		cure = "have a superuser run GRANT SET ON PARAMETER session_replication_role TO " + c.ident(c.target.user)
	}
	c.reportTriggers(ungranted, "", cure)
}

// triggerTables returns, by OID, the target's tables whose triggers an ordinary role is to turn off.
func (c *checker) triggerTables() map[string]sqltext.Name {
	if c.target.user == "" || c.target.superuser || c.options.Superuser != "" {
		return nil
	}
	tables := map[string]sqltext.Name{}
	for _, it := range c.in.Items {
		name := it.Relation()
		r := c.target.relations[name]
		if !r.isTable() || !it.HasStream() || !c.in.Generator.DisablesTriggers(it) {
			continue
		}
		// A script that sets the parameter itself keeps its say.
		if it.Text == nil || it.Text.Data.Settings.Find("session_replication_role") == nil {
			tables[r.oid] = name
		}
	}
	return tables
}

func (c *checker) reportTriggers(tables []string, reason, cure string) {
	if len(tables) > 0 {
		c.report(Problem{
			Topic: LockedTriggers, Fails: []Class{Data}, Cure: cure,
			Message: `role "` + c.target.user + `" may not turn off the triggers of ` + listed(tables) + reason,
		})
	}
}
