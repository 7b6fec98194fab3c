package stmt

import (
	"slices"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func TestParseCreateTablespace(t *testing.T) {
	for sql, want := range map[string]CreateTablespace{
		`CREATE TABLESPACE "a b" OWNER o LOCATION '/x''y';`:            {"a b", `CREATE TABLESPACE "a b" OWNER o LOCATION`, "/x'y", ";"},
		"; /**/ create tablespace location owner location location ''": {"location", "; /**/ create tablespace location owner location location", "", ""},
		"CREATE TABLESPACE t LOCATION '/x'\n'/y' WITH (a = 1)":         {"t", "CREATE TABLESPACE t LOCATION", "/x", " WITH (a = 1)"},
		"CREATE TABLE location (a int)":                                {},
	} {
		if got, ok := ParseCreateTablespace(sqltext.Dialect{StandardStrings: true}, sql); got != want || ok != (want.Name != "") {
			t.Errorf("%s: got %q, %t", sql, got, ok)
		}
	}
}

func TestRenameDatabase(t *testing.T) {
	got := RenameDatabase(sqltext.Dialect{StandardStrings: true}, `ALTER ROLE "DATABASE" IN DATABASE "a;b" SET x TO 'DATABASE a';COMMENT ON DATABASE database IS '';`, "n")
	if want := []string{`ALTER ROLE "DATABASE" IN DATABASE n SET x TO 'DATABASE a'`, `COMMENT ON DATABASE n IS ''`}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
