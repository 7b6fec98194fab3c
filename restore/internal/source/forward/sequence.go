package forward

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/source/container"
)

// What follows the last data, a second table of contents or a tar's
// restore.sql, is read and dropped so that the writer sees no broken pipe.
// Close waits this long for it.
var trailerTimeout = 750 * time.Millisecond

// When no data is wanted, a wrapper is read this far for the sake of its
// checksum. The schema of a huge archive is not worth unpacking all of it.
const checksumReach = 64 << 20

// A Format can be read front to back.
type Format interface {
	// Seek skips to e's data. The parts call finish after their own checks, and
	// release when closed. A failure inside an earlier entry is a
	// *container.DataError for that entry.
	Seek(e *archive.Entry, finish func() error, release func()) (container.Payloads, error)
	// Reopen serves the same data from a copy of the unread input.
	Reopen(file *readahead.File) container.Container
}

// Sequence is the container of a pipe or a wrapped archive. Entries take turns
// at one cursor, once each and in archive order.
type Sequence struct {
	options container.Options
	pipe    *Pipe
	in      *stream.Cursor
	format  Format
	places  map[*archive.Entry]int64 // among the entries with data, from 1

	turn       chan struct{} // full while someone uses in
	reached    atomic.Int64  // the place of the last entry opened
	lastWanted atomic.Int64
	complete   atomic.Bool // the archive's last data has been read
	// failure is what went wrong since an entry was last opened, if anything.
	failure atomic.Pointer[container.DataError]

	// The turn guards these. The checksum is sought only once, because a second
	// search would read further, and might fail a run that is under way.
	soughtChecksum bool
	checksumErr    error
}

// NewSequence returns the container for a format that reads in, a cursor over p.
func NewSequence(o container.Options, toc *archive.TOC, p *Pipe, in *stream.Cursor, format Format) *Sequence {
	s := &Sequence{options: o, pipe: p, in: in, format: format, places: map[*archive.Entry]int64{}, turn: make(chan struct{}, 1)}
	for _, e := range toc.Entries {
		if e.HadDumper {
			s.places[e] = int64(len(s.places) + 1)
		}
	}
	s.lastWanted.Store(int64(len(s.places)))
	s.complete.Store(len(s.places) == 0)
	return s
}

func (s *Sequence) Locate([]*archive.Entry)                            {}
func (s *Sequence) Size(*archive.Entry) (int64, bool)                  { return 0, false }
func (s *Sequence) AwaitSizes(context.Context, []*archive.Entry) error { return nil }
func (s *Sequence) Method() string                                     { return "reading front to back" }

func (s *Sequence) wrapped() bool { return len(s.options.Origin.Wrappers) > 0 }

// InOrder reports whether entries can be opened one after another.
func (s *Sequence) InOrder(entries []*archive.Entry) bool {
	var place int64
	for _, e := range entries {
		if s.places[e] <= place {
			return false
		}
		place = s.places[e]
	}
	return true
}

// Expect notes the last entry that is wanted. Given none, it checks a short wrapper.
func (s *Sequence) Expect(ctx context.Context, entries []*archive.Entry) error {
	if len(entries) > 0 {
		s.lastWanted.Store(s.places[entries[len(entries)-1]])
		return nil
	}
	if !s.wrapped() {
		return nil
	}
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	defer s.endTurn()
	if !s.soughtChecksum {
		s.soughtChecksum, s.checksumErr = true, s.seekChecksum(ctx)
	}
	return s.checksumErr
}

func (s *Sequence) seekChecksum(ctx context.Context) error {
	s.reached.Store(int64(len(s.places)))
	err := s.pipe.skip(ctx, checksumReach)
	// A download that stopped within the data still has the whole schema.
	if errors.Is(err, io.ErrUnexpectedEOF) && len(s.places) > 0 {
		s.options.Warn(fmt.Sprintf("%v, so its checksum cannot be checked", err))
		return nil
	}
	return err
}

func (s *Sequence) takeTurn(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
		s.in.Source = s.pipe.Source(ctx)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Sequence) endTurn() { <-s.turn }

var errPassed = errors.New("the input cannot be read backwards; save the archive to a file, without a wrapper, and restore that")

// Open waits until the entry before is closed or read to its end.
func (s *Sequence) Open(ctx context.Context, e *archive.Entry, watch container.Watcher) (container.Payloads, error) {
	if err := s.takeTurn(ctx); err != nil {
		return nil, err
	}
	place := s.places[e]
	if place <= s.reached.Load() {
		s.endTurn()
		return nil, errPassed
	}
	s.reached.Store(place)
	s.in.Source = watch(s.in.Source)
	parts, err := s.format.Seek(e, func() error { return s.finish(ctx, place) }, s.endTurn)
	if err != nil {
		defer s.endTurn()
		if ctx.Err() != nil {
			return nil, err
		}
		return nil, s.blame(e, err)
	}
	s.failure.Store(nil) // whatever it was, it did not hide the entries after it
	return parts, nil
}

// NoteFailure records that the entry which has the turn could not be read.
func (s *Sequence) NoteFailure(failure *container.DataError) { s.failure.CompareAndSwap(nil, failure) }

// blame explains why e could not be reached. It names the entry in which the
// input first failed, so that nobody looks for damage in a sound table.
func (s *Sequence) blame(e *archive.Entry, err error) error {
	failure, ok := errors.AsType[*container.DataError](err)
	if !ok {
		failure = &container.DataError{Entry: e, Offset: -1, Err: err}
	}
	s.NoteFailure(failure)
	first := s.failure.Load()
	if first.Entry == e {
		return first
	}
	return fmt.Errorf("%w; entry %d comes after it, and cannot be reached", first, e.DumpID)
}

// finish runs at the end of an entry's data.
func (s *Sequence) finish(ctx context.Context, place int64) error {
	s.complete.Store(place == int64(len(s.places)))
	if !s.wrapped() || place < s.lastWanted.Load() {
		return nil
	}
	// A wrapper's checksum is at its very end. Draining the pipe, and not the
	// cursor, keeps the cursor's offset at the end of the entry, for errors.
	s.reached.Store(int64(len(s.places)))
	return s.pipe.Drain(ctx)
}

// Spool copies the data to a temporary file, and returns a container that can
// serve it in any order. No entry may have been opened.
func (s *Sequence) Spool(ctx context.Context) (container.Container, *Spool, error) {
	if err := s.takeTurn(ctx); err != nil {
		return nil, nil, err
	}
	defer s.endTurn()
	if s.reached.Load() > 0 {
		return nil, nil, fmt.Errorf("could not change the order of the data: %w", errPassed)
	}
	spool, err := NewSpool(s.options.Pool, s.in)
	if err != nil {
		return nil, nil, err
	}
	return s.format.Reopen(spool.File), spool, nil
}

func (s *Sequence) Close() {
	if s.complete.Load() {
		ctx, cancel := context.WithTimeout(context.Background(), trailerTimeout)
		defer cancel()
		_ = s.pipe.Drain(ctx) // all that was asked for has been read
	}
}
