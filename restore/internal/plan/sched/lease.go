package sched

import (
	"container/heap"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
)

// Lease is one worker's hold on steps and their claims.
type Lease[H comparable] struct {
	queue  *Queue[H]
	leader bool

	steps     []*graph.Step
	held      map[int]bool
	followed  int           // steps whose successors are counted in satisfied
	satisfied map[int]int   // by step index: the waits that this lease accounts for
	enabled   []*graph.Step // successors that wait for nothing outside this lease
}

// Lease returns an empty lease. Only the leader gets barriers, so whatever
// they leave in their session is there for the next, as in a serial restore.
func (q *Queue[H]) Lease(leader bool) *Lease[H] {
	return &Lease[H]{queue: q, leader: leader, held: map[int]bool{}, satisfied: map[int]int{}}
}

// Await blocks until there is a step or else work to help with. It returns
// false when the stage is over.
func (l *Lease[H]) Await() (step *graph.Step, help H, ok bool) {
	q := l.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.stopped && q.remaining > 0 {
		if len(q.offers) == 0 || !q.offers[0].urgent {
			step = l.takeReady(func(*graph.Step) bool { return true })
			if step != nil {
				return step, help, true
			}
		}
		if len(q.offers) > 0 {
			// Offers take turns.
			first := q.offers[0]
			q.offers = append(q.offers[1:], first)
			return nil, first.help, true
		}
		q.idle++
		q.wake.Wait()
		q.idle--
	}
	return nil, help, false
}

// More adds a step that fits, if there is one now. It prefers the successors
// of the lease's own steps, whose table the connection has just had open.
func (l *Lease[H]) More(fits func(*graph.Step) bool) *graph.Step {
	q := l.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	for ; l.followed < len(l.steps); l.followed++ {
		l.follow(l.steps[l.followed])
	}
	for len(l.enabled) > 0 && !q.stopped {
		step := l.enabled[len(l.enabled)-1]
		l.enabled = l.enabled[:len(l.enabled)-1]
		if (l.leader || !step.Barrier) && l.blocker(step) == nil && fits(step) {
			return l.take(step)
		}
	}
	return l.takeReady(fits)
}

// follow stacks the successors so that the earliest comes off first.
func (l *Lease[H]) follow(step *graph.Step) {
	for i := len(step.Next) - 1; i >= 0; i-- {
		next := step.Next[i]
		l.satisfied[next.Index]++
		if l.satisfied[next.Index] != l.queue.waits[next.Index] {
			continue
		}
		if next.HasWork() {
			l.enabled = append(l.enabled, next)
		} else {
			l.queue.skipped[next.Index] = true
			l.follow(next)
		}
	}
}

func (l *Lease[H]) takeReady(fits func(*graph.Step) bool) *graph.Step {
	q := l.queue
	if step := q.barrier; step != nil && l.leader && fits(step) {
		q.barrier = nil
		return l.take(step)
	}
	for q.ready.Len() > 0 && fits(q.ready.steps[0]) {
		step := heap.Pop(&q.ready).(*graph.Step)
		blocker := l.blocker(step)
		if blocker == nil {
			return l.take(step)
		}
		blocker.blocked = append(blocker.blocked, step)
		// It may have been the last that was woken for a lock that is now free.
		for _, claim := range step.Claims {
			if lock := &q.locks[claim.Lock]; lock.holders == 0 {
				q.unblock(lock, 1)
			}
		}
	}
	return nil
}

func (l *Lease[H]) blocker(step *graph.Step) *lock {
	for _, claim := range step.Claims {
		lock := &l.queue.locks[claim.Lock]
		others := lock.holders
		if l.held[claim.Lock] {
			others--
		}
		if others > 0 && (claim.Exclusive || lock.exclusive) {
			return lock
		}
	}
	return nil
}

func (l *Lease[H]) take(step *graph.Step) *graph.Step {
	for _, claim := range step.Claims {
		lock := &l.queue.locks[claim.Lock]
		if !l.held[claim.Lock] {
			l.held[claim.Lock] = true
			lock.holders++
		}
		lock.exclusive = lock.exclusive || claim.Exclusive
	}
	l.queue.taken[step.Index] = true
	l.steps = append(l.steps, step)
	return step
}

// Begin says that the worker is about to be busy, so that others are started for what is ready.
func (l *Lease[H]) Begin() {
	q := l.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hire(q.ready.Len() - q.idle)
}

// Finish marks the lease's steps as done, failed or not, and empties it.
func (l *Lease[H]) Finish() {
	q := l.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	for id := range l.held {
		lock := &q.locks[id]
		lock.holders--
		lock.exclusive = false
		q.unblock(lock, maxWoken)
	}
	for _, step := range l.steps {
		q.finish(step)
	}
	clear(l.held)
	clear(l.satisfied)
	l.steps, l.enabled, l.followed = l.steps[:0], l.enabled[:0], 0
	q.wake.Broadcast()
}
