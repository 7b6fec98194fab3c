package copytext

import (
	"bytes"
	"errors"
	"fmt"
)

// Checker checks one table's data: that all rows have the same number of
// fields, and that the end marker comes last.
type Checker struct {
	columns int // 0 until known
	count   int64
	ended   bool

	// The line so far.
	tabs, length int
	start        [len(endMarker) + 1]byte
}

// NewChecker returns a Checker for rows of so many fields. If that is 0, the first row decides.
func NewChecker(fields int) *Checker { return &Checker{columns: fields} }

// Rows returns the number of sound rows so far.
func (c *Checker) Rows() int64 { return c.count }

// Feed takes the next piece, cut anywhere. It returns the first fault, and its index in the piece.
func (c *Checker) Feed(piece []byte) (int, error) {
	text, _, hasZero := bytes.Cut(piece, []byte{0})
	for at := 0; at < len(text); {
		line, _, whole := bytes.Cut(text[at:], []byte{'\n'})
		if c.length < len(c.start) {
			copy(c.start[c.length:], line)
		}
		c.length += min(len(line), len(c.start)+1) // only whether it is short matters
		c.tabs += bytes.Count(line, []byte{'\t'})
		if whole {
			if err := c.endLine(); err != nil {
				return at, err
			}
		}
		at += len(line) + 1
	}
	if hasZero {
		return len(text), fmt.Errorf("row %d holds a zero byte", c.count+1)
	}
	return 0, nil
}

func (c *Checker) endLine() error {
	columns, length := c.tabs+1, c.length
	c.tabs, c.length = 0, 0
	var short []byte
	if length <= len(c.start) {
		short = bytes.TrimSuffix(c.start[:length], []byte{'\r'})
		if c.ended && len(short) == 0 {
			return nil
		}
	}
	switch {
	case c.ended:
		return fmt.Errorf("data follows an end marker after row %d", c.count)
	case string(short) == endMarker:
		c.ended = true
		return nil
	case c.columns == 0:
		c.columns = columns
	case columns != c.columns:
		return fmt.Errorf("row %d has %d columns, not %d", c.count+1, columns, c.columns)
	}
	c.count++
	return nil
}

// End fails if the data must not stop here.
func (c *Checker) End() error {
	if !c.ended || c.length > 0 {
		return errors.New("the COPY data does not end with its end marker")
	}
	return nil
}
