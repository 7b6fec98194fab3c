package custom

import (
	"context"
	"errors"
	"io"

	"github.com/pgrush/pgrush/readahead"
)

// blockCursor lends the raw bytes of one block, from its type byte on.
// It serves one goroutine at a time.
type blockCursor struct {
	ctx     context.Context
	file    *File
	block   int
	start   int64 // the offset of its type byte
	reader  *spanReader
	handsOn bool // the reader stands at the next block, which will want it
	closed  bool
}

// position finds the block and takes a reader for it.
func (c *blockCursor) position() error {
	locator := c.file.locator
	for {
		start, err := locator.Await(c.ctx, c.block)
		if err != nil {
			return err
		}
		c.start, c.reader = start, c.file.take(c.block, start)
		if !locator.Unconfirmed() {
			return nil
		}
		head, err := c.reader.next(c.ctx)
		if err != nil {
			return err
		}
		c.reader.rewind(c.start)
		if ok, err := locator.Confirm(c.block, c.start, head); ok || err != nil {
			return err
		}
		c.reader.close()
		c.reader = nil
	}
}

// Next lends the next piece until the next call or Close. Pieces may run past
// the end of the block; io.EOF is the end of the file.
func (c *blockCursor) Next() ([]byte, error) { return c.reader.next(c.ctx) }

// Finish takes the offset just past the block's terminator. An error means
// that the block cannot be trusted. Next must not be called afterwards.
func (c *blockCursor) Finish(end int64) error {
	following, ok := c.reader.rewind(end)
	reserved := ok && c.reader.openEnded && c.file.reserve(c.block+1)
	err := c.file.locator.Finish(c.block, end, following)
	c.handsOn = reserved && err == nil
	return err
}

// Close gives the cursor's windows back. It may be called again.
func (c *blockCursor) Close() {
	if c.closed {
		return
	}
	c.closed = true
	successor := -1
	if c.handsOn {
		successor = c.block + 1
	}
	c.file.release(c.reader, successor)
}

// spanReader reads a file forward from some offset. It expects to stop at the end of
// its extent, but that is only a claim, and it goes on if asked for more.
type spanReader struct {
	source    poolFile
	cursor    *readahead.Cursor
	openEnded bool
	piece     []byte // the latest from cursor
	pieceEnd  int64  // the file offset after it
	unread    int    // how many of its last bytes are still to be lent
}

// newSpanReader leaves it to the caller to queue the extent. end is 0 if unknown.
func newSpanReader(source poolFile, start, end int64) *spanReader {
	return &spanReader{source: source, pieceEnd: start, openEnded: end == 0}
}

func (r *spanReader) offset() int64 { return r.pieceEnd - int64(r.unread) }

func (r *spanReader) next(ctx context.Context) ([]byte, error) {
	if r.unread > 0 {
		rest := r.piece[len(r.piece)-r.unread:]
		r.unread = 0
		return rest, nil
	}
	piece, err := r.cursor.Next(ctx)
	if errors.Is(err, io.EOF) && r.pieceEnd < r.source.Size() {
		r.cursor.Close()
		r.cursor, r.openEnded = r.source.pool.Queue(r.source.extent(r.pieceEnd, 0))[0], true
		piece, err = r.cursor.Next(ctx)
	}
	r.piece = piece
	r.pieceEnd += int64(len(piece))
	return piece, err
}

// rewind steps back to offset, if that is in the latest piece, and returns the rest of the piece.
func (r *spanReader) rewind(offset int64) ([]byte, bool) {
	back := r.pieceEnd - offset
	if back < 0 || back > int64(len(r.piece)) {
		return nil, false
	}
	r.unread = int(back)
	return r.piece[len(r.piece)-r.unread:], true
}

func (r *spanReader) close() { r.cursor.Close() }
