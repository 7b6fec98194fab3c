package summary

import (
	"fmt"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/restore"
)

// Outcome says how to start a new data directory, or how a drill went. For any other run it is empty.
func Outcome(r *restore.Report) string {
	if dir := r.DataDir; dir != nil {
		state := "is ready"
		if len(r.Errors) > 0 {
			state = "can be started, but its restore had errors"
		}
		return fmt.Sprintf("The data directory %s. It holds database \"%s\", for PostgreSQL %s. Start its server with:\n  %s\n",
			state, text.Escape(dir.Database), text.Escape(dir.Version), text.Escape(dir.Start))
	}
	if r.Drill == nil || r.Drill.ServerVersion == "" {
		return ""
	}
	counts := map[string]int{}
	for _, check := range r.Drill.Checks {
		counts[check.Result]++
	}
	verdict := "passed"
	if !r.Succeeded() {
		verdict = "FAILED"
	}
	return fmt.Sprintf("The drill %s: %s restored with %s; checks: %s passed, %s failed, %s skipped.\n", verdict,
		text.Count(r.Rows, "row", "rows"), text.Count(r.ErrorCount(), "error", "errors"),
		text.Number(counts["passed"]), text.Number(counts["failed"]), text.Number(counts["skipped"]))
}

// space words the estimate of a plan.
func space(p *restore.Plan) string {
	words := "unknown, since a pipe does not tell its size"
	if p.Space > 0 {
		words = "about " + text.Bytes(p.Space)
	}
	if p.Free > 0 {
		words += "; " + text.Bytes(p.Free) + " is free"
	}
	return words
}
