package stream

import (
	"errors"
	"io"
	"math"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// ErrCut reports input that ends too soon. It wraps io.ErrUnexpectedEOF.
var ErrCut error = cutError("the archive is cut short")

type cutError string

func (e cutError) Error() string      { return string(e) }
func (cutError) Is(target error) bool { return target == diag.ErrDamaged }
func (cutError) Unwrap() error        { return io.ErrUnexpectedEOF }

// Source lends the next piece of some input until the next call, or returns io.EOF.
type Source func() ([]byte, error)

// ReaderSource reads r in pieces of up to size bytes.
func ReaderSource(r io.Reader, size int) Source {
	buffer := make([]byte, size)
	return func() ([]byte, error) {
		n, err := io.ReadAtLeast(r, buffer, 1)
		return buffer[:n], err
	}
}

// Cursor is a position in a Source. An error from the Source consumes nothing,
// so reading can go on after a cancelled wait.
type Cursor struct {
	Source Source

	piece []byte // what is being read: lent by the Source, or joined
	used  int    // how much of piece is consumed
	base  int64  // the offset of piece[0]
	// When Peek must cross the end of a piece, it copies the bytes into joined.
	// The rest of the Source's last piece then waits in queued.
	joined, queued []byte
}

// NewCursor returns a cursor over source, whose first byte has the given offset.
func NewCursor(source Source, offset int64) *Cursor {
	return &Cursor{Source: source, base: offset}
}

// Offset is that of the next unread byte.
func (c *Cursor) Offset() int64 { return c.base + int64(c.used) }

// fetch returns the next piece that is not empty.
func (c *Cursor) fetch() (piece []byte, err error) {
	piece, c.queued = c.queued, nil
	for len(piece) == 0 {
		piece, err = c.Source()
		if err != nil {
			return nil, err
		}
	}
	return piece, nil
}

// available returns at least one unread byte.
func (c *Cursor) available() ([]byte, error) {
	if c.used == len(c.piece) {
		c.base, c.piece, c.used = c.Offset(), nil, 0
		piece, err := c.fetch()
		if err != nil {
			return nil, err
		}
		c.piece = piece
	}
	return c.piece[c.used:], nil
}

// Peek returns at least n bytes without consuming them, or fewer and an error.
func (c *Cursor) Peek(n int) ([]byte, error) {
	rest, err := c.available()
	if err != nil || len(rest) >= n {
		return rest, err
	}
	c.joined = append(c.joined[:0], rest...)
	c.base, c.piece, c.used = c.Offset(), c.joined, 0
	for len(c.piece) < n {
		piece, err := c.fetch()
		if err != nil {
			return c.piece, err
		}
		needed := min(len(piece), n-len(c.piece))
		c.joined = append(c.joined, piece[:needed]...)
		c.piece, c.queued = c.joined, piece[needed:]
	}
	return c.piece, nil
}

// Take consumes between 1 and limit bytes, and lends them until the next call.
func (c *Cursor) Take(limit int64) ([]byte, error) {
	rest, err := c.available()
	rest = rest[:min(int64(len(rest)), limit)]
	c.used += len(rest)
	return rest, err
}

// Read copies from a single piece.
func (c *Cursor) Read(p []byte) (int, error) {
	piece, err := c.Take(int64(len(p)))
	return copy(p, piece), err
}

// Unread gives back the last n bytes of the latest Read.
func (c *Cursor) Unread(n int) { c.used -= n }

// SkipTo consumes everything before offset.
func (c *Cursor) SkipTo(offset int64) error {
	for c.Offset() < offset {
		if _, err := c.Take(offset - c.Offset()); err != nil {
			return cutIfEOF(err)
		}
	}
	return nil
}

// Int reads one of the archive's integers: a sign byte, then size bytes of
// magnitude. It consumes nothing if it fails.
func (c *Cursor) Int(size int) (int64, error) {
	raw, err := c.Peek(1 + size)
	if err != nil {
		return 0, cutIfEOF(err)
	}
	var value uint64
	valid := raw[0] <= 1
	for i, b := range raw[1 : 1+size] {
		value |= uint64(b) << (8 * i)
		valid = valid && (i < 4 || b == 0)
	}
	if !valid || value > math.MaxUint32 {
		return 0, diag.Damagef("found the bytes % x where a number belongs", raw[:1+size])
	}
	c.used += 1 + size
	if raw[0] != 0 {
		return -int64(value), nil
	}
	return int64(value), nil
}

// cutIfEOF is for a place where the input must go on.
func cutIfEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return ErrCut
	}
	return err
}

// Section is the bytes from a cursor's position up to End.
type Section struct {
	In  *Cursor
	End int64
}

// Take is Cursor.Take within the section. It gives io.EOF at End, and ErrCut before it.
func (s *Section) Take(limit int64) ([]byte, error) {
	left := s.End - s.In.Offset()
	if left <= 0 {
		return nil, io.EOF
	}
	piece, err := s.In.Take(min(left, limit))
	return piece, cutIfEOF(err)
}

func (s *Section) Read(p []byte) (int, error) {
	piece, err := s.Take(int64(len(p)))
	return copy(p, piece), err
}
