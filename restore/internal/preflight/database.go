package preflight

import (
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

const (
	databaseSQL = `SELECT pg_has_role(datdba, 'USAGE'), pg_get_userbyid(datdba), datistemplate FROM pg_database WHERE datname = %s`

	// DROP DATABASE ends autovacuum's workers, and an extension may end its own.
	sessionsSQL = `SELECT pid, usename, application_name FROM pg_stat_activity a WHERE datname = %s AND usesysid IS NOT NULL
	AND coalesce(to_jsonb(a) ->> 'backend_type', 'client backend') IN ('client backend', 'walsender') ORDER BY pid`

	// DROP DATABASE gives other sessions five seconds to leave, and so does the check.
	sessionPolls = 50
	pauseSQL     = "SELECT pg_sleep(0.1)"
)

// databaseOptions returns the options of CREATE DATABASE; none without --create.
func (c *checker) databaseOptions() map[string]string {
	if c.database == nil {
		return nil
	}
	return stmt.Options(c.in.Generator.Dialect(), c.database.Defn)
}

// createYourself is the way around all that keeps CREATE DATABASE from working.
func (c *checker) createYourself() string {
	return "create the database yourself and " + c.withoutCreate()
}

// checkDatabase looks at a database that --create would make, and that is there already.
func (c *checker) checkDatabase() {
	if c.database == nil || !c.target.databases[c.database.Tag] {
		return
	}
	name := c.database.Tag
	if c.drops[c.database.DumpID] {
		if reason, cure := c.whyUndroppable(name); reason != "" {
			c.blocked[c.database.DumpID] = true
			c.report(Problem{Topic: BlockedDrop, Name: name, Stops: true, Message: `database "` + name + `" cannot be dropped, because ` + reason, Cure: cure})
		}
	} else if !c.in.Load.Resume { // which adopts or refuses it
		c.report(Problem{
			Topic: ExistingObject, Name: name, Fails: []Class{Schema},
			Message: `database "` + name + `" exists already`,
			Cure:    "to restore into it, name it with -d and leave out -C; to replace it, pass --clean, which destroys all that it holds",
		})
	}
}

func (c *checker) whyUndroppable(name string) (reason, cure string) {
	if name == c.target.database {
		other := "postgres"
		if name == other {
			other = "template1"
		}
		return "the restore is connected to it", "connect to another database, as with -d " + other
	}
	literal := c.in.Generator.Dialect().Literal(name)
	for _, row := range c.prober.Rows(fmt.Sprintf(databaseSQL, literal)) {
		switch {
		case row[0] == "f":
			return `it belongs to role "` + row[1] + `"`, "connect as that role, or as a superuser"
		case row[2] == "t" && !slices.ContainsFunc(c.in.Items, unsetsTemplate):
			return "it is a template", "run ALTER DATABASE " + c.ident(name) + " IS_TEMPLATE false"
		}
	}
	if sessions := c.lastingSessions(literal); len(sessions) > 0 {
		return "other sessions use it: " + listed(sessions),
			"close them, or end them with SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = " + literal
	}
	return "", ""
}

// unsetsTemplate reports whether an entry's drop makes a template an ordinary database.
func unsetsTemplate(it *selection.Item) bool {
	return it.Kind == kind.DatabaseProperties && it.DropStmt != ""
}

// lastingSessions names the sessions in a database that are not just on their way out.
func (c *checker) lastingSessions(literal string) (sessions []string) {
	sql := fmt.Sprintf(sessionsSQL, literal)
	rows := c.prober.Rows(sql)
	for poll := 0; len(rows) > 0 && poll < sessionPolls; poll++ {
		rows = c.prober.Ask(pauseSQL, sql)[1].Rows
	}
	for _, row := range rows {
		session := "process " + row[0] + " of " + row[1]
		if row[2] != "" {
			session += " (" + row[2] + ")"
		}
		sessions = append(sessions, session)
	}
	return sessions
}
