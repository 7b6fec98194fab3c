package copytext

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

const (
	endMarker = `\.`
	// holdBack is the tail of a full buffer that stays behind, because it may
	// turn out to be the end marker and the blank lines after it.
	holdBack = 8
	// MinBuffer is the smallest buffer that Fill can use.
	MinBuffer = 2 * holdBack
)

// Source lends the next bytes of a stream until the next call.
type Source interface {
	Next() ([]byte, error)
}

// Piece is a run of COPY data, without the end marker.
type Piece struct {
	Data     []byte
	FirstRow int64 // rows before this piece
	Rows     int64 // rows that end in it
	// MidRow says that a row outgrew the buffer and goes on in the next piece.
	MidRow bool
	Last   bool
}

// Cutter cuts one table's data.
type Cutter struct {
	source  Source
	carry   []byte // what the previous piece left behind
	pending []byte // the rest of what the source lent
	rows    int64
	ended   bool
}

// NewCutter returns a Cutter that reads from source.
func NewCutter(source Source) *Cutter { return &Cutter{source: source} }

// Fill copies the next piece into buf, which must not shrink between calls.
// After the last piece it returns empty ones.
func (c *Cutter) Fill(buf []byte) (Piece, error) {
	n := copy(buf, c.carry)
	c.carry = c.carry[:0]
	for n < len(buf) && !c.ended {
		if len(c.pending) == 0 {
			var err error
			if c.pending, err = c.source.Next(); errors.Is(err, io.EOF) {
				c.ended = true
			} else if err != nil {
				return Piece{}, err
			}
		}
		copied := copy(buf[n:], c.pending)
		c.pending, n = c.pending[copied:], n+copied
	}

	piece := Piece{FirstRow: c.rows, Last: c.ended}
	if c.ended {
		piece.Data = withoutMarker(buf[:n])
	} else {
		end := bytes.LastIndexByte(buf[:n-holdBack], '\n') + 1
		piece.MidRow = end == 0
		if piece.MidRow {
			end = n - holdBack
		}
		piece.Data, c.carry = buf[:end], append(c.carry, buf[end:n]...)
	}
	piece.Rows = int64(bytes.Count(piece.Data, []byte{'\n'}))
	c.rows += piece.Rows
	return piece, nil
}

// PushBack takes back any number of the latest rows, the first of which had firstRow before it.
func (c *Cutter) PushBack(rows []byte, firstRow int64) {
	if c.pending = slices.Concat(rows, c.carry, c.pending); c.ended {
		c.pending, c.source, c.ended = append(c.pending, endMarker...), ended{}, false
	}
	c.carry, c.rows = c.carry[:0], firstRow
}

type ended struct{}

func (ended) Next() ([]byte, error) { return nil, io.EOF }

func withoutMarker(data []byte) []byte {
	if rows, found := bytes.CutSuffix(bytes.TrimRight(data, "\r\n"), []byte(endMarker)); found {
		return rows
	}
	return data
}
