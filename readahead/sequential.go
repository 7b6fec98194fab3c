package readahead

import (
	"runtime"
	"time"
)

// Linux fills its cache far more cheaply by its own readahead, in large folios,
// than for WillNeed, which takes one page at a time. It does so only for a
// descriptor whose reads come in order. So a long extent gets a descriptor of
// its own, advised Sequential, and has one read in flight on it.
const (
	// longExtent is worth opening a descriptor for.
	longExtent = 2 << 20
	// sequentialCredit is earned first, since the kernel reads on past an extent that is abandoned.
	sequentialCredit = 1 << 20

	// The kernel's readahead is too short for some disks, such as those behind a
	// network. If consumers get less than slowRate, in bytes a second, for waiting
	// sampleWait, hints return for hintedSamples times as many bytes as that gave.
	// In a shorter sample, a busy processor would pass for a slow disk.
	slowRate      = 512 << 20
	sampleWait    = 500 * time.Millisecond
	hintedSamples = 16
)

// sequential is a cursor's state while the kernel reads ahead for it.
type sequential struct {
	file *File // the cursor's file, opened again
	// The current sample of the rate: where it starts, and the cursor's waits since.
	// While its start lies ahead, the way there is announced.
	sampleStart int64
	waited      time.Duration
}

// suitsKernel reports whether the rest of c, from an offset, is best left to the kernel's readahead.
func (p *Pool) suitsKernel(c *Cursor, from int64) bool {
	return runtime.GOOS == "linux" && c.file.usesPageCache() && !c.file.cached && !c.cannotReopen &&
		c.end-from >= longExtent && p.credit(c) >= sequentialCredit
}

// fileFor returns the file through which c's next window is read.
func (p *Pool) fileFor(c *Cursor) *File {
	f := c.file
	if f.closed {
		return f
	}
	if c.sequential.file == nil && c.started && p.suitsKernel(c, c.planned) {
		again := &File{pool: p, name: f.name, size: f.size, info: f.info, pages: f.pages, inOrder: true}
		c.sequential = sequential{file: again, sampleStart: c.position}
	}
	if c.sequential.file != nil {
		return c.sequential.file
	}
	return f
}

// awaitsReadInOrder reports whether c's next read must wait for its last.
func (c *Cursor) awaitsReadInOrder() bool {
	if len(c.windows) == 0 {
		return false
	}
	last := c.windows[len(c.windows)-1]
	return last.file.inOrder && !last.done
}

// hintIfSlow announces what follows w, a window in order, if the kernel's readahead has fallen behind.
func (p *Pool) hintIfSlow(w *window) {
	c := w.members[0]
	s := &c.sequential
	switch sampled := c.position - s.sampleStart; {
	case sampled < 0:
		s.waited = 0
		fresh := span{max(w.end, c.hinted), min(w.end+maxAhead, s.sampleStart, c.end)}
		if fresh.length() >= hintPiece {
			c.hinted = fresh.end
			w.file.announce(fresh)
		}
	case s.waited >= sampleWait:
		s.sampleStart = c.position
		if float64(sampled*p.activeCursors) < slowRate*s.waited.Seconds() {
			s.sampleStart += hintedSamples * sampled
		}
		s.waited = 0
	}
}

// endSequential closes the cursor's own descriptor, if it has one.
func (c *Cursor) endSequential() {
	if c.sequential.file != nil {
		c.sequential.file.close()
	}
	c.sequential = sequential{}
}
