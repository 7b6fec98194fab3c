package readahead

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// An Extent is a range of a file. One that runs past the end of the file
// yields the bytes that exist, and then an error wrapping io.ErrUnexpectedEOF.
type Extent struct {
	File           *File
	Offset, Length int64
}

// A Cursor yields the bytes of one extent in order. Only one goroutine at a
// time may call Next; different cursors are independent.
type Cursor struct {
	pool       *Pool
	file       *File
	prev, next *Cursor // in the queue, until the cursor ends

	// Offsets in the file, in rising order. Windows cover position to planned.
	start, position, planned, end int64
	hinted                        int64
	cutShort                      bool // the extent runs on past end, the end of the file

	windows []*window
	lent    *window
	wake    chan struct{} // made when Next first has to wait

	started       bool // Next has been called
	waitsForDepth bool // it is in the pool's waitingForDepth
	unshared      bool // a read shared with its neighbours failed, so it reads alone
	cannotReopen  bool // a read in order failed, so it uses the file's first descriptor
	sequential    sequential
	evictions     uint8
	err           error // why it has ended
}

// Queue appends extents to the order of expected use, starts reading ahead,
// and returns a cursor for each. Extents may overlap, and may come from
// several of the pool's files. Close every cursor that is not read to its end.
func (p *Pool) Queue(extents ...Extent) []*Cursor {
	cursors := make([]*Cursor, len(extents))
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, e := range extents {
		c := p.newCursor(e)
		cursors[i] = c
		if c.err != nil {
			continue
		}
		c.prev = p.last
		if c.prev != nil {
			c.prev.next = c
		}
		p.last = c
		if p.nextToPrefetch == nil {
			p.nextToPrefetch = c
		}
	}
	p.schedule()
	return cursors
}

func (p *Pool) newCursor(e Extent) *Cursor {
	c := &Cursor{pool: p, file: e.File, start: e.Offset, position: e.Offset, planned: e.Offset}
	switch {
	case e.File == nil || e.File.pool != p:
		c.err = errors.New("extent is not in one of this pool's files")
	case e.Offset < 0 || e.Length < 0:
		c.err = fmt.Errorf("read %s: extent has a negative offset or length", e.File.name)
	default:
		length := min(e.Length, max(e.File.Size()-e.Offset, 0))
		c.end, c.cutShort = e.Offset+length, length < e.Length
		if length == 0 {
			c.err = c.endError()
		}
	}
	return c
}

func (c *Cursor) endError() error {
	if c.cutShort {
		return c.truncated()
	}
	return io.EOF
}

func (c *Cursor) truncated() error {
	return fmt.Errorf("read %s at byte %d: %w", c.file.name, c.position, io.ErrUnexpectedEOF)
}

// Next returns the next piece of the extent, never an empty one, or io.EOF
// after the last. The bytes are lent until the next call to Next or Close, and
// must not be changed. If ctx ends first, Next returns its error and may be
// called again; any other error is final.
func (c *Cursor) Next(ctx context.Context) ([]byte, error) {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.schedule()
	c.giveBack()
	for c.err == nil {
		switch {
		case p.closed:
			c.finish(ErrClosed)
		case c.position == c.end:
			c.finish(c.endError())
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !c.started:
			c.begin()
		case len(c.windows) == 0:
			p.demand(c)
		case !c.windows[0].done:
			p.readAhead(c)
			p.schedule()
			c.wait(ctx)
		default:
			if piece := c.borrow(); piece != nil {
				p.readAhead(c)
				return piece, nil
			}
		}
	}
	return nil, c.err
}

// Close gives back what is lent and abandons the rest of the extent. It may be
// called more than once, and from any goroutine.
func (c *Cursor) Close() {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.giveBack()
	if c.err == nil {
		c.finish(ErrClosed)
		c.pool.schedule()
	}
}

func (c *Cursor) begin() {
	c.started = true
	c.pool.activeCursors++
	for _, w := range c.windows {
		w.addReaders(1)
	}
}

// wait sleeps, without the pool's mutex, until the cursor is signalled.
func (c *Cursor) wait(ctx context.Context) {
	p := c.pool
	if c.wake == nil {
		c.wake = make(chan struct{}, 1)
	}
	w := c.windows[0]
	w.pins++ // so that it is not evicted before this goroutine wakes
	started := p.now()
	p.mu.Unlock()
	select {
	case <-c.wake:
	case <-ctx.Done():
	}
	p.mu.Lock()
	waited := p.now() - started
	p.stats.Wait += waited
	c.sequential.waited += waited
	w.pins--
}

func (c *Cursor) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// borrow lends the cursor's part of its first window. If the read ended too
// early for that, it returns nil, having ended the cursor or arranged a retry.
func (c *Cursor) borrow() []byte {
	w := c.windows[0]
	end := min(c.end, w.start+w.filled)
	if end <= c.position {
		c.dropWindows(0)
		switch {
		case w.err == nil:
		case errors.Is(w.err, io.EOF):
			c.finish(c.truncated())
		case w.file.inOrder:
			c.endSequential()
			c.cannotReopen = true // the file may have lost its name
		case len(w.members) > 1:
			c.unshared = true // the bad spot may be a neighbour's, or in a gap
		default:
			c.finish(w.err)
		}
		return nil
	}
	piece := w.buffer[c.position-w.start : end-w.start : end-w.start]
	c.position = end
	if w.file.base == nil {
		c.pool.stats.BytesUsed += int64(len(piece))
	}
	c.lent = w
	c.pool.lent++
	w.pins++
	return piece
}

func (c *Cursor) giveBack() {
	w := c.lent
	if w == nil {
		return
	}
	c.lent = nil
	w.pins--
	// After a short read the window stays, because borrow needs its error.
	if c.position >= min(c.end, w.end) {
		c.windows = slices.Delete(c.windows, 0, 1)
		w.leave(c)
	}
	c.pool.lent--
	_ = c.pool.freeArena()
}

// dropWindows gives up the cursor's windows from the ith on.
func (c *Cursor) dropWindows(i int) {
	if i == len(c.windows) {
		return
	}
	c.planned = c.position
	if i > 0 {
		c.planned = c.windows[i-1].end
	}
	for _, w := range c.windows[i:] {
		w.leave(c)
	}
	c.windows = slices.Delete(c.windows, i, len(c.windows))
}

// finish ends the cursor and takes it out of the queue.
func (c *Cursor) finish(err error) {
	p := c.pool
	c.err = err
	if c.position == c.end {
		p.finishedBytes = min(p.finishedBytes+c.end-c.start, math.MaxInt32)
		p.rejoins += rejoinsPerExtent
	} else if c.planned > c.start {
		p.finishedBytes = 0
	}
	c.dropWindows(0)
	c.endSequential()
	if c.started {
		p.activeCursors--
	}
	if p.nextToPrefetch == c {
		p.nextToPrefetch = c.next
	}
	if p.last == c {
		p.last = c.prev
	}
	if c.prev != nil {
		c.prev.next = c.next
	}
	if c.next != nil {
		c.next.prev = c.prev
	}
	c.prev, c.next = nil, nil
	c.signal()
}
