package custom

import (
	"bytes"
	"fmt"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/container"
)

// Stream is a custom archive that can only be read forward.
type Stream struct {
	options container.Options
	toc     *archive.TOC
	in      *stream.Cursor
	block   *stream.Block // the one that in has reached
}

// NewStream takes a cursor that stands just after the table of contents.
func NewStream(o container.Options, toc *archive.TOC, in *stream.Cursor) *Stream {
	return &Stream{options: o, toc: toc, in: in}
}

func (s *Stream) Seek(e *archive.Entry, finish func() error, release func()) (container.Payloads, error) {
	for {
		if err := s.skipBlock(); err != nil {
			return nil, err
		}
		start := s.in.Offset()
		block, err := stream.OpenBlock(s.in, s.toc.IntSize)
		if err != nil {
			return nil, fmt.Errorf("at byte %d: %w", start, err)
		}
		s.block = block
		if block.DumpID != e.DumpID {
			continue
		}
		parts, err := newBlockPayloads(s.toc, e, block, s.in, start)
		if err != nil {
			return nil, err
		}
		parts.release = release
		parts.finish = func() error {
			if block.LargeObjects && s.atZeros() {
				return diag.Damagef("zero bytes have replaced the rest of the data")
			}
			return finish()
		}
		return parts, nil
	}
}

// skipBlock passes over what is unread of the current block.
func (s *Stream) skipBlock() error {
	if s.block == nil {
		return nil
	}
	err := s.block.Skip()
	if err == nil {
		return nil
	}
	for _, e := range s.toc.Entries {
		if e.DumpID == s.block.DumpID {
			return &container.DataError{Entry: e, Offset: s.in.Offset(), Err: err}
		}
	}
	return fmt.Errorf("at byte %d, in the block of entry %d: %w", s.in.Offset(), s.block.DumpID, err)
}

// atZeros tells a true end of large objects, which have no end marker, from a
// zero-filled stretch. Neither a block nor a second table of contents starts with zeros alone.
func (s *Stream) atZeros() bool {
	zeros := make([]byte, 1+s.toc.IntSize)
	next, _ := s.in.Peek(len(zeros)) // the next read meets any error again
	return bytes.HasPrefix(next, zeros)
}

func (s *Stream) Reopen(file *readahead.File) container.Container {
	options := s.options
	options.Remote = false // the copy is local
	return NewFile(options, s.toc, file)
}
