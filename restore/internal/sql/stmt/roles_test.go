package stmt

import (
	"slices"
	"testing"
)

func TestRoles(t *testing.T) {
	for sql, want := range map[string][]string{
		`REVOKE ALL ON TABLE "TO" FROM PUBLIC; SET SESSION AUTHORIZATION a; GRANT ALL ON TABLE t TO "b;c" WITH GRANT OPTION; RESET SESSION AUTHORIZATION;`: {"a", "b;c"},
		`GRANT ALL ON t TO a, b GRANTED BY c;`:                  {"a", "b", "c"},
		`CREATE POLICY p ON t TO a, CURRENT_USER USING (true);`: {"a"},
		`ALTER ROLE a IN DATABASE d SET role TO 'b';`:           {"a", "b"},
	} {
		var got []string
		for _, role := range Roles(plain, sql) {
			got = append(got, role.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q", sql, got)
		}
	}
}
