package psql

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// maxSettingBytes spares long queries the test for a call of set_config.
const maxSettingBytes = 1024

// Setting is a statement of a script that another connection can repeat.
type Setting struct {
	stmt.Setting
	SQL  string
	Line int64

	previous *Setting // what holds if the server refuses this one
	refused  atomic.Bool
}

// Refuse notes that the server refused the setting, so that no connection sends
// it again. It reports whether that is news: psql would have met the error once.
func (s *Setting) Refuse() bool { return s.refused.CompareAndSwap(false, true) }

// Replaces reports whether the setting ends an earlier one of the given name.
func (s *Setting) Replaces(name string) bool {
	return name == s.Name || name == stmt.Role && s.Name == stmt.SessionUser
}

// settingOf returns nil unless sql is a Setting.
func settingOf(d sqltext.Dialect, sql string) *Setting {
	setting, ok := stmt.ParseSetting(d, sql)
	// These would bind pgrush's own statements too, or differ between connections.
	binds := strings.HasPrefix(setting.Name, "default_transaction_") && !slices.Equal(setting.Values, []string{"off"})
	if !ok || binds || setting.Name == "seed" || setting.Computed || setting.ByCall && setting.Name != stmt.SearchPath {
		return nil
	}
	return &Setting{Setting: setting, SQL: sql}
}

// ApplyTo returns how text is read after the setting.
func (s *Setting) ApplyTo(d sqltext.Dialect) sqltext.Dialect {
	switch {
	case s.Name == stmt.ClientEncoding && len(s.Values) == 0:
		d.Encoding = DefaultDialect().Encoding
	case s.Name == stmt.ClientEncoding:
		if encoding, known := sqltext.LookupEncoding(s.Values[0]); known {
			d.Encoding = encoding
		}
	case s.Name == stmt.StandardStrings && len(s.Values) == 0:
		d.StandardStrings = true
	case s.Name == stmt.StandardStrings:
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
