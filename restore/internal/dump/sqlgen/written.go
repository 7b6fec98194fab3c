package sqlgen

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
	"github.com/pgrush/pgrush/restore/option"
)

// The entries of plain SQL bring their own statements. For those, a Generator
// only repeats the script's settings on each connection, and leaves out what the
// options say.

// ForScript returns a Generator for the entries of one of a script's connections.
func ForScript(session *psql.Session, sel *selection.Selection, opts option.Statements) *Generator {
	// Drops and CREATE DATABASE are entries like any other.
	opts.Clean, opts.Create = false, false
	if opts.Superuser != "" && !slices.Contains(session.Varying, stmt.SessionUser) {
		session.Varying = append(session.Varying, stmt.SessionUser)
	}
	return &Generator{opts: opts, sel: sel, version: archive.Version1_16, dialect: session.Dialect, script: session}
}

// IsScript reports whether the entries are plain SQL, to which --clean can add no drops.
func (g *Generator) IsScript() bool { return g.script != nil }

// scriptSession is Session for plain SQL.
func (g *Generator) scriptSession() []Setting {
	var all []Setting
	hasPath := false
	for _, setting := range g.script.Preamble.All() {
		if !g.overrides(setting.Name) {
			all = append(all, Setting{setting.Name, setting.SQL + "\n"})
		}
		hasPath = hasPath || setting.Name == stmt.SearchPath
	}
	if !hasPath { // pgrush's connections start with an empty one, and psql's do not
		all = append(all, Setting{stmt.SearchPath, "RESET search_path;\n"})
	}
	if g.opts.Role != "" {
		all = append(all, Setting{stmt.Role, g.reset(stmt.Role) + "\n"})
	}
	if g.opts.EnableRowSecurity {
		all = append(all, Setting{"row_security", "SET row_security = on;\n"})
	}
	return all
}

// Started returns the State of a connection that has sent Session and nothing else.
func (g *Generator) Started() State {
	if g.script == nil {
		return State{}
	}
	return State{settings: g.script.Preamble}
}

// overrides reports whether an option takes the place of a script's setting.
func (g *Generator) overrides(name string) bool {
	return name == "default_tablespace" && g.opts.NoTablespaces ||
		name == "default_table_access_method" && g.opts.NoTableAccessMethod ||
		name == "row_security" && g.opts.EnableRowSecurity
}

// reset returns the statement that gives a setting the value that the connection started with.
func (g *Generator) reset(name string) string {
	switch {
	case name == stmt.SessionUser:
		return "RESET SESSION AUTHORIZATION;"
	case name == stmt.Role && g.opts.Role != "":
		return "SET ROLE " + g.Ident(g.opts.Role) + ";"
	}
	return "RESET " + name + ";"
}

// appendSettings brings a connection to the settings of a place in the script.
func (g *Generator) appendSettings(out []Statement, s *State, it *selection.Item, want *psql.Settings) []Statement {
	// --no-owner leaves a grant its grantor, as it does in an archive.
	if g.opts.NoOwner && !it.IsACL() {
		want = g.ownerless(want)
	}
	have := s.settings
	if have == want {
		return out
	}
	s.settings = want
	var changes []Statement
	names := g.script.Varying
	if g.opts.Role != "" && slices.Contains(names, stmt.SessionUser) { // a change of user ends a role
		names = append(slices.Clone(names), stmt.Role)
	}
	for _, name := range names {
		setting := want.Find(name)
		known := have != nil && (name != stmt.Role || have.Find(stmt.SessionUser) == want.Find(stmt.SessionUser))
		role := SetState
		if name == stmt.SessionUser || name == stmt.Role {
			role = Authorization
		}
		switch {
		case g.overrides(name), known && have.Find(name) == setting:
		case setting == nil:
			changes = append(changes, Statement{SQL: g.reset(name), Kind: role})
		default:
			changes = append(changes, Statement{SQL: setting.SQL, Kind: role, Line: setting.Line, Setting: setting})
		}
	}
	slices.SortStableFunc(changes, func(a, b Statement) int { return cmp.Compare(a.Line, b.Line) })
	return append(out, changes...)
}

func (g *Generator) ownerless(settings *psql.Settings) *psql.Settings {
	if user := settings.Find(stmt.SessionUser); user == nil || user.Line == 0 { // that of --superuser has no line
		return settings
	}
	return settings.Only(func(name string) bool { return name != stmt.SessionUser })
}

var kindOfPurpose = [...]Kind{psql.Defines: Definition, psql.SetsOwner: Owner, psql.SetsAccessMethod: Definition, psql.SwitchesTriggers: Trigger}

func (g *Generator) appendWritten(out []Statement, s *State, it *selection.Item, written []psql.Statement) []Statement {
	for _, w := range written {
		if w.Purpose == psql.SetsOwner && g.opts.NoOwner || w.Purpose == psql.SetsAccessMethod && g.opts.NoTableAccessMethod {
			continue
		}
		out = g.appendSettings(out, s, it, w.Settings)
		out = append(out, Statement{SQL: w.SQL, Kind: kindOfPurpose[w.Purpose], Line: w.Line})
	}
	return out
}

func (g *Generator) prepareWritten(s *State, it *selection.Item) []Statement {
	if len(it.Text.Statements) > 0 {
		return g.appendSettings(nil, s, it, it.Text.Statements[0].Settings)
	}
	return g.appendSettings(nil, s, it, it.Text.Data.Settings)
}

func (g *Generator) createWritten(s *State, it *selection.Item) []Statement {
	if it.HadDumper {
		return nil
	}
	return g.appendWritten(nil, s, it, it.Text.Statements)
}

func (g *Generator) beforeWrittenData(s *State, it *selection.Item) []Statement {
	out := g.appendWritten(nil, s, it, g.aroundData(it, it.Text.Statements, "DISABLE"))
	return g.appendSettings(out, s, it, it.Text.Data.Settings)
}

func (g *Generator) afterWrittenData(s *State, it *selection.Item) []Statement {
	return g.appendWritten(nil, s, it, g.aroundData(it, it.Text.After, "ENABLE"))
}

// aroundData returns the dump's own statements, or else the one that --disable-triggers adds.
func (g *Generator) aroundData(it *selection.Item, own []psql.Statement, verb string) []psql.Statement {
	if len(own) > 0 || !g.DisablesTriggers(it) {
		return own
	}
	settings := it.Text.Data.Settings
	if g.opts.Superuser != "" {
		settings = settings.With(&psql.Setting{Setting: stmt.Setting{Name: stmt.SessionUser}, SQL: "SET SESSION AUTHORIZATION " + g.dialect.Literal(g.opts.Superuser) + ";"})
	}
	return []psql.Statement{{SQL: g.triggerSQL(it, verb), Line: it.Text.Line, Purpose: psql.SwitchesTriggers, Settings: settings}}
}

// WithIfExists makes a drop statement of a script tolerate a missing object of the given kind, if it can see how.
func WithIfExists(d sqltext.Dialect, subject kind.Kind, drop string) string {
	if subject == kind.Blob {
		if oid, err := strconv.ParseUint(stmt.Summarize(d, drop, "").Call.Argument, 10, 32); err == nil {
			return strings.TrimSpace(dropLargeObject(uint32(oid)).SQL)
		}
	}
	sql, found := withIfExists(d, subject, subject.String(), drop)
	if !found {
		return drop
	}
	return sql
}
