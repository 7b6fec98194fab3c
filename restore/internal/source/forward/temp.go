package forward

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
)

// ErrNoRoom marks the failure to make or to fill a temporary file.
var ErrNoRoom = errors.New("could not copy the input to a temporary file")

func noRoom(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w; set TMPDIR to a directory with room for it", ErrNoRoom, err)
}

// A TempFile holds a copy of some input. Only its owner can open it.
type TempFile struct {
	file     *os.File
	nameless bool
}

// NewTempFile makes one in $TMPDIR.
func NewTempFile() (*TempFile, error) {
	file, err := os.CreateTemp("", "pgrush-spool-")
	if err != nil {
		return nil, noRoom(err)
	}
	// Where an open file can lose its name, it cannot outlive even a killed process.
	return &TempFile{file: file, nameless: os.Remove(file.Name()) == nil}, nil
}

// Copy writes the rest of in at an offset, and returns where that ends.
func (t *TempFile) Copy(offset int64, in *stream.Cursor) (end int64, err error) {
	for {
		piece, err := in.Take(math.MaxInt64)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is damage, not the end
			return offset, nil
		} else if err != nil {
			return offset, err
		}
		if _, err := t.file.WriteAt(piece, offset); err != nil {
			return offset, noRoom(err)
		}
		offset += int64(len(piece))
	}
}

// WriteAt implements io.WriterAt.
func (t *TempFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := t.file.WriteAt(p, offset)
	return n, noRoom(err)
}

// ReadAt is safe for concurrent use.
func (t *TempFile) ReadAt(p []byte, offset int64) (int, error) { return t.file.ReadAt(p, offset) }

// Close deletes the file.
func (t *TempFile) Close() error {
	err := t.file.Close()
	if !t.nameless {
		err = errors.Join(err, os.Remove(t.file.Name()))
	}
	return err
}
