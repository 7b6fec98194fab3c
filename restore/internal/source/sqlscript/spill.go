package sqlscript

import (
	"fmt"
	"io"

	"github.com/pierrec/lz4/v4"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
)

// spill is a temporary file for the statements that must wait and do not fit
// into memory. It is compressed, since they repeat much, and made on first use.
type spill struct {
	file   *forward.TempFile
	packer *lz4.Writer
	size   int64
}

// save takes all of a source, and returns one that gives the same bytes once.
func (s *spill) save(source stream.Source) (stream.Source, error) {
	if err := s.create(); err != nil {
		return nil, spillError(err)
	}
	out := io.NewOffsetWriter(s.file, s.size)
	s.packer.Reset(out)
	for {
		piece, err := source()
		if container.AtEnd(err) {
			break
		} else if err != nil {
			return nil, err
		}
		if _, err := s.packer.Write(piece); err != nil {
			return nil, spillError(err)
		}
	}
	if err := s.packer.Close(); err != nil {
		return nil, spillError(err)
	}
	length, _ := out.Seek(0, io.SeekCurrent) // asking cannot fail
	section := io.NewSectionReader(s.file, s.size, length)
	s.size += length
	return unpack(section), nil
}

// unpack holds its buffers only while it is being read.
func unpack(packed io.Reader) stream.Source {
	var source stream.Source
	return func() ([]byte, error) {
		if source == nil {
			source = stream.ReaderSource(lz4.NewReader(packed), decodedPiece)
		}
		piece, err := source()
		if err != nil {
			source = func() ([]byte, error) { return nil, err }
		}
		return piece, err
	}
}

func (s *spill) create() (err error) {
	if s.file != nil {
		return nil
	}
	if s.file, err = forward.NewTempFile(); err != nil {
		return err
	}
	s.packer = lz4.NewWriter(nil)
	return s.packer.Apply(lz4.BlockSizeOption(lz4.Block256Kb))
}

// reuse gives up all that has been saved, so that the file grows only to the largest table's size.
func (s *spill) reuse() {
	if s.size > 0 {
		s.file.Forget()
		s.size = 0
	}
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed
	}
}

func spillError(err error) error {
	return fmt.Errorf("a table's INSERT statements must wait until their end is seen, unless the dump is an uncompressed file: %w", err)
}
