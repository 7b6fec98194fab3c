package stmt

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// TransactionControl is what a statement does to the transaction block.
type TransactionControl uint8

// The effects. Savepoints have none.
const (
	NoControl TransactionControl = iota
	BeginsTransaction
	Commits
	RollsBack
)

// ControlOf classifies the first statement of sql.
func ControlOf(d sqltext.Dialect, sql string) TransactionControl {
	switch s := d.Scan(sql); {
	case s.At("BEGIN"), s.At("START"):
		return BeginsTransaction
	case s.At("COMMIT"), s.At("END"):
		return Commits
	case (s.At("ROLLBACK") || s.At("ABORT")) && !s.Seek("TO"):
		return RollsBack
	}
	return NoControl
}

// Setting is a statement that does nothing but change one parameter for the session.
type Setting struct {
	Name string
	// Local makes the same change until the transaction ends.
	Local string
}

// ParseSetting recognises SET, RESET and the call of set_config that pg_dump writes.
func ParseSetting(d sqltext.Dialect, sql string) (setting Setting, ok bool) {
	s := d.Scan(sql)
	switch {
	case s.Accept("SET"):
		if lookahead := *s; !lookahead.Accept("SESSION", "AUTHORIZATION") {
			s.Accept("SESSION")
		}
		start := s.Token().Start
		setting.Name, ok = SettingName(s)
		for !s.Done() && !s.At(";") {
			s.Advance()
		}
		setting.Local = "SET LOCAL " + sql[start:max(int(start), s.Consumed())]
	case s.Accept("RESET"):
		setting.Name, ok = SettingName(s)
		setting.Local = "SET LOCAL " + setting.Name + " TO DEFAULT"
	case s.Accept("SELECT"):
		s.Accept("pg_catalog", ".")
		if !s.Accept("set_config", "(") {
			return setting, false
		}
		setting.Name, ok = s.Literal()
		ok = ok && s.Accept(",") && s.Seek(",")
		setting.Local = sql[:s.Consumed()] + " true)"
		ok = ok && s.Accept("false", ")")
	}
	s.Accept(";")
	return setting, ok && s.Done()
}

// SettingName consumes what follows SET or RESET, up to the value, and returns
// the parameter's name. It is false for forms that change no session parameter.
func SettingName(s *sqltext.Scanner) (name string, ok bool) {
	if s.Accept("SESSION", "AUTHORIZATION") {
		return "session_authorization", true
	}
	s.Accept("SESSION")
	switch {
	case s.At("LOCAL"), s.At("TRANSACTION"), s.At("CONSTRAINTS"), s.At("CHARACTERISTICS"), s.At("ALL"):
	case s.Accept("NAMES"):
		name = "client_encoding"
	case s.Accept("SCHEMA"):
		name = "search_path"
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
