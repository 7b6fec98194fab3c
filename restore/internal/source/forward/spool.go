package forward

import (
	"errors"
	"fmt"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
)

// A Spool is a temporary copy of forward-only input, which can be read anywhere.
type Spool struct {
	File *readahead.File

	temp *TempFile
}

// NewSpool copies the rest of in to a temporary file, where every byte keeps its offset.
func NewSpool(pool *readahead.Pool, in *stream.Cursor) (*Spool, error) {
	temp, err := NewTempFile()
	if err != nil {
		return nil, err
	}
	s := &Spool{temp: temp}
	end, err := temp.Copy(in.Offset(), in)
	switch {
	case err == nil:
		err = noRoom(temp.file.Truncate(end)) // there may have been nothing to copy
	case !errors.Is(err, ErrNoRoom):
		err = fmt.Errorf("could not read the archive at byte %d: %w", end, err)
	}
	if err == nil {
		s.File, err = pool.OpenFile(temp.file)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// Close deletes the copy. Close the pool first.
func (s *Spool) Close() error { return s.temp.Close() }
