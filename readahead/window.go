package readahead

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pgrush/pgrush/uring"
)

// A window is one read and its buffer. It lives until the read is done and
// every cursor that it serves has left it.
type window struct {
	span
	file    *File
	buffer  []byte
	memory  span          // its place in the arena; empty if it is outside
	element *list.Element // in the pool's windows, if it is in the arena
	request uring.Request
	cancel  func() // asks the read to end early; nil until it has been submitted

	members []*Cursor // all that it was read for
	holders int       // members that have not left
	readers int       // holders that have started
	pins    int       // holders that have borrowed it or are waiting for it

	submitted time.Duration
	done      bool
	filled    int64
	err       error
}

func (w *window) footprint() int64 { return roundUp(w.length(), uring.Alignment) }

// startRead starts the read that l lays out for c and the cursors after it.
func (p *Pool) startRead(c *Cursor, l layout, inArena bool) {
	w := &window{span: l.span, file: p.fileFor(c), holders: l.extents, members: make([]*Cursor, l.extents)}
	if inArena {
		w.memory = p.free.take(w.footprint())
		w.buffer = p.arena.Bytes()[w.memory.start:][:w.length()]
		w.element = p.windows.PushBack(w)
	} else {
		w.buffer = uring.AlignedBuffer(int(w.length()))
	}
	p.prefetched.add(w)
	for i := range w.members {
		w.members[i] = c
		if i > 0 && c.evictions == maxEvictions {
			p.rejoins--
		}
		c.windows = append(c.windows, w)
		c.planned = min(c.end, w.end)
		if c.started {
			w.addReaders(1)
		}
		c = c.next
	}
	p.stats.GapsAbsorbed += int64(l.gaps)
	p.inFlight.add(w)
	p.gaps.track(w.length(), 1)

	switch err := w.file.acquire(); {
	case err != nil:
		w.settle(0, err)
	case w.file.source != nil:
		w.submitToSource()
	case w.file.descriptor != nil:
		w.submit()
	default:
		go w.openAndSubmit()
	}
}

func (w *window) submitToSource() {
	ctx, cancel := context.WithCancel(context.Background())
	w.cancel, w.submitted = cancel, w.file.pool.now()
	go func() {
		defer cancel()
		w.arrive(w.file.readSource(ctx, w.buffer, w.start))
	}()
}

func (w *window) openAndSubmit() {
	_, err := w.file.ensureOpen(w.file.open)
	p := w.file.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		w.file.release()
		w.settle(0, err)
	} else {
		w.submit()
	}
	p.schedule()
}

func (w *window) submit() {
	f, p := w.file, w.file.pool
	f.examine(w.span)
	w.request = uring.Request{File: f.descriptor, Offset: w.start, Buffer: w.buffer, Done: w.arrive}
	w.cancel, w.submitted = w.request.Cancel, p.now()
	if err := p.device.Submit(&w.request); err != nil {
		f.release()
		w.settle(0, err)
		return
	}
	p.hintAfter(w)
}

// arrive is called when the read is done.
func (w *window) arrive(n int, err error) {
	p := w.file.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.file.base == nil && (n > 0 || !errors.Is(err, uring.ErrCanceled) && !errors.Is(err, context.Canceled)) {
		p.countRead(n, w.submitted)
	}
	w.releasePages()
	w.file.release()
	w.settle(n, err)
	if w.file.inOrder && err == nil {
		p.readAhead(w.members[0])
	}
	p.schedule()
}

// settle records the outcome of the read, and wakes the cursors that wait for it.
func (w *window) settle(n int, err error) {
	w.done, w.filled, w.err = true, int64(n), err
	w.file.pool.inFlight.remove(w)
	w.file.pool.gaps.track(w.length(), -1)
	for _, c := range w.members {
		if len(c.windows) > 0 && c.windows[0] == w {
			c.signal()
		}
	}
	if w.holders == 0 {
		w.free()
	}
}

func (w *window) addReaders(n int) {
	prefetched := &w.file.pool.prefetched
	if w.readers == 0 {
		prefetched.remove(w)
	}
	w.readers += n
	if w.readers == 0 {
		prefetched.add(w)
	}
}

// leave is called for a cursor that has no more use for the window.
func (w *window) leave(c *Cursor) {
	if c.started {
		w.addReaders(-1)
	}
	w.holders--
	if w.holders > 0 {
		return
	}
	w.file.pool.prefetched.remove(w)
	if w.done {
		w.free()
	} else if w.cancel != nil {
		w.cancel() // the buffer stays in use until the read is done
	}
}

func (w *window) free() {
	if p := w.file.pool; w.element != nil {
		p.windows.Remove(w.element)
		p.free.add(w.memory)
	}
}

// evictable reports whether evicting the window would free its memory now,
// and take nothing from a consumer's hands.
func (w *window) evictable() bool { return w.done && w.pins == 0 }

// evict takes the window, and whatever follows it, from every cursor that holds it.
func (w *window) evict() {
	for _, c := range w.members {
		if i := slices.Index(c.windows, w); i >= 0 {
			c.dropWindows(i)
			c.evictions = min(c.evictions+1, maxEvictions)
		}
	}
}
