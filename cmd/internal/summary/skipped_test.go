package summary

import (
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
)

func TestSkippedRowsAreCounted(t *testing.T) {
	got := Restore(&restore.Report{Status: restore.StatusOK, SkippedRows: restore.SkippedRows{Unmatched: 12, Conflicting: 1}}, 80)
	for _, want := range []string{"Skipped 12 rows that did not match --where.\n", "Skipped 1 row that the target had already.\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
