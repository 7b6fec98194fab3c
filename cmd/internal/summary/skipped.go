package summary

import (
	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/restore"
)

func skippedRows(r *restore.Report) (lines []string) {
	if n := r.SkippedRows.Unmatched; n > 0 {
		lines = append(lines, "Skipped "+text.Count(n, "row", "rows")+" that did not match --where.")
	}
	if n := r.SkippedRows.Conflicting; n > 0 {
		lines = append(lines, "Skipped "+text.Count(n, "row", "rows")+" that the target had already.")
	}
	return lines
}
