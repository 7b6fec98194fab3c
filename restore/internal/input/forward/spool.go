package forward

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/stream"
)

// A Spool is a temporary copy of forward-only input, which can be read anywhere.
type Spool struct {
	File *readahead.File

	temp     *os.File
	nameless bool
}

// NewSpool copies the rest of in to a temporary file, where every byte keeps its offset.
func NewSpool(pool *readahead.Pool, in *stream.Cursor) (*Spool, error) {
	temp, err := os.CreateTemp("", "pgrush-spool-")
	if err != nil {
		return nil, spoolError(err)
	}
	// Where an open file can lose its name, it cannot outlive even a killed process.
	s := &Spool{temp: temp, nameless: os.Remove(temp.Name()) == nil}
	err = s.copy(in)
	if err == nil {
		s.File, err = pool.OpenFile(temp)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Spool) copy(in *stream.Cursor) error {
	for {
		offset := in.Offset()
		piece, err := in.Take(math.MaxInt64)
		if errors.Is(err, io.EOF) {
			return spoolError(s.temp.Truncate(offset))
		}
		if err != nil {
			return fmt.Errorf("could not read the archive at byte %d: %w", offset, err)
		}
		if _, err := s.temp.WriteAt(piece, offset); err != nil {
			return spoolError(err)
		}
	}
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("could not copy the archive to a temporary file: %w; set TMPDIR to a directory with room for it", err)
}

// Close deletes the copy. Close the pool first.
func (s *Spool) Close() error {
	err := s.temp.Close()
	if !s.nameless {
		err = errors.Join(err, os.Remove(s.temp.Name()))
	}
	return err
}
