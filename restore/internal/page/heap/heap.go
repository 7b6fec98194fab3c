// Package heap packs COPY text into a table's pages, and reads the rows of such pages.
//
//	| xmin | xmax | command | own address | columns | flags | offset | null bits | values, each aligned |
//	0      4      8         12            18        20      22       23          offset
//
// Every row is frozen, so every transaction sees it, and every page says so. A value of up to 126
// bytes has a header of one byte and no alignment. A row of more than about 2 kB has its longest
// values compressed, or moved to the TOAST table (toast.go).
package heap

import (
	"encoding/binary"

	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/restore/internal/page/value"
)

// The places in a row's header.
const (
	addressAt = 12
	columnsAt = 18
	flagsAt   = 20
	offsetAt  = 22
	nullsAt   = 23
)

const (
	frozenTransaction = 2

	hasNull, hasVariable, hasExternal = 0x1, 0x2, 0x4
	// committedForGood says that the row is frozen, and that nothing has deleted it.
	committedForGood = 0x0100 | 0x0200 | 0x0800
	// columnsMask leaves out the flags of an updated row.
	columnsMask = 0x07FF

	maxRowBytes     = page.Size - 32
	maxRowsPerPage  = 291
	maxShortPayload = 126
)

var le = binary.LittleEndian

// Storage is what the server may do with a column's long values.
type Storage byte

// The kinds of storage, as pg_attribute spells them.
const (
	Plain    Storage = 'p' // nothing, not even a short header
	External Storage = 'e' // move them
	Extended Storage = 'x' // compress them, then move them
	Main     Storage = 'm' // the same, but only as a last resort
)

// Column is one of a table's, dropped ones included.
type Column struct {
	value.Type
	// Field is its place in a row of COPY text, or -1 if it is dropped.
	Field   int
	NotNull bool
	Storage Storage
	// MayBeKey says that an index may take its values. It takes compressed ones as they are.
	LZ4, MayBeKey bool
}

// Table is all that packing needs to know.
type Table struct {
	Columns []Column
	// Fields counts the columns that are not dropped.
	Fields     int
	FillFactor int
	// ToastTarget is the size that a long row is brought down to, or 0 for the usual.
	ToastTarget int
	// ToastOID is 0 if there is no TOAST table. NewValueID names a value in it, for any goroutine.
	ToastOID   uint32
	NewValueID func() uint32
	// IsValid checks the encoding of some rows.
	IsValid func(text []byte) bool
}

// Pages is a run of pages, whose place in their relation is not known yet.
type Pages struct {
	// Buffer has room for a whole number of pages.
	Buffer []byte
	Count  int

	last *page.Page
}

// Reset empties them.
func (ps *Pages) Reset() { ps.Count, ps.last = 0, nil }

// add returns room for a row, or nil if the buffer is full. A page keeps some bytes spare, but for its first row.
func (ps *Pages) add(length, spare int) []byte {
	if p := ps.last; p == nil || p.Free() < page.Align(length, page.MaxAlign)+spare || p.Count() == maxRowsPerPage {
		if ps.Count*page.Size == len(ps.Buffer) {
			return nil
		}
		ps.last = page.At(ps.Buffer, ps.Count)
		ps.last.Init(0)
		ps.last.SetAllVisible()
		ps.Count++
	}
	return ps.last.Add(length)
}

// Place gives each row its address, and returns the pages.
func (ps *Pages) Place(firstBlock uint32) []byte {
	for n := range ps.Count {
		p := page.At(ps.Buffer, n)
		for i := range p.Count() {
			page.PutAddress(p.Item(i)[addressAt:], firstBlock+uint32(n), i+1)
		}
	}
	return ps.Buffer[:ps.Count*page.Size]
}

func putHeader(row []byte, columns, flags, offset int) {
	_ = row[offsetAt]
	le.PutUint32(row, frozenTransaction)
	le.PutUint16(row[columnsAt:], uint16(columns))
	le.PutUint16(row[flagsAt:], uint16(flags|committedForGood))
	row[offsetAt] = byte(offset)
}

// BlocksPerMapPage is how many of a heap's pages one page of its visibility map covers, with two bits each.
const BlocksPerMapPage = (page.Size - page.HeaderSize) * 4

// FillMap makes a page of the visibility map, which says that some blocks are all visible and frozen.
func FillMap(p *page.Page, blocks int) {
	p.Init(0)
	bits := p[page.HeaderSize:]
	for i := range blocks / 4 {
		bits[i] = 0xFF
	}
	if blocks%4 > 0 {
		bits[blocks/4] = 1<<(blocks%4*2) - 1
	}
}
