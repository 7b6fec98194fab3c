package journal

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
)

// Results is the account of a run, in serial order whatever the scheduling was.
type Results struct {
	// Entries holds one outcome for each entry that was tried, with all its steps summed up.
	Entries []Outcome
	// Failed holds every step that had a failure.
	Failed []Outcome
}

// Results sums up a run that has ended.
func (j *Journal) Results(drops, items []*selection.Item) Results {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := Results{Failed: slices.Clone(j.unkeyed)}
	find := func(action graph.Action, it *selection.Item) (Outcome, bool) {
		o, tried := j.outcomes[KeyOf(graph.IDOf(action, it))]
		if len(o.Failures) > 0 {
			r.Failed = append(r.Failed, o)
		}
		return o, tried
	}
	for _, it := range drops {
		find(graph.Drop, it)
	}
	for _, it := range items {
		// An entry whose substeps are built and that is not yet defined counts as untried.
		sum := j.sumOfSubsteps(it)
		tried := false
		for _, action := range []graph.Action{graph.Define, graph.Load} {
			if o, found := find(action, it); found {
				sum, tried = combine(sum, o), true
			}
		}
		if tried {
			r.Entries = append(r.Entries, sum)
		}
	}
	return r
}

func (j *Journal) sumOfSubsteps(it *selection.Item) (sum Outcome) {
	for id := graph.IDOf(graph.Build, it); ; id.Substep++ {
		substep, built := j.outcomes[KeyOf(id)]
		if !built {
			return sum
		}
		sum = combine(sum, substep)
	}
}

func combine(earlier, later Outcome) Outcome {
	if !earlier.Start.IsZero() {
		later.Start, later.Elapsed = earlier.Start, later.Elapsed+earlier.Elapsed
	}
	later.Failures = slices.Concat(earlier.Failures, later.Failures)
	return later
}
