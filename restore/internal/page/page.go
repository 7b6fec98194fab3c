// Package page knows the frame that all of PostgreSQL's pages share. The packages
// beneath it fill pages: value encodes columns, heap packs rows, and btree builds indexes.
// None of them does I/O, and all write little-endian numbers with 8-byte alignment.
//
//	0        24           lower        upper                special   8192
//	| header | pointers → |    free    | ← items, aligned   | special |
//
// A pointer has four bytes: where its item is, how long that is, and that it is in use.
// The position in the WAL stays 0, since no record describes these pages.
package page

import "encoding/binary"

// The sizes, in bytes.
const (
	Size        = 8192
	HeaderSize  = 24
	PointerSize = 4
	MaxAlign    = 8
)

// The places of the header's fields.
const (
	checksumAt = 8
	flagsAt    = 10
	lowerAt    = 12
	upperAt    = 14
	specialAt  = 16
	versionAt  = 18
)

const (
	layoutVersion = 4
	allVisible    = 0x4
	// A pointer's 32 bits are 15 of offset, 2 of state and 15 of length.
	stateShift, lengthShift, offsetMask = 15, 17, 1<<15 - 1
	inUse                               = 1
)

var le = binary.LittleEndian

// Align rounds n up to a power of two.
func Align(n, to int) int { return (n + to - 1) &^ (to - 1) }

// Pad appends zeros until the length of what follows start is a multiple of to, which is at most MaxAlign.
func Pad(b []byte, start, to int) []byte {
	end := start + Align(len(b)-start, to)
	return le.AppendUint64(b, 0)[:end]
}

// Page is one block of a relation.
type Page [Size]byte

// At returns the nth page of a buffer.
func At(buffer []byte, n int) *Page { return (*Page)(buffer[n*Size:]) }

func (p *Page) field(at int) int       { return int(le.Uint16(p[at:])) }
func (p *Page) setField(at, value int) { le.PutUint16(p[at:], uint16(value)) }

// Init empties the page, and keeps some bytes at its end.
func (p *Page) Init(special int) {
	clear(p[:])
	p.setField(lowerAt, HeaderSize)
	p.setField(upperAt, Size-special)
	p.setField(specialAt, Size-special)
	p.setField(versionAt, Size|layoutVersion)
}

// Special returns the bytes that Init has kept.
func (p *Page) Special() []byte { return p[p.field(specialAt):] }

// Count returns the number of pointers.
func (p *Page) Count() int { return (p.field(lowerAt) - HeaderSize) / PointerSize }

// Free returns the room for one more item, beside its pointer. It may be negative.
func (p *Page) Free() int { return p.field(upperAt) - p.field(lowerAt) - PointerSize }

// Add makes room for an item that fits, and returns it zeroed.
func (p *Page) Add(length int) []byte {
	n := p.Count()
	p.Skip()
	return p.Put(n, length)
}

// Skip adds a pointer that Put or DropFirst deals with later.
func (p *Page) Skip() { p.setField(lowerAt, p.field(lowerAt)+PointerSize) }

// Put is Add for the nth pointer, counted from 0.
func (p *Page) Put(n, length int) []byte {
	upper := p.field(upperAt) - Align(length, MaxAlign)
	p.setField(upperAt, upper)
	le.PutUint32(p[HeaderSize+n*PointerSize:], uint32(upper|inUse<<stateShift|length<<lengthShift))
	return p[upper : upper+length]
}

// DropFirst removes a first pointer that was skipped.
func (p *Page) DropFirst() {
	lower := p.field(lowerAt)
	copy(p[HeaderSize:], p[HeaderSize+PointerSize:lower])
	clear(p[lower-PointerSize : lower])
	p.setField(lowerAt, lower-PointerSize)
}

// Item returns the nth item, or nil unless its pointer is in use and sound.
func (p *Page) Item(n int) []byte {
	pointer := le.Uint32(p[HeaderSize+n*PointerSize:])
	offset, length := int(pointer&offsetMask), int(pointer>>lengthShift)
	if pointer>>stateShift&3 != inUse || offset+length > Size {
		return nil
	}
	return p[offset : offset+length]
}

// SetAllVisible says that every transaction sees all rows of a heap page. The server takes that back at any change.
func (p *Page) SetAllVisible() { p.setField(flagsAt, allVisible) }

// IsAllVisible is also false for a page whose header makes no sense.
func (p *Page) IsAllVisible() bool {
	return p.field(flagsAt)&allVisible != 0 && p.field(lowerAt) <= Size
}

// AddressSize is that of a row's address: a block, and a pointer counted from 1.
const AddressSize = 6

// PutAddress writes one. The block's upper half comes first.
func PutAddress(to []byte, block uint32, pointer int) {
	le.PutUint32(to, block>>16|block<<16)
	le.PutUint16(to[4:], uint16(pointer))
}
