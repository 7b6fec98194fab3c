package btree

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/pgrush/pgrush/restore/internal/page/heap"
)

// Order is how a column's values compare.
type Order uint8

// The orders.
const (
	Signed   Order = iota // integers, dates and times
	Unsigned              // bool and oid
	Float
	Bytes // uuid
	Enum
	Interval
	Text       // byte by byte
	PaddedText // the same, but for blanks at the end
)

// Column is one of an index's.
type Column struct {
	heap.Shape
	Order                           Order
	NotNull, Descending, NullsFirst bool
	// Wide gives a Signed column's key eight bytes, so that it compares with one of another size.
	Wide bool
	// Ranks holds the place of each of an Enum's values, by its OID.
	Ranks map[uint32]uint32
}

// A key is the values of an entry in a form whose bytes compare as the index orders them.
// No key is the start of another. A column that may be null starts with one of these.
const nullFirst, notNull, nullLast = 0, 1, 2

var be = binary.BigEndian

// AppendKey takes values as they are stored. It refuses text that is compressed or moved.
func AppendKey(key []byte, columns []Column, values [][]byte) (_ []byte, ok bool) {
	for i := range columns {
		c, stored := &columns[i], values[i]
		switch {
		case stored == nil && c.NotNull:
			return key, false
		case stored == nil && c.NullsFirst:
			key = append(key, nullFirst)
			continue
		case stored == nil:
			key = append(key, nullLast)
			continue
		case !c.NotNull:
			key = append(key, notNull)
		}
		start := len(key)
		if key, ok = c.appendValue(key, stored); !ok {
			return key, false
		}
		if c.Descending {
			for i := start; i < len(key); i++ {
				key[i] = ^key[i]
			}
		}
	}
	return key, true
}

// appendHigh appends the upper bytes of a number.
func appendHigh(key []byte, n uint64, size int) []byte {
	return be.AppendUint64(key, n)[:len(key)+size]
}

// loadHigh returns a stored number in the upper bytes of its result.
func loadHigh(stored []byte) uint64 {
	switch len(stored) {
	case 8:
		return le.Uint64(stored)
	case 4:
		return uint64(le.Uint32(stored)) << 32
	case 2:
		return uint64(le.Uint16(stored)) << 48
	}
	return uint64(stored[0]) << 56
}

const signBit = 1 << 63

func (c *Column) appendValue(key, stored []byte) (_ []byte, ok bool) {
	switch c.Order {
	case Signed:
		if c.Wide {
			return be.AppendUint64(key, uint64(int64(loadHigh(stored))>>(64-8*c.Size))^signBit), true
		}
		return appendHigh(key, loadHigh(stored)^signBit, c.Size), true
	case Unsigned:
		return appendHigh(key, loadHigh(stored), c.Size), true
	case Float:
		return appendHigh(key, floatKey(stored), c.Size), true
	case Bytes:
		return append(key, stored...), true
	case Enum:
		rank, ok := c.Ranks[le.Uint32(stored)]
		return be.AppendUint32(key, rank), ok
	case Interval:
		return appendSpan(key, stored), true
	}
	text, ok := heap.Payload(stored)
	if c.Order == PaddedText {
		text = bytes.TrimRight(text, " ")
	}
	return append(append(key, text...), 0), ok
}

// floatKey makes the two zeros equal, and all that is not a number the greatest.
func floatKey(stored []byte) uint64 {
	n := loadHigh(stored)
	f := math.Float64frombits(n)
	if len(stored) == 4 {
		f = float64(math.Float32frombits(le.Uint32(stored)))
	}
	switch {
	case math.IsNaN(f):
		return math.MaxUint64
	case f < 0:
		return ^n
	}
	return n | signBit
}

// appendSpan appends an interval's microseconds as 128 bits. A month counts as 30 days.
func appendSpan(key, stored []byte) []byte {
	const microsPerDay = 24 * 60 * 60 * 1_000_000
	micros, days := int64(le.Uint64(stored)), int64(int32(le.Uint32(stored[8:])))+30*int64(int32(le.Uint32(stored[12:])))
	high, low := bits.Mul64(uint64(days), microsPerDay)
	if days < 0 {
		high -= microsPerDay
	}
	low, carry := bits.Add64(low, uint64(micros), 0)
	return be.AppendUint64(be.AppendUint64(key, (high+carry+uint64(micros>>63))^signBit), low)
}

// keyLength returns how many bytes the column has at the start of a key.
func (c *Column) keyLength(key []byte) int {
	start, end := 0, byte(0)
	if !c.NotNull {
		if start = 1; key[0] != notNull {
			return 1
		}
	}
	if c.Order != Text && c.Order != PaddedText {
		return start + c.Size
	}
	if c.Descending {
		end = ^end
	}
	return start + bytes.IndexByte(key[start:], end) + 1
}
