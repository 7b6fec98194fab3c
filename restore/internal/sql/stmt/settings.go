package stmt

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// The names of the settings that need care of their own.
const (
	ClientEncoding  = "client_encoding"
	StandardStrings = "standard_conforming_strings"
	SearchPath      = "search_path"
	SessionUser     = "session_authorization"
	Role            = "role"
)

// Setting is a statement that does nothing but change one parameter for the session.
type Setting struct {
	Name string
	// Values holds them as far as they are plain. It is empty for the default, and for an empty list that is set ByCall.
	Values []string
	// Local makes the same change until the transaction ends.
	Local string
	// ByCall says that the statement calls set_config, and Computed that its value is no constant.
	ByCall, Computed bool
}

// ParseSetting recognises SET, RESET and the call of set_config that pg_dump writes.
func ParseSetting(d sqltext.Dialect, sql string) (setting Setting, ok bool) {
	s := d.Scan(sql)
	switch {
	case s.Accept("SET"):
		if lookahead := *s; !lookahead.Accept("SESSION", "AUTHORIZATION") {
			s.Accept("SESSION")
		}
		start := s.Span().Start
		setting.Name, ok = settingName(s)
		if !s.Accept("=") {
			s.Accept("TO")
		}
		if !s.At("DEFAULT") {
			setting.Values = readValues(s)
		}
		s.SkipTo(";")
		setting.Local = "SET LOCAL " + sql[start:max(start, s.Consumed())]
	case s.Accept("RESET"):
		setting.Name, ok = settingName(s)
		setting.Local = "SET LOCAL " + setting.Name + " TO DEFAULT"
	case s.Accept("SELECT", "set_config", "("), s.Accept("SELECT", "pg_catalog", ".", "set_config", "("):
		setting.Name, ok = s.Literal()
		ok = ok && s.Accept(",")
		list, isConstant := s.Literal()
		setting.Values, setting.ByCall, setting.Computed = readValues(d.Scan(list)), true, !isConstant || !s.At(",")
		ok = ok && s.Seek(",")
		setting.Local = sql[:s.Consumed()] + " true)"
		ok = ok && s.Accept("false", ")")
	}
	s.Accept(";")
	return setting, ok && s.Done()
}

func readValues(s *sqltext.Scanner) (values []string) {
	for more := true; more && !s.Done() && !s.At(";"); more = s.Accept(",") {
		values = append(values, s.Value())
	}
	return values
}

// ParameterOf returns the parameter that a statement changes for any length of time, or "".
// That may be a SET, a RESET, or the ALTER of a database or a role.
func ParameterOf(d sqltext.Dialect, sql string) (name string) {
	if s := d.Scan(sql); s.Accept("RESET") || s.Seek("SET") {
		s.Accept("LOCAL")
		name, _ = settingName(s)
	}
	return name
}

// settingName consumes what follows SET or RESET, up to the value, and returns
// the parameter's name. It is false for forms that change no session parameter.
func settingName(s *sqltext.Scanner) (name string, ok bool) {
	if s.Accept("SESSION", "AUTHORIZATION") {
		return SessionUser, true
	}
	s.Accept("SESSION")
	switch {
	case s.AtAny("LOCAL", "TRANSACTION", "CONSTRAINTS", "CHARACTERISTICS", "ALL"):
	case s.Accept("NAMES"):
		name = ClientEncoding
	case s.Accept("SCHEMA"):
		name = SearchPath
	case s.Accept("TIME", "ZONE"):
		name = "timezone"
	case s.Accept("XML", "OPTION"):
		name = "xmloption"
	default:
		dotted, _ := s.Name("")
		name = strings.ToLower(strings.TrimPrefix(dotted.Schema+"."+dotted.Name, "."))
	}
	// Such a name can stand in SQL without quotes.
	return name, name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_.") == ""
}

// inertSettings make no difference to a statement that runs outside a transaction, or only by an error.
var inertSettings = []string{
	"application_name", "check_function_bodies", "client_min_messages", "default_table_access_method", "default_transaction_read_only", "default_with_oids",
	"escape_string_warning", "idle_in_transaction_session_timeout", "idle_session_timeout", "row_security", "synchronous_commit", "xmloption",
}

// Affects reports whether a statement that runs outside a transaction could act otherwise without the setting.
func (s Setting) Affects(d sqltext.Dialect, sql string) bool {
	if len(s.Values) == 0 && !s.ByCall {
		return false
	}
	switch s.Name {
	case ClientEncoding:
		return strings.ContainsFunc(sql, func(r rune) bool { return r > unicode.MaxASCII })
	case StandardStrings:
		return anywhere(d, sql, 0, func(in *sqltext.Scanner) bool {
			return in.Token().Kind == sqltext.String && strings.ContainsRune(in.Text(), '\\')
		})
	case SearchPath:
		return usesSearchPath(d.Scan(sql))
	case "default_tablespace":
		return d.Scan(sql).At("CREATE") && isConcurrent(d, sql)
	case "statement_timeout", "lock_timeout", "transaction_timeout":
		// Every dump turns these off. If the server's own strikes, the error is plain, but an index is left half made.
		return !slices.Equal(s.Values, []string{"0"}) || isConcurrent(d, sql)
	}
	return !slices.Contains(inertSettings, s.Name)
}

// maintenanceWords stand among the names in VACUUM, CLUSTER, REINDEX and DROP INDEX, and are reserved.
var maintenanceWords = []string{"FULL", "FREEZE", "VERBOSE", "ANALYZE", "ANALYSE", "ONLY", "CONCURRENTLY", ",", ";"}

func usesSearchPath(s *sqltext.Scanner) bool {
	switch {
	case s.Accept("VACUUM"), s.Accept("CLUSTER"):
	case s.Accept("DROP", "INDEX"):
		s.Accept("CONCURRENTLY", "IF", "EXISTS")
	case s.Accept("REINDEX"):
		s.Group()
		if !s.Accept("INDEX") && !s.Accept("TABLE") {
			return false
		}
	default:
		s.Advance()
		return !s.AtAny("DATABASE", "TABLESPACE", "SUBSCRIPTION", "SYSTEM")
	}
	for !s.Done() {
		if s.AtAny(maintenanceWords...) {
			s.Advance()
		} else if _, isGroup := s.Group(); !isGroup {
			if name, _ := s.Name(""); name.Schema == "" {
				return true
			}
		}
	}
	return false
}
