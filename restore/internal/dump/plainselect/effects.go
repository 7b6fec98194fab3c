package plainselect

import (
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Effects is what the wanted entries of a script will do to its databases, as far as they have been read.
type Effects struct {
	// Statements holds those that may drop, define or fill something, whether or not a header accounts for them.
	Statements []psql.Sent
	// Generators holds that of the first connection to each database. First is that of the first of all.
	Generators map[string]*sqlgen.Generator
	First      *sqlgen.Generator
	// FirstVerbatim is the line from which the script needs its session to itself, or 0.
	FirstVerbatim int64
}

// Effects sums up the entries that have been read.
func (o Outlook) Effects() Effects {
	effects := Effects{Generators: map[string]*sqlgen.Generator{}}
	for _, st := range o.seen {
		e, it := st.entry, st.item
		if !it.Wanted() {
			continue
		}
		var database string
		if o.opts.FollowsScript() {
			database = e.Connection.Database
		}
		if effects.Generators[database] == nil {
			effects.Generators[database] = sqlgen.ForScript(&e.Connection.Session, o.Selection, o.opts.Statements)
		}
		if effects.First == nil {
			effects.First = effects.Generators[database]
		}
		if effects.FirstVerbatim == 0 && it.Text.Verbatim() {
			effects.FirstVerbatim = it.Text.Line
		}
		for _, written := range statementsOf(st) {
			effects.Statements = append(effects.Statements, statementOf(written, e.Connection, database))
		}
	}
	return effects
}

// statementsOf leaves out what pg_dump writes after the data, which no table needs.
func statementsOf(st step) []psql.Statement {
	it := st.item
	switch {
	case it.CopyStmt != "":
		return []psql.Statement{{SQL: it.CopyStmt, Line: it.Text.Line, Settings: it.Text.Data.Settings}}
	case it.HadDumper:
		return st.entry.Within
	case st.entry.Origin == plain.Headed && it.Section > archive.PreData:
		return nil
	}
	return it.Text.Statements
}

func statementOf(written psql.Statement, c *plain.Connection, database string) psql.Sent {
	st := psql.Sent{Database: database, SQL: written.SQL, Line: written.Line, Dialect: c.Session.Dialect}
	if path := written.Settings.Find(stmt.SearchPath); path != nil {
		st.SearchPath = path.Values
	}
	if setting := written.Settings.Find(stmt.StandardStrings); setting != nil {
		st.Dialect = setting.ApplyTo(st.Dialect)
	}
	for _, name := range []string{stmt.Role, stmt.SessionUser} {
		setting := written.Settings.Find(name)
		st.OtherRole = st.OtherRole || setting != nil && len(setting.Values) > 0
	}
	return st
}
