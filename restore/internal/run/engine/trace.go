package engine

import (
	"time"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
)

// Trace is a stage that has run. Ranks and Elapsed go by the index of a step.
type Trace struct {
	Graph   *graph.Graph
	Ranks   []int64
	Elapsed []time.Duration
}

func (st *stage) trace() {
	e := st.attempt.run
	if e.cfg.OnStage == nil {
		return
	}
	t := Trace{Graph: st.graph, Ranks: st.rank(), Elapsed: make([]time.Duration, len(st.graph.Steps))}
	for i, step := range st.graph.Steps {
		if step.Action != graph.Join {
			outcome, _ := e.journal.Find(journal.KeyOf(step.ID()))
			t.Elapsed[i] = outcome.Elapsed
		}
	}
	e.cfg.OnStage(t)
}
