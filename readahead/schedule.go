package readahead

import (
	"iter"

	"github.com/pgrush/pgrush/uring"
)

const (
	// A cached file is read by copying, which is cheapest when the few buffers
	// in use stay in the CPU's cache. The copy runs in the ring's loop or a
	// pread worker, beside the consumer.
	cachedWindow       = 512 << 10
	cachedWindowsAhead = 4

	// maxAhead bounds a cursor's lead, and so what a consumer can find queued
	// before its own read. It keeps the fastest disks busy.
	maxAhead = 32 << 20
	// maxPrefetchedWindows bounds prefetching among many small, scattered extents.
	maxPrefetchedWindows = 512

	// overflowRead is the size of the read that a cursor makes, outside the arena, when
	// everything in it is lent or in flight.
	overflowRead = 64 << 10

	// maxEvictions is how often a cursor may lose its windows and still share
	// a read with its neighbours. Without a bound, reading in the wrong order
	// would fetch and evict the same bytes over and over. Each finished extent
	// lets rejoinsPerExtent such cursors share again, so that large reads return
	// once the caller follows the queue's order.
	maxEvictions     = 2
	rejoinsPerExtent = 2
)

// windowFor returns the size of the largest read from f.
func (p *Pool) windowFor(f *File) int64 {
	size := p.window
	switch cost := f.readCost(); {
	case p.cfg.Window != 0:
	case f.cached:
		size = min(size, cachedWindow)
	case cost > 0:
		size = roundUp(min(max(2*cost, minSlowWindow), maxSlowWindow, p.budget/16), uring.Alignment)
	}
	// Each cursor's share must hold one window to lend and one to read into.
	return min(size, max(roundDown(p.share()/2, uring.Alignment), uring.Alignment))
}

// share returns the memory due to each started cursor.
func (p *Pool) share() int64 { return p.budget / 4 * 3 / max(p.activeCursors, 1) }

// lead returns how far beyond its position c should have windows.
func (p *Pool) lead(c *Cursor) int64 {
	window := p.windowFor(c.file)
	ahead := max(maxAhead, 2*window)
	switch {
	case !c.started:
		ahead = 2 * window
	case c.file.cached:
		ahead = cachedWindowsAhead * window
	case c.file.readCost() > 0:
		ahead = p.budget // over a network, speed grows with the bytes in flight
	}
	return min(ahead, p.credit(c), max(p.share()-window, window))
}

// credit returns how far ahead c may be read. An extent that fits in a window
// is read whole, unless it reaches the end of the file: that is how a caller
// asks for data of unknown length. A slow source starts with reads that are
// worth their cost.
func (p *Pool) credit(c *Cursor) int64 {
	if c.end-c.start <= p.window && c.end < c.file.Size() {
		return 2 * p.window
	}
	return credit(c.position-c.start, p.finishedBytes) + 2*c.file.readCost()
}

// unreadFrom yields c from the given offset, and then the cursors that could share
// a read with it.
func (p *Pool) unreadFrom(c *Cursor, from int64) iter.Seq[unread] {
	return func(yield func(unread) bool) {
		if !yield(unread{span{from, c.end}, p.credit(c) / 2}) || c.unshared {
			return
		}
		rejoins := p.rejoins
		for n := c.next; n != nil && n.follows(c); n = n.next {
			if n.evictions == maxEvictions {
				if rejoins <= 0 {
					return
				}
				rejoins--
			}
			if !yield(unread{span{n.planned, n.end}, p.credit(n) / 2}) {
				return
			}
		}
	}
}

// follows reports whether c may be read along with the earlier cursor first.
func (c *Cursor) follows(first *Cursor) bool {
	return c.file == first.file && !c.started && len(c.windows) == 0
}

func (p *Pool) layOut(c *Cursor, from, size int64) layout {
	l := limits{size: size, gap: c.file.gap(), align: 1}
	if c.file.direct {
		l.align = uring.Alignment
	}
	return layOut(p.unreadFrom(c, from), l)
}

// demand gives a window to a cursor that is being read and has none. It never
// waits, and is not held to the queue depth: the device parks the excess.
func (p *Pool) demand(c *Cursor) {
	size := p.windowFor(c.file)
	enough := min(size, roundUp(c.end-c.planned, uring.Alignment)+uring.Alignment)
	for p.free.room(enough) < enough {
		if !p.evictOne(func(w *window) bool { return w.readers == 0 }) &&
			(p.free.room(overflowRead) == overflowRead || !p.evictOne(func(*window) bool { return true })) {
			break
		}
	}
	if room := p.free.room(size); room >= min(enough, overflowRead) {
		p.startRead(c, p.layOut(c, c.planned, room), true)
		return
	}
	// A window outside the arena is not shared, so that it is freed when this cursor moves on.
	wasUnshared := c.unshared
	c.unshared = true
	p.startRead(c, p.layOut(c, c.planned, min(p.window, overflowRead)), false)
	c.unshared = wasUnshared
}

// evictOne evicts the newest eligible window, which is the one needed last.
func (p *Pool) evictOne(eligible func(*window) bool) bool {
	for e := p.windows.Back(); e != nil; e = e.Prev() {
		if w := e.Value.(*window); w.evictable() && eligible(w) {
			w.evict()
			return true
		}
	}
	return false
}

// surplus reports whether w lies beyond its cursors' share of the memory. That
// happens when a cursor read far ahead while it was the only one, and then stalled.
func (p *Pool) surplus(w *window) bool {
	if w.readers == 0 {
		return p.prefetched.bytes > p.budget/4
	}
	first := w.members[0]
	return first.err == nil && w.start-first.position >= p.share()
}

// readAhead extends a started cursor's windows as far as it is due.
func (p *Pool) readAhead(c *Cursor) {
	for !p.closed && c.err == nil && c.planned < c.end && !c.awaitsReadInOrder() {
		size := p.windowFor(c.file)
		// Waiting until a whole read is due keeps the reads large.
		if c.planned-c.position+min(size, p.credit(c)/2, c.end-c.planned) > p.lead(c) {
			return
		}
		if p.inFlight.count >= p.depth {
			if !c.waitsForDepth {
				c.waitsForDepth = true
				p.waitingForDepth = append(p.waitingForDepth, c)
			}
			return
		}
		if p.free.room(size) == size {
			p.startRead(c, p.layOut(c, c.planned, size), true)
		} else if !p.evictOne(p.surplus) {
			return
		}
	}
}

// schedule spends spare queue depth: on the cursors being read, in turn, and
// then on the beginnings of those that are expected next.
func (p *Pool) schedule() {
	for len(p.waitingForDepth) > 0 && p.inFlight.count < p.depth {
		c := p.waitingForDepth[0]
		p.waitingForDepth = p.waitingForDepth[1:]
		c.waitsForDepth = false
		p.readAhead(c)
	}
	for !p.closed && p.nextToPrefetch != nil && p.inFlight.count < p.depth && p.prefetched.count < maxPrefetchedWindows {
		c := p.nextToPrefetch
		if c.started || c.planned == c.end || c.planned-c.position > p.lead(c)/2 {
			p.nextToPrefetch = c.next
			continue
		}
		size, allowed := p.windowFor(c.file), min(p.budget/4, max(maxAhead, p.window))
		if c.file.cached {
			allowed = min(allowed, cachedWindowsAhead*size)
		}
		if p.prefetched.bytes+size > allowed || p.free.room(size) < size {
			return
		}
		p.startRead(c, p.layOut(c, c.planned, size), true)
	}
}
