package stmt

import (
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func TestParseSetting(t *testing.T) {
	for sql, want := range map[string]struct{ Name, Local string }{
		"SET default_tablespace = '';\n":                             {"default_tablespace", "SET LOCAL default_tablespace = ''"},
		`SET SESSION search_path = "a;b", pg_catalog -- note`:        {"search_path", `SET LOCAL search_path = "a;b", pg_catalog`},
		"SET SESSION AUTHORIZATION 'it''s';":                         {"session_authorization", "SET LOCAL SESSION AUTHORIZATION 'it''s'"},
		"set role x":                                                 {"role", "SET LOCAL role x"},
		"RESET ROLE":                                                 {"role", "SET LOCAL role TO DEFAULT"},
		"SELECT pg_catalog.set_config('search_path', ',', false);\n": {"search_path", "SELECT pg_catalog.set_config('search_path', ',', true)"},
		"SELECT set_config('a', 'b', true)":                          {},
		"SET LOCAL jit = off":                                        {},
		"SET CONSTRAINTS ALL IMMEDIATE":                              {},
		"SET SESSION AUTHORIZATION x; GRANT a TO b":                  {},
		"SELECT 1": {},
		"SET":      {},
	} {
		got, ok := ParseSetting(sqltext.Dialect{StandardStrings: true}, sql)
		if ok != (want.Name != "") || ok && (got.Name != want.Name || got.Local != want.Local) {
			t.Errorf("%s: got %+v, %v", sql, got, ok)
		}
	}
}

func TestStandardStringsAffectOnlyStrings(t *testing.T) {
	setting, _ := ParseSetting(plain, "SET standard_conforming_strings = on;")
	if !setting.Affects(plain, `ALTER SYSTEM SET a = '\';`) || setting.Affects(plain, `VACUUM s."\";`) {
		t.Error("a backslash must count in a string, and only there")
	}
}
