package heap

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/restore/internal/page/value"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
)

// These, and a ValueError, say why a row is left to the server.
var (
	errEncoding = errors.New("it or a row near it needs its encoding checked or converted")
	errSpelling = errors.New("it is not written as pg_dump would")
	errLZ4      = errors.New("it needs lz4 for a value that may be a key, and the server's library makes those shorter")
	errTooLong  = errors.New("it does not fit into a page")
)

// ValueError is a value that its column's encoder refuses, or a null where none may be.
type ValueError struct{ Column int }

func (e ValueError) Error() string { return fmt.Sprintf("its column %d is in doubt", e.Column+1) }

// Packer fills pages with the rows of one table. One goroutine uses it at a time.
type Packer struct {
	// Heap's buffer is the caller's. Grow is given Toast's when that is full, and returns a longer copy.
	Heap, Toast Pages
	Grow        func([]byte) []byte

	table   *Table
	columns []packedColumn
	spare   int
	splits  copytext.Fields
	toaster toaster

	// The row at hand.
	fields [][]byte
	data   []byte
	flags  int
}

type packedColumn struct {
	Column
	encode value.Encoder
	// The row at hand has the value's bytes, or its payload, at data[start:end].
	start, end int
}

// Use prepares for a table, and keeps the buffers.
func (p *Packer) Use(t *Table) {
	if p.table == t {
		return
	}
	p.table, p.columns, p.spare = t, p.columns[:0], page.Size*(100-t.FillFactor)/100
	for _, c := range t.Columns {
		column := packedColumn{Column: c}
		if c.Field >= 0 {
			column.encode = c.NewEncoder()
		}
		p.columns = append(p.columns, column)
	}
	p.fields = make([][]byte, t.Fields)
}

// Pack starts new pages, and takes whole rows until the text ends, Heap is full, or a row is in doubt.
// It returns the bytes and the rows that it took, and the doubt.
func (p *Packer) Pack(text []byte) (taken, rows int, doubt error) {
	p.Heap.Reset()
	p.Toast.Reset()
	if !p.table.IsValid(text) {
		return 0, 0, errEncoding
	}
	for p.splits.Reset(text); taken < len(text); taken, rows = p.splits.Offset(), rows+1 {
		if !p.splits.Next(p.fields) {
			return taken, rows, errSpelling
		}
		if column := p.encodeRow(); column >= 0 {
			return taken, rows, ValueError{column}
		}
		offset, data := p.dataOffset(), p.data
		isLong := offset+len(data) > toastThreshold
		if isLong {
			if data = p.shorten(offset); offset+len(data) > maxRowBytes {
				return taken, rows, errTooLong
			}
			if slices.ContainsFunc(p.toaster.values, func(v longValue) bool {
				return v.tried && v.column.LZ4 && v.column.MayBeKey && v.column.Storage != External
			}) {
				return taken, rows, errLZ4
			}
		}
		row := p.Heap.add(offset+len(data), p.spare)
		if row == nil {
			break
		}
		putHeader(row, len(p.columns), p.flags, offset)
		if copy(row[offset:], data); p.flags&hasNull != 0 {
			p.putNulls(row[nullsAt:])
		}
		if isLong {
			p.storeMoved()
		}
	}
	return taken, rows, nil
}

// encodeRow returns the first column in doubt, or -1.
func (p *Packer) encodeRow() int {
	data, flags := p.data[:0], 0
	for i := range p.columns {
		c := &p.columns[i]
		var ok bool
		switch {
		case c.Field < 0 || p.fields[c.Field] == nil:
			c.start, ok = -1, !c.NotNull
			flags |= hasNull
		case c.Size != value.Variable:
			data = page.Pad(data, 0, c.Align)
			c.start = len(data)
			data, ok = c.encode(data, p.fields[c.Field])
		default:
			c.start = len(data) + 1
			data, ok = c.encode(append(data, 0), p.fields[c.Field])
			if size := len(data) - c.start; size <= maxShortPayload && c.Storage != Plain {
				data[c.start-1] = shortHeader(size)
			} else {
				data = c.lengthenHeader(data)
			}
			flags |= hasVariable
		}
		if c.end = len(data); !ok {
			return i
		}
	}
	p.data, p.flags = data, flags
	return -1
}

func shortHeader(payload int) byte { return byte((payload+1)<<1 | 1) }

// lengthenHeader moves the last value's payload, which has one byte before it, behind padding and a long header.
func (c *packedColumn) lengthenHeader(data []byte) []byte {
	var zeros [page.MaxAlign + value.LongHeader]byte
	header := page.Align(c.start-1, c.Align)
	data = slices.Insert(data, c.start, zeros[:header+value.LongHeader-c.start]...)
	value.PutLongHeader(data[header:])
	c.start = header + value.LongHeader
	return data
}

func (p *Packer) dataOffset() int {
	if p.flags&hasNull == 0 {
		return page.Align(nullsAt, page.MaxAlign)
	}
	return page.Align(nullsAt+(len(p.columns)+7)/8, page.MaxAlign)
}

// putNulls sets a bit for each column that is not null.
func (p *Packer) putNulls(bits []byte) {
	for i := range p.columns {
		if p.columns[i].start >= 0 {
			bits[i/8] |= 1 << (i % 8)
		}
	}
}
