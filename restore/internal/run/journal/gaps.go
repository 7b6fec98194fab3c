package journal

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
)

// Gap is data that was asked for, and that the target lacks in whole or in part.
type Gap struct {
	Item   *selection.Item
	Reason Reason
}

// Reason says how a Gap came about.
type Reason string

// The reasons.
const (
	Failed     Reason = "failed"
	Skipped    Reason = "skipped"    // by --no-data-for-failed-tables
	Unfinished Reason = "unfinished" // never begun, cut short, or rolled back
)

// Gaps returns the data entries that a run which has ended did not load whole.
func (j *Journal) Gaps(items []*selection.Item, skipsFailedTables bool) []Gap {
	var gaps []Gap
	for _, it := range items {
		if !it.HasStream() {
			continue
		}
		o, complete := j.Lookup(graph.Load, it)
		switch {
		case slices.ContainsFunc(o.Failures, func(f diag.Failure) bool { return f.DataLost }):
			gaps = append(gaps, Gap{it, Failed})
		case !complete:
			gaps = append(gaps, Gap{it, Unfinished})
		// A ledger does not keep the method, so a skip is worked out again.
		case skipsFailedTables && j.TableFailed(it):
			gaps = append(gaps, Gap{it, Skipped})
		}
	}
	return gaps
}
