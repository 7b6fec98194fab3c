package plain

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// session is the state of the connection that the script has reached.
type session struct {
	connection *Connection
	settings   *psql.Settings
	dialect    sqltext.Dialect
	schema     string // see Stated
	begun      bool   // it has had an entry
	hadDump    bool   // and one whole dump
	stateful   bool   // and SQL that may have left state behind
	// unused names the settings since its latest statement, apart from pg_dump's own.
	unused []string
}

// connect starts a new session.
func (r *Reader) connect(c *Connection) {
	c.Session.Dialect = psql.DefaultDialect()
	r.session = session{connection: c, settings: &psql.Settings{}, dialect: psql.DefaultDialect(), schema: r.stated.Schema}
	if r.stated.Encoding != nil {
		r.set(&psql.Setting{Setting: stmt.Setting{Name: stmt.ClientEncoding}, Line: c.Line})
	}
	if r.stated.SearchPath != "" {
		r.set(&psql.Setting{Setting: stmt.Setting{Name: stmt.SearchPath}, Line: c.Line})
	}
}

// usualSettings are those that pg_dump and pg_dumpall start with.
var usualSettings = []string{
	"statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "transaction_timeout", stmt.ClientEncoding,
	stmt.StandardStrings, stmt.SearchPath, "check_function_bodies", "xmloption", "client_min_messages", "escape_string_warning", "row_security",
	"default_transaction_read_only",
}

func isUsual(name string) bool { return slices.Contains(usualSettings, name) }

func (r *Reader) set(setting *psql.Setting) {
	s := &r.session
	if slices.ContainsFunc(s.unused, setting.Replaces) {
		r.useSettings()
	}
	if !r.isRoutine(setting.Name) {
		s.unused = append(s.unused, setting.Name)
	}
	r.restate(setting)
	s.dialect = r.script.Dialect()
	if list := r.stated.SearchPath; list != "" && setting.Name == stmt.SearchPath {
		setting.Values, setting.SQL = stmt.ExtendSearchPath(s.dialect.Encoding, setting.Values, list)
	}
	if r.open != nil && len(r.open.entry.Text.Statements) > 0 {
		s.begin()
	}
	s.settings = s.settings.With(setting)
	shared := &s.connection.Session
	if (s.begun || !isUsual(setting.Name)) && !slices.Contains(shared.Varying, setting.Name) {
		shared.Varying = append(shared.Varying, setting.Name)
	}
	if !s.begun {
		shared.Dialect = s.dialect
	}
}

// maxVarying bounds the settings that each connection must be brought up to date with.
const maxVarying = 256

// isOneTooMany reports whether a setting is to be a statement like any other, which keeps the
// session to the script and takes no memory. Those that options and checks go by never are.
func (r *Reader) isOneTooMany(e *psql.Element) bool {
	if e.Setting == nil || e.Kind != psql.SQL {
		return false
	}
	name, varying := e.Setting.Name, r.session.connection.Session.Varying
	if isUsual(name) || slices.Contains(entrySettings, name) || name == stmt.Role {
		return false
	}
	return r.unheaded > maxUnheaded || len(varying) >= maxVarying && !slices.Contains(varying, name)
}

// entrySettings are those that pg_dump changes between entries.
var entrySettings = []string{stmt.SessionUser, "default_tablespace", "default_table_access_method", "default_with_oids"}

// isRoutine reports whether a setting is part of the preamble, or may be pg_dump's.
func (r *Reader) isRoutine(name string) bool {
	if r.inDump || r.inCluster {
		return isUsual(name) || slices.Contains(entrySettings, name)
	}
	return isUsual(name) && !r.session.begun
}

// useSettings makes an entry of an empty statement, if settings are about to be
// lost unused. They travel only ahead of a statement, and even one that is soon
// replaced matters: it may fail, or let the next succeed, as RESET ROLE does.
func (r *Reader) useSettings() {
	s := &r.session
	if len(s.unused) == 0 {
		return
	}
	r.interruptHeader()
	r.settleTriggers()
	all := s.settings.All()
	line := all[len(all)-1].Line
	r.emitUnheaded(&psql.Text{Line: line, Class: stmt.Solitary, Statements: []psql.Statement{{SQL: ";", Line: line, Settings: s.use()}}})
}

// use returns the settings for a statement.
func (s *session) use() *psql.Settings {
	s.unused = nil
	return s.settings
}

// begin ends the preamble.
func (s *session) begin() {
	if s.begun {
		return
	}
	s.begun = true
	s.connection.Session.Preamble = s.settings.Only(isUsual)
}

// usualDialect reports whether text is still written as at the first entry, which is how the engine reads it.
func (s *session) usualDialect() bool {
	first := s.connection.Session.Dialect
	return s.dialect.Encoding.Name() == first.Encoding.Name() && s.dialect.StandardStrings == first.StandardStrings
}

func (s *session) context() context {
	in := context{dialect: s.dialect}
	if path := s.settings.Find(stmt.SearchPath); path == nil {
		in.schema = s.schema
	} else {
		single := len(path.Values) == 1 || len(path.Values) > 1 && path.Values[1] == "pg_catalog"
		if single && path.Values[0] != "$user" {
			in.schema = path.Values[0]
		}
	}
	return in
}
