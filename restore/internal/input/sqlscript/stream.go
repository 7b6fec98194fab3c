package sqlscript

import (
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/input/container"
	"github.com/pgrush/pgrush/restore/internal/plain"
	"github.com/pgrush/pgrush/restore/internal/psql"
	"github.com/pgrush/pgrush/restore/internal/stream"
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
}

// heldData is the data of one entry, or its start.
type heldData struct {
	offset, size int64
	data         []byte
	whole        bool
	passed       atomic.Bool // data is gone, or what follows it has been read
}

// NewStream returns the script at in, which goes on with the pieces from next.
// It takes a part of the memory budget that input from a pipe leaves idle.
func NewStream(ctx context.Context, in *stream.Cursor, next func(context.Context) ([]byte, error), memory int64) *Stream {
	s := &Stream{ctx: ctx, budget: int(min(memory/4, maxHeldBytes))}
	start, _ := in.Peek(psql.SampleBytes) // reading meets the error again
	wasUTF16, encoded := psql.IsUTF16(start), psql.NeedsDecoding(start)
	in.Source = func() ([]byte, error) { return next(s.ctx) }
	source := func() ([]byte, error) { return in.Take(math.MaxInt64) }
	if encoded {
		source = stream.ReaderSource(psql.Decode(in), decodedPiece)
	}
	s.reader = plain.NewReader(source, wasUTF16)
	return s
}

func (s *Stream) Next(ctx context.Context) (*plain.Entry, error) {
	s.ctx = ctx
	return s.reader.Next()
}

func (s *Stream) Hold(ctx context.Context, e *plain.Entry) (bool, error) {
	s.ctx = ctx
	if s.buffer == nil {
		s.buffer = make([]byte, 0, s.budget+s.budget/8)
	}
	start, held := len(s.buffer), &heldData{offset: e.Start}
	for !held.whole && len(s.buffer) < s.budget {
		piece, err := s.reader.Data()
		held.whole = container.AtEnd(err)
		if err != nil && !held.whole {
			return false, err
		}
		s.buffer = append(s.buffer, piece...)
	}
	held.data = s.buffer[start:]
	held.size = int64(len(held.data))
	s.held.Store(e.TOC, held)
	s.holding = append(s.holding, held)
	return held.whole, nil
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

func (s *Stream) Open(ctx context.Context, e *archive.Entry, watch container.Watcher) (container.Parts, error) {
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
		s.ctx = ctx
		return s.reader.Data()
	}), held.offset)
	return newPart(in, in, func() {}), nil
}

func (s *Stream) Swept() bool                                        { return false }
func (s *Stream) Info() plain.Info                                   { return s.reader.Info }
func (s *Stream) Expect(context.Context, []*archive.Entry) error     { return nil }
func (s *Stream) Locate([]*archive.Entry)                            {}
func (s *Stream) AwaitSizes(context.Context, []*archive.Entry) error { return nil }
func (s *Stream) Method() string                                     { return "reading front to back" }
func (s *Stream) Close()                                             {}
