package inflate

import (
	"sync"

	"golang.org/x/sync/semaphore"
)

// maxDepth bounds the segments of one stream. Replay is serial, and cannot keep up with more parsers.
const maxDepth = 10

// Pool lends segments to readers while a budget lasts. It is safe for concurrent use.
type Pool struct {
	// Eager uses segments whatever the consumer's pace, so that tests do not depend on timing.
	Eager bool

	budget *semaphore.Weighted
	idle   sync.Pool
	depth  int // the most segments that one reader holds

	stride, overlap int // of segments; tests cut small ones
}

// NewPool returns a pool that keeps so many cores busy, and takes its bytes from budget.
func NewPool(budget *semaphore.Weighted, cores int) *Pool {
	// One segment is being replayed, and one more covers the time that loading takes.
	return &Pool{budget: budget, depth: min(cores+2, maxDepth), stride: segmentStride, overlap: segmentOverlap}
}

// get returns nil if the budget is spent.
func (p *Pool) get() *segment {
	if !p.budget.TryAcquire(segmentMemory) {
		return nil
	}
	if used, ok := p.idle.Get().(*segment); ok {
		return used
	}
	return &segment{parser: new(parser)}
}

func (p *Pool) put(used *segment) {
	p.idle.Put(used)
	p.budget.Release(segmentMemory)
}
