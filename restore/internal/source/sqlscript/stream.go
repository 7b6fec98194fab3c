package sqlscript

import (
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

const (
	// maxHeldBytes is the most data that waits in memory. While it is gathered the
	// server is idle, and beyond it a table is worth splitting anyway.
	maxHeldBytes = 16 << 20
	decodedPiece = 256 << 10
)

var errPassed = errors.New("the input cannot be read backwards; run the restore again, or save the script to a file, without a wrapper, and restore that")

// Stream is a script that can only be read front to back.
type Stream struct {
	reader  *plain.Reader
	ctx     context.Context // of the call that is reading
	budget  int
	buffer  []byte
	holding []*heldData // in buffer
	held    sync.Map    // from an entry to its *heldData, which outlasts Release for the sake of its size

	// ahead holds the entries that have been read to see a table whole, and ending what follows them.
	ahead  []*plain.Entry
	ending error
	spill  *spill // nil unless tables are to be seen whole
}

// heldData is the data of one entry, or its start.
type heldData struct {
	offset, size int64
	data         []byte
	whole        bool
	rest         stream.Source // what follows data, if it has been read already
	passed       atomic.Bool   // data is gone, or what follows it has been read
}

// Config is how a Stream is read.
type Config struct {
	Form Form
	// Memory is the run's budget, of which a Stream takes a part that input from a pipe leaves idle.
	Memory int64
	// OnlyReads says that nothing is restored, so a table's statements need not wait for their end.
	OnlyReads bool
}

// NewStream returns the script at in, which goes on with the pieces from next.
func NewStream(ctx context.Context, in *stream.Cursor, next func(context.Context) ([]byte, error), cfg Config) *Stream {
	s := &Stream{ctx: ctx, budget: int(min(cfg.Memory/4, maxHeldBytes))}
	if !cfg.OnlyReads {
		s.spill = &spill{}
	}
	in.Source = func() ([]byte, error) { return next(s.ctx) }
	source := func() ([]byte, error) { return in.Take(math.MaxInt64) }
	if start, _ := in.Peek(psql.SampleBytes); cfg.Form.NeedsDecoding(start) { // reading meets the error again
		source = stream.ReaderSource(cfg.Form.decode(in), decodedPiece)
	}
	s.reader = plain.NewReader(source, cfg.Form.Stated)
	return s
}

func (s *Stream) Next(ctx context.Context) (*plain.Entry, error) {
	s.ctx = ctx
	switch {
	case len(s.ahead) > 0:
		e := s.ahead[0]
		s.ahead = s.ahead[1:]
		return e, nil
	case s.ending != nil:
		return nil, s.ending
	}
	return s.reader.Next()
}

func (s *Stream) Hold(ctx context.Context, e *plain.Entry) (bool, error) {
	s.ctx = ctx
	held := s.find(e.TOC)
	if held == nil {
		var err error
		if held, err = s.hold(e); err != nil {
			return false, err
		}
	}
	s.holding = append(s.holding, held)
	return held.whole, nil
}

// hold reads as much of the latest entry's data as must wait, or fits into memory.
func (s *Stream) hold(e *plain.Entry) (*heldData, error) {
	if s.buffer == nil {
		s.buffer = make([]byte, 0, s.budget+s.budget/8)
	}
	start, held := len(s.buffer), &heldData{offset: e.Start}
	for !held.whole && len(s.buffer) < s.budget {
		piece, err := s.reader.Data()
		held.whole = container.AtEnd(err)
		if err != nil && !held.whole {
			return nil, err
		}
		s.buffer = append(s.buffer, piece...)
	}
	held.data = s.buffer[start:]
	held.size = int64(len(held.data))
	if s.spill != nil && e.Text.Data.Kind != psql.CopyRows && (e.Table != nil || s.reader.InDump()) {
		if err := s.readToTableEnd(e, held); err != nil {
			s.ahead, s.ending = nil, err
			return nil, err
		}
	}
	s.held.Store(e.TOC, held)
	return held, nil
}

// readToTableEnd makes sure that a dump is not cut among a table's statements. Unlike
// a COPY, they commit as they run, so the first must wait until the last has been seen.
func (s *Stream) readToTableEnd(e *plain.Entry, held *heldData) (err error) {
	s.spill.reuse() // the entries before this one have been read
	if !held.whole {
		if held.rest, err = s.spill.save(s.reader.Data); err != nil {
			return err
		}
	}
	for e.Table != nil {
		next, err := s.reader.Next()
		switch {
		case err != nil && !container.AtEnd(err) && s.reader.InOpenTable(e):
			return err
		case err != nil:
			s.ending = err
			return nil
		}
		s.ahead = append(s.ahead, next)
		if next.Table != e.Table {
			break
		}
		if next.HasData() {
			rest, err := s.spill.save(s.reader.Data)
			if err != nil {
				return err
			}
			s.held.Store(next.TOC, &heldData{offset: next.Start, rest: rest})
		}
	}
	return nil
}

func (s *Stream) Release() {
	for _, held := range s.holding {
		held.data = nil
		held.passed.Store(true)
	}
	s.holding, s.buffer = nil, s.buffer[:0]
}

func (s *Stream) find(e *archive.Entry) *heldData {
	value, _ := s.held.Load(e)
	held, _ := value.(*heldData)
	return held
}

func (s *Stream) Size(e *archive.Entry) (int64, bool) {
	if held := s.find(e); held != nil && held.whole {
		return held.size, true
	}
	return 0, false
}

func (s *Stream) Open(ctx context.Context, e *archive.Entry, watch container.Watcher) (container.Payloads, error) {
	held := s.find(e)
	if held == nil || held.passed.Load() {
		return nil, errPassed
	}
	unread := held.data
	in := stream.NewCursor(watch(func() ([]byte, error) {
		piece := unread
		unread = nil
		switch {
		case len(piece) > 0:
			return piece, nil
		case held.whole:
			return nil, io.EOF
		}
		held.passed.Store(true)
		if held.rest != nil {
			return held.rest()
		}
		s.ctx = ctx
		return s.reader.Data()
	}), held.offset)
	return newPayload(in, in, func() {}), nil
}

func (s *Stream) Swept() bool                                        { return false }
func (s *Stream) Info() plain.Info                                   { return s.reader.Info }
func (s *Stream) Expect(context.Context, []*archive.Entry) error     { return nil }
func (s *Stream) Locate([]*archive.Entry)                            {}
func (s *Stream) AwaitSizes(context.Context, []*archive.Entry) error { return nil }
func (s *Stream) Method() string                                     { return "reading front to back" }

// Close deletes the temporary file, if there is one.
func (s *Stream) Close() {
	if s.spill != nil {
		s.spill.close()
	}
}
