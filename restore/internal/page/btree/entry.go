package btree

import (
	"bytes"

	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/restore/internal/page/value"
)

// An entry is aligned like a row. The six bytes at its start have three meanings.
//
//	plain     | row's address                   | flags, size | null bits | values |
//	posting   | where the addresses are, count  | flags, size | null bits | values | addresses |
//	pivot     | child, number of values         | flags, size | null bits | values | an address, if they do not tell the sides apart |
const (
	infoAt, nullsAt         = 6, 8
	plainHeader, nullHeader = 8, 16

	isSpecial, hasVariable, hasNull = 0x2000, 0x4000, 0x8000
	flagsMask                       = isSpecial | hasVariable | hasNull

	pivotHasAddress, isPosting = 0x1000, 0x2000

	// maxValueBytes is where the server starts to compress a key.
	maxValueBytes = 510
	// MaxEntryBytes bounds the room that a page must keep for its high key.
	MaxEntryBytes = 528
	// maxPostingBytes is a tenth of a page, as in the server's builds.
	maxPostingBytes = 812
)

// AppendEntry appends the plain entry for a row. It refuses values that are too long.
func AppendEntry(to []byte, columns []Column, values [][]byte, block uint32, pointer int) (_ []byte, ok bool) {
	start, flags, present := len(to), 0, uint64(0)
	for i, stored := range values {
		if stored == nil {
			flags = hasNull
		} else {
			present |= 1 << i
		}
	}
	if to = le.AppendUint64(to, 0); flags != 0 {
		to = le.AppendUint64(to, present)
	}
	for i, stored := range values {
		if stored == nil {
			continue
		}
		c := &columns[i]
		if c.Size != value.Variable || stored[0]&1 == 0 {
			to = page.Pad(to, start, c.Align)
		}
		if to = append(to, stored...); c.Size == value.Variable {
			if flags |= hasVariable; len(stored) > maxValueBytes {
				return to, false
			}
		}
	}
	to = page.Pad(to, start, page.MaxAlign)
	page.PutAddress(to[start:], block, pointer)
	le.PutUint16(to[start+infoAt:], uint16(flags|(len(to)-start)))
	return to, len(to)-start <= MaxEntryBytes
}

func flagsOf(entry []byte) int { return int(le.Uint16(entry[infoAt:])) & flagsMask }

// makeSpecial turns an entry into a pivot or a posting of its slice's length.
func makeSpecial(entry []byte, block uint32, count int) {
	page.PutAddress(entry, block, count)
	le.PutUint16(entry[infoAt:], uint16(flagsOf(entry)|isSpecial|len(entry)))
}

// appendPivot appends the shortest pivot that is above the left group and not above the right.
func appendPivot(to []byte, columns []Column, left, right *group) []byte {
	entry, start := right.entry, len(to)
	end, kept, differs := plainHeader, 0, false
	if flagsOf(entry)&hasNull != 0 {
		end = nullHeader
	}
	for at := 0; kept < len(columns) && !differs; kept++ {
		c := &columns[kept]
		length := c.keyLength(right.key[at:])
		differs, at = !bytes.HasPrefix(left.key[at:], right.key[at:at+length]), at+length
		switch {
		case flagsOf(entry)&hasNull != 0 && entry[nullsAt+kept/8]&(1<<(kept%8)) == 0:
		case c.Size != value.Variable:
			end = page.Align(end, c.Align) + c.Size
		case entry[end]&1 == 1:
			end += int(entry[end] >> 1)
		default:
			end = page.Align(end, c.Align)
			end += int(le.Uint32(entry[end:]) >> 2)
		}
	}
	to = page.Pad(append(to, entry[:end]...), start, page.MaxAlign)
	if !differs {
		to = append(append(to, 0, 0), left.addresses[len(left.addresses)-page.AddressSize:]...)
		kept |= pivotHasAddress
	}
	makeSpecial(to[start:], 0, kept)
	return to
}
