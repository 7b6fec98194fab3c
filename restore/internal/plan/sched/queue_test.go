package sched

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
)

func randomGraph(random *rand.Rand) (*graph.Graph, []int64) {
	g := &graph.Graph{LockCount: 4}
	var ranks []int64
	for i := range 1 + random.IntN(20)*random.IntN(30) {
		step := &graph.Step{Action: graph.Define, Index: i}
		if i > 0 {
			for range random.IntN(3) {
				before := g.Steps[random.IntN(i)]
				before.Next, step.Waits = append(before.Next, step), step.Waits+1
			}
		}
		if step.Waits > 0 && random.IntN(5) == 0 {
			step.Action = graph.Join
		} else if random.IntN(2) == 0 {
			step.Claims = []graph.Claim{{Lock: random.IntN(2), Exclusive: random.IntN(2) == 0}, {Lock: 2 + random.IntN(2), Exclusive: true}}
		}
		g.Steps, ranks = append(g.Steps, step), append(ranks, random.Int64N(5))
	}
	return g, ranks
}

// referee checks each step as a worker runs it.
type referee struct {
	*testing.T
	mu      sync.Mutex
	before  map[*graph.Step][]*graph.Step
	ranBy   map[*graph.Step]*Lease[int]
	done    map[*graph.Step]bool
	running map[*graph.Step]*Lease[int]
}

func (r *referee) visible(step *graph.Step, to *Lease[int]) bool {
	if step.Action != graph.Join {
		return r.done[step] || r.running[step] == to
	}
	for _, before := range r.before[step] {
		if !r.visible(before, to) {
			return false
		}
	}
	return true
}

func (r *referee) run(step *graph.Step, l *Lease[int]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ranBy[step] != nil {
		r.Errorf("step %d runs twice", step.Index)
	}
	for _, before := range r.before[step] {
		if !r.visible(before, l) {
			r.Errorf("step %d runs before step %d", step.Index, before.Index)
		}
	}
	for other, holder := range r.running {
		for _, theirs := range other.Claims {
			for _, ours := range step.Claims {
				if holder != l && ours.Lock == theirs.Lock && (ours.Exclusive || theirs.Exclusive) {
					r.Errorf("steps %d and %d hold lock %d at once", step.Index, other.Index, ours.Lock)
				}
			}
		}
	}
	r.ranBy[step], r.running[step] = l, l
}

func (r *referee) finish(l *Lease[int]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for step, holder := range r.running {
		if holder == l {
			r.done[step] = true
			delete(r.running, step)
		}
	}
}

func TestEveryNodeRunsOnceInOrderAndWithinItsClaims(t *testing.T) {
	for seed := range uint64(500) {
		g, ranks := randomGraph(rand.New(rand.NewPCG(seed, 0)))
		r := &referee{T: t, before: map[*graph.Step][]*graph.Step{}, ranBy: map[*graph.Step]*Lease[int]{},
			done: map[*graph.Step]bool{}, running: map[*graph.Step]*Lease[int]{}}
		for _, step := range g.Steps {
			for _, next := range step.Next {
				r.before[next] = append(r.before[next], step)
			}
		}
		var q *Queue[int]
		var workers sync.WaitGroup
		work := func(leader bool) {
			l := q.Lease(leader)
			for step, _, ok := l.Await(); ok; step, _, ok = l.Await() {
				for r.run(step, l); step.Index%3 != 0; r.run(step, l) {
					if step = l.More(func(step *graph.Step) bool { return step.Index%7 != 0 }); step == nil {
						break
					}
				}
				l.Begin()
				runtime.Gosched()
				r.finish(l)
				l.Finish()
			}
		}
		q = New[int](g, ranks, 3, func() { workers.Go(func() { work(false) }) })
		work(true)
		workers.Wait()
		for _, step := range g.Steps {
			if step.Action != graph.Join && !r.done[step] {
				t.Errorf("step %d never ran", step.Index)
			}
		}
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}
