package psql

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// The names of the settings that need care of their own.
const (
	ClientEncoding  = "client_encoding"
	StandardStrings = "standard_conforming_strings"
	SearchPath      = "search_path"
	SessionUser     = "session_authorization"
	Role            = "role"
)

// maxSettingBytes spares long queries the test for a call of set_config.
const maxSettingBytes = 1024

// Setting is a statement that does nothing but set one parameter for the session.
type Setting struct {
	Name   string
	Values []string // as far as they are plain; none for the default
	SQL    string
	Line   int64

	previous *Setting // what holds if the server refuses this one
	refused  atomic.Bool
}

// Refuse notes that the server refused the setting, so that no connection sends
// it again. It reports whether that is news: psql would have met the error once.
func (s *Setting) Refuse() bool { return s.refused.CompareAndSwap(false, true) }

// Replaces reports whether the setting ends an earlier one of the given name.
func (s *Setting) Replaces(name string) bool {
	return name == s.Name || name == Role && s.Name == SessionUser
}

// ParseSetting returns nil unless sql, which starts with SET, RESET or SELECT, is a Setting.
func ParseSetting(d sqltext.Dialect, sql string) *Setting {
	s := d.Scan(sql)
	setting := &Setting{SQL: sql}
	if s.Accept("SELECT") {
		return setting.readSetConfig(d, s)
	}
	s.Advance() // SET or RESET
	name, ok := stmt.SettingName(s)
	if !ok {
		return nil
	}
	setting.Name = name
	if !s.Accept("=") {
		s.Accept("TO")
	}
	if !s.At("DEFAULT") {
		setting.readValues(s)
	}
	// These would bind pgrush's own statements too, or differ between connections.
	if setting.Name == "seed" || strings.HasPrefix(setting.Name, "default_transaction_") && !slices.Equal(setting.Values, []string{"off"}) {
		return nil
	}
	return setting
}

func (s *Setting) readValues(in *sqltext.Scanner) {
	for more := true; more && !in.Done() && !in.At(";"); more = in.Accept(",") {
		value, ok := in.Literal()
		if !ok {
			value, ok = in.Identifier()
		}
		if !ok {
			value = in.Text()
			in.Advance()
		}
		s.Values = append(s.Values, value)
	}
}

// readSetConfig reads on from SELECT in the form that pg_dump uses for the search path.
func (s *Setting) readSetConfig(d sqltext.Dialect, in *sqltext.Scanner) *Setting {
	in.Accept("pg_catalog", ".")
	if !in.Accept("set_config", "(") {
		return nil
	}
	name, _ := in.Literal()
	in.Accept(",")
	value, ok := in.Literal()
	if name != SearchPath || !ok || !in.Accept(",", "false", ")", ";") {
		return nil
	}
	s.Name = name
	s.readValues(d.Scan(value))
	return s
}

// ApplyTo returns how text is read after the setting.
func (s *Setting) ApplyTo(d sqltext.Dialect) sqltext.Dialect {
	switch {
	case s.Name == ClientEncoding && len(s.Values) == 0:
		d.Encoding = DefaultDialect().Encoding
	case s.Name == ClientEncoding:
		if encoding, known := sqltext.LookupEncoding(s.Values[0]); known {
			d.Encoding = encoding
		}
	case s.Name == StandardStrings && len(s.Values) == 0:
		d.StandardStrings = true
	case s.Name == StandardStrings:
		if on, valid := parseBool(s.Values[0]); valid {
			d.StandardStrings = on
		}
	}
	return d
}

func parseBool(text string) (value, valid bool) {
	text = strings.ToLower(text)
	switch {
	case text == "":
		return false, false
	case text == "on", text == "1", strings.HasPrefix("true", text), strings.HasPrefix("yes", text):
		return true, true
	}
	return false, text == "of" || text == "off" || text == "0" || strings.HasPrefix("false", text) || strings.HasPrefix("no", text)
}

// Settings is the settings in force at one place in a script. It never
// changes, so statements share it, and equal pointers mean equal settings.
type Settings struct {
	latest []*Setting // one for each name, in the script's order
}

// With returns the settings that hold after one more.
func (s *Settings) With(setting *Setting) *Settings {
	setting.previous = s.Find(setting.Name)
	kept := slices.DeleteFunc(slices.Clone(s.latest), func(old *Setting) bool { return setting.Replaces(old.Name) })
	return &Settings{append(kept, setting)}
}

// Only returns the settings as they would be if only some names had ever been set.
func (s *Settings) Only(keep func(name string) bool) *Settings {
	return &Settings{slices.DeleteFunc(slices.Clone(s.latest), func(old *Setting) bool { return !keep(old.Name) })}
}

// All returns the latest setting of each name, in the script's order.
func (s *Settings) All() []*Setting { return s.latest }

// Find returns the setting of a name that is in force, or nil if none is.
func (s *Settings) Find(name string) *Setting {
	i := slices.IndexFunc(s.latest, func(setting *Setting) bool { return setting.Name == name })
	if i < 0 {
		return nil
	}
	setting := s.latest[i]
	for setting != nil && setting.refused.Load() {
		setting = setting.previous
	}
	return setting
}
