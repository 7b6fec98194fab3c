package forward

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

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

// sealedPiece is how much is encrypted at once.
const sealedPiece = 256 << 10

// A TempFile holds a copy of some input. That may have come out of an encrypted backup,
// so the copy is encrypted too, with a key that is only ever in memory. One goroutine writes it.
type TempFile struct {
	file     *os.File
	nameless bool
	key      cipher.Block
	sealed   []byte
}

// NewTempFile makes one in $TMPDIR.
func NewTempFile() (*TempFile, error) {
	file, err := os.CreateTemp("", "pgrush-spool-")
	if err != nil {
		return nil, noRoom(err)
	}
	// Where an open file can lose its name, it cannot outlive even a killed process.
	t := &TempFile{file: file, nameless: os.Remove(file.Name()) == nil, sealed: make([]byte, sealedPiece)}
	t.Forget()
	return t, nil
}

// Forget gives up the content. It must come before a place is written again, since no key may cover two texts there.
func (t *TempFile) Forget() {
	key := make([]byte, 16)
	_, _ = rand.Read(key)         // it never fails
	t.key, _ = aes.NewCipher(key) // the length is one that AES has
}

// keyStream starts at an offset of the file.
func (t *TempFile) keyStream(offset int64) cipher.Stream {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	keys := cipher.NewCTR(t.key, counter[:])
	keys.XORKeyStream(skipped[:], skipped[:offset%aes.BlockSize])
	return keys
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
		if _, err := t.WriteAt(piece, offset); err != nil {
			return offset, err
		}
		offset += int64(len(piece))
	}
}

// WriteAt implements io.WriterAt.
func (t *TempFile) WriteAt(p []byte, offset int64) (written int, err error) {
	keys := t.keyStream(offset)
	for piece := range slices.Chunk(p, sealedPiece) {
		keys.XORKeyStream(t.sealed, piece)
		n, err := t.file.WriteAt(t.sealed[:len(piece)], offset+int64(written))
		if written += n; err != nil {
			return written, noRoom(err)
		}
	}
	return written, nil
}

// ReadAt is safe for concurrent use.
func (t *TempFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := t.file.ReadAt(p, offset)
	t.keyStream(offset).XORKeyStream(p, p[:n])
	return n, err
}

// Close deletes the file.
func (t *TempFile) Close() error {
	err := t.file.Close()
	if !t.nameless {
		err = errors.Join(err, os.Remove(t.file.Name()))
	}
	return err
}
