package input

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/source/container"
)

// longZstdStream is the stored size from which a pipeline is faster than an early start.
const longZstdStream = 1 << 20

// A Series opens tables for a consumer that reads them one at a time. A stream
// of lz4 or zstd cannot be cut up among cores, so while one table is read, a
// goroutine decodes the start of those that follow. It buffers them in the
// quarter of the memory that is left for the caller.
type Series struct {
	archive *Archive
	ctx     context.Context
	cancel  context.CancelFunc
	room    *semaphore.Weighted // counts buffers
	tables  map[*archive.Entry]*upcoming
	running sync.WaitGroup
}

// upcoming is a table that the goroutine and the consumer may each be first to open.
type upcoming struct {
	entry *archive.Entry
	open  func() (*Data, error)
	// early ends when the consumer arrives.
	early  context.Context
	arrive context.CancelFunc
}

// Series starts on entries, in the order in which they will be opened. The
// context covers all of their reading. Expect must have returned.
func (a *Archive) Series(ctx context.Context, entries []*archive.Entry) *Series {
	s := &Series{archive: a, room: semaphore.NewWeighted(a.memory / 4 / a.buffers.size), tables: map[*archive.Entry]*upcoming{}}
	s.ctx, s.cancel = context.WithCancel(ctx)
	if a.Compression != archive.LZ4 && a.Compression != archive.Zstd || a.Sequential() || runtime.GOMAXPROCS(0) == 1 {
		return s
	}
	var order []*upcoming
	for i, e := range withData(entries) {
		if i == 0 || container.HoldsObjects(e) { // the consumer is about to start on the first
			continue
		}
		table := &upcoming{entry: e, open: sync.OnceValues(func() (*Data, error) { return a.Open(s.ctx, e) })}
		table.early, table.arrive = context.WithCancel(s.ctx)
		s.tables[e], order = table, append(order, table)
	}
	s.running.Go(func() {
		for len(order) > 0 {
			table := order[0]
			order[0], order = nil, order[1:] // so that a finished table can be collected
			if s.suits(table) {
				s.decodeEarly(table)
			}
		}
	})
	return s
}

// suits reports whether a table is worth starting early. A long zstd stream is
// better left to a pipeline, which keeps several cores busy to its end.
func (s *Series) suits(table *upcoming) bool {
	stored, known := s.archive.Size(table.entry)
	return s.archive.Compression != archive.Zstd || known && stored < longZstdStream
}

// decodeEarly returns when a table has ended or its consumer has arrived. So
// only one table is left half decoded, and holds a decoder's memory.
func (s *Series) decodeEarly(table *upcoming) {
	for s.room.Acquire(table.early, 1) == nil {
		data, err := table.open()
		if err != nil { // Open reports it in its turn
			s.room.Release(1)
			return
		}
		if !data.decodeEarly(s.room) {
			return
		}
	}
}

// Open is Archive.Open for the next table.
func (s *Series) Open(e *archive.Entry) (*Data, error) {
	table, ok := s.tables[e]
	if !ok {
		return s.archive.Open(s.ctx, e)
	}
	delete(s.tables, e)
	table.arrive()
	return table.open()
}

// Close stops decoding. Tables that were not reached are closed with the archive.
func (s *Series) Close() {
	s.cancel()
	s.running.Wait()
}

// earlyPieces are those that were decoded before the consumer's first read.
type earlyPieces struct {
	room    *semaphore.Weighted
	pieces  []piece
	buffers []*[]byte // of the piece that is lent, if there is one, and then of pieces
	ended   bool      // no more will be added
}

// decodeEarly adds a piece, for which the caller has taken room. It reports whether another may follow.
func (d *Data) decodeEarly(room *semaphore.Weighted) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.early.ended {
		room.Release(1)
		return false
	}
	if d.decoder != nil {
		d.decoder.AvoidPipeline()
	}
	buffer := d.archive.buffers.get()
	p := d.decode(*buffer)
	d.early = earlyPieces{room, append(d.early.pieces, p), append(d.early.buffers, buffer), p.err != nil}
	return p.err == nil
}

// next frees the piece that was lent, and lends another if there is one.
func (e *earlyPieces) next(to *buffers) (_ piece, ok bool) {
	e.ended = true
	e.free(len(e.buffers)-len(e.pieces), to)
	if len(e.pieces) == 0 {
		return piece{}, false
	}
	p := e.pieces[0]
	e.pieces = e.pieces[1:]
	return p, true
}

func (e *earlyPieces) close(to *buffers) {
	e.ended, e.pieces = true, nil
	e.free(len(e.buffers), to)
}

func (e *earlyPieces) free(count int, to *buffers) {
	for _, buffer := range e.buffers[:count] {
		to.put(buffer)
		e.room.Release(1)
	}
	e.buffers = e.buffers[count:]
}
