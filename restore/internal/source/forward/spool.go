package forward

import (
	"context"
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
	end, err := temp.Copy(in.Offset(), in)
	if err != nil {
		_ = temp.Close()
		if !errors.Is(err, ErrNoRoom) {
			err = fmt.Errorf("could not read the archive at byte %d: %w", end, err)
		}
		return nil, err
	}
	return temp.Spool(pool, end)
}

// Spool makes a Spool of the first size bytes. It takes the file over, even if it fails.
func (t *TempFile) Spool(pool *readahead.Pool, size int64) (_ *Spool, err error) {
	s := &Spool{temp: t}
	if err = noRoom(t.file.Truncate(size)); err == nil { // the end may never have been written
		s.File, err = pool.OpenSource(t.file.Name(), tempSource{t, size})
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

type tempSource struct {
	temp *TempFile
	size int64
}

func (s tempSource) Size() int64 { return s.size }

func (s tempSource) ReadRange(_ context.Context, p []byte, offset int64) (int, error) {
	return s.temp.ReadAt(p, offset)
}

// Close deletes the copy. Close the pool first.
func (s *Spool) Close() error { return s.temp.Close() }
