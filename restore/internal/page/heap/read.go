package heap

import (
	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/restore/internal/page/value"
)

// Shape is how a column lies in a row.
type Shape struct{ Size, Align int }

// Values finds the first columns of a row, as they are stored: a variable one with its header, and NULL as nil.
// It refuses a row that has been updated, or that is older than one of the columns.
func Values(row []byte, shapes []Shape, values [][]byte) (ok bool) {
	if len(row) < nullsAt {
		return false
	}
	columns, at := int(le.Uint16(row[columnsAt:])), int(row[offsetAt])
	if columns > columnsMask || columns < len(shapes) || at > len(row) {
		return false
	}
	var present []byte
	if row[flagsAt]&hasNull != 0 {
		present = row[nullsAt:]
	}
	for i, shape := range shapes {
		if present != nil && present[i/8]&(1<<(i%8)) == 0 {
			values[i] = nil
			continue
		}
		size := shape.Size
		// Padding is zero, and a short header never is.
		if size != value.Variable || at >= len(row) || row[at]&1 == 0 {
			at = page.Align(at, shape.Align)
		}
		if size == value.Variable && at < len(row) {
			size = storedSize(row[at:])
		}
		if size <= 0 || at+size > len(row) {
			return false
		}
		values[i], at = row[at:at+size], at+size
	}
	return true
}

func storedSize(stored []byte) int {
	switch {
	case stored[0] == 1:
		return pointerBytes
	case stored[0]&1 == 1:
		return int(stored[0] >> 1)
	case len(stored) < value.LongHeader:
		return 0
	}
	return int(le.Uint32(stored) >> 2)
}

// Payload returns that of a variable value, unless it is compressed or moved.
func Payload(stored []byte) (_ []byte, ok bool) {
	switch {
	case stored[0] == 1 || stored[0]&3 == compressedFlag:
		return nil, false
	case stored[0]&1 == 1:
		return stored[1:], true
	}
	return stored[value.LongHeader:], true
}
