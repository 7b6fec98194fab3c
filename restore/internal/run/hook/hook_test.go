package hook

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/server/ledger"
)

func TestWhereAFilesRecordCommits(t *testing.T) {
	for sql, want := range map[string]string{
		"":                                       "BEGIN record COMMIT",
		"UPDATE t SET a = 1; -- COMMIT":          "BEGIN UPDATE record COMMIT",
		"DO $$BEGIN PERFORM committed_at; END$$": "BEGIN DO record COMMIT",
		"DO $$BEGIN commit; END$$":               "DO record",
		"BEGIN; UPDATE t SET a = 1; END;":        "BEGIN UPDATE record END",
		"BEGIN; SELECT 1; ROLLBACK;":             "BEGIN SELECT ROLLBACK record",
		"UPDATE t SET a = 1; VACUUM t":           "UPDATE VACUUM record",
		"CREATE INDEX CONCURRENTLY ON t (a)":     "CREATE record",
		"ALTER TYPE e ADD VALUE 'x'":             "ALTER record",
	} {
		path := filepath.Join(t.TempDir(), "hook.sql")
		if err := os.WriteFile(path, []byte(sql), 0o600); err != nil {
			t.Fatal(err)
		}
		f, err := Read(ledger.HookAfter, path)
		if err != nil {
			t.Fatal(err)
		}
		var verbs []string
		for _, st := range f.transactions(nil, Config{Recorded: true}) {
			verb := strings.TrimSuffix(strings.Fields(st.request.SQL)[0], ";")
			if strings.Contains(st.request.SQL, string(ledger.HookAfter)) {
				verb = "record"
			}
			verbs = append(verbs, verb)
		}
		if got := strings.Join(verbs, " "); got != want {
			t.Errorf("%q: got %s, want %s", sql, got, want)
		}
		if joins := f.RefuseOwnCommits() == nil; joins != strings.HasSuffix(want, "record COMMIT") {
			t.Errorf("%q: may join a larger transaction: %t", sql, joins)
		}
	}
}
