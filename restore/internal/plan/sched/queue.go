// Package sched hands a graph's steps to workers.
//
// A worker holds a lease: the steps that it will finish together. A lease may
// take a step whose last unfinished predecessors are in the same lease, since
// one connection runs them in order. That is what lets a chain of small
// entries travel as one batch.
package sched

import (
	"container/heap"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
)

// Queue is the state of one stage. H is work that a busy worker offers to idle ones.
type Queue[H comparable] struct {
	mu   sync.Mutex
	wake sync.Cond

	ready     readySteps
	barrier   *graph.Step // ready, and kept for the leader
	waits     []int
	taken     []bool
	skipped   []bool // found to have no work, by a lease that went on past them
	locks     []lock
	remaining int
	stopped   bool

	offers  []offer[H]
	idle    int
	unhired int // workers that may still be started
	spawn   func()
}

type offer[H comparable] struct {
	help   H
	urgent bool
}

type lock struct {
	holders   int // leases
	exclusive bool
	blocked   []*graph.Step
}

// maxWoken is enough to fill a batch. Waking every step that waits for a lock
// would take quadratic time around a table that thousands of keys reference.
const maxWoken = 64

func (q *Queue[H]) unblock(l *lock, most int) {
	woken := l.blocked[:min(most, len(l.blocked))]
	for _, step := range woken {
		heap.Push(&q.ready, step)
	}
	l.blocked = l.blocked[len(woken):]
}

// New returns a queue for a leader, and for up to extra more workers that
// spawn starts when there is work for them. Higher ranks go first.
func New[H comparable](g *graph.Graph, ranks []int64, extra int, spawn func()) *Queue[H] {
	q := &Queue[H]{
		ready: readySteps{ranks: ranks}, waits: make([]int, len(g.Steps)), taken: make([]bool, len(g.Steps)),
		skipped: make([]bool, len(g.Steps)), locks: make([]lock, g.LockCount), remaining: len(g.Steps), unhired: extra, spawn: spawn,
	}
	q.wake.L = &q.mu
	for i, step := range g.Steps {
		q.waits[i] = step.Waits
	}
	for _, step := range g.Steps {
		if step.Waits == 0 {
			q.enqueue(step)
		}
	}
	return q
}

// Rerank replaces the ranks.
func (q *Queue[H]) Rerank(ranks []int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ready.ranks = ranks
	heap.Init(&q.ready)
}

// Stop makes every worker leave once it asks for work.
func (q *Queue[H]) Stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
	q.wake.Broadcast()
}

// HireAll starts every worker that is left, whether or not there is work for it.
func (q *Queue[H]) HireAll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hire(q.unhired)
}

// StopHiring starts no more workers.
func (q *Queue[H]) StopHiring() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unhired = 0
}

// LeavePipe lets the next load read from the pipe.
func (q *Queue[H]) LeavePipe(step *graph.Step) {
	if step.NextStream == nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.satisfy(step.NextStream)
	q.wake.Broadcast()
}

// Taken reports whether a worker has taken a step.
func (q *Queue[H]) Taken(step *graph.Step) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.taken[step.Index]
}

// HasIdleWorker reports whether a worker would otherwise have nothing to do.
func (q *Queue[H]) HasIdleWorker() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.idle+q.unhired > 0 && q.ready.Len() == 0
}

// HasReadyWork reports whether the steps that wait only for a worker cost at least so much.
func (q *Queue[H]) HasReadyWork(cost int64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, step := range q.ready.steps {
		if cost -= step.Cost.Load(); cost <= 0 {
			return true
		}
	}
	return false
}

// Offer gives work to workers as they fall idle, until Withdraw. An urgent
// one goes ahead of ready steps.
func (q *Queue[H]) Offer(help H, urgent bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.offers = append(q.offers, offer[H]{help, urgent})
	q.hire(q.unhired)
	q.wake.Broadcast()
}

// Withdraw ends an offer.
func (q *Queue[H]) Withdraw(help H) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for i, o := range q.offers {
		if o.help == help {
			q.offers = append(q.offers[:i], q.offers[i+1:]...)
			return
		}
	}
}

func (q *Queue[H]) hire(wanted int) {
	for ; wanted > 0 && q.unhired > 0 && !q.stopped; wanted-- {
		q.unhired--
		q.spawn()
	}
}

func (q *Queue[H]) enqueue(step *graph.Step) {
	switch {
	case q.taken[step.Index]:
	case q.skipped[step.Index] || !step.HasWork():
		q.finish(step)
	case step.Barrier:
		q.barrier = step
	default:
		heap.Push(&q.ready, step)
	}
}

func (q *Queue[H]) satisfy(step *graph.Step) {
	q.waits[step.Index]--
	if q.waits[step.Index] == 0 {
		q.enqueue(step)
	}
}

func (q *Queue[H]) finish(step *graph.Step) {
	q.remaining--
	for _, next := range step.Next {
		q.satisfy(next)
	}
}

// readySteps is a heap: by rank, and then in serial order.
type readySteps struct {
	steps []*graph.Step
	ranks []int64
}

func (r *readySteps) Len() int      { return len(r.steps) }
func (r *readySteps) Swap(i, j int) { r.steps[i], r.steps[j] = r.steps[j], r.steps[i] }
func (r *readySteps) Push(step any) { r.steps = append(r.steps, step.(*graph.Step)) }

func (r *readySteps) Less(i, j int) bool {
	a, b := r.steps[i].Index, r.steps[j].Index
	if r.ranks[a] != r.ranks[b] {
		return r.ranks[a] > r.ranks[b]
	}
	return a < b
}

func (r *readySteps) Pop() any {
	last := r.steps[len(r.steps)-1]
	r.steps = r.steps[:len(r.steps)-1]
	return last
}
