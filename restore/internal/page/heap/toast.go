package heap

import (
	"slices"

	"github.com/pierrec/lz4/v4"

	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/restore/internal/page/value"
)

// A long value takes one of two forms in its row. What is moved is cut into the rows
// (value id, number, bytes) of the TOAST table, whose index the server builds.
//
//	compressed   | long header | method, full size | compressed bytes |
//	moved        | 1 | 18 | full size | method, stored size | value id | TOAST table |
const (
	toastThreshold = 2032
	chunkBytes     = 1996
	pointerBytes   = 18
	// leastToasted is the size above which a value is worth replacing by a pointer.
	leastToasted = 24

	compressedFlag = 2
	lz4Method      = 1 << 30
)

// longValue is a variable column of a long row.
type longValue struct {
	column *packedColumn
	// stored is the payload, or else its method and size and then its compressed bytes.
	stored                   []byte
	tried, compressed, moved bool
	id                       uint32
}

type toaster struct {
	values       []longValue
	packed, data []byte
	pglz         pglz
	lz4          *lz4.Compressor
}

// shorten takes the steps that the server would, and returns the row's new values.
func (p *Packer) shorten(offset int) []byte {
	t := &p.toaster
	t.values, t.packed = t.values[:0], t.packed[:0]
	for i := range p.columns {
		if c := &p.columns[i]; c.start >= 0 && c.Size == value.Variable {
			t.values = append(t.values, longValue{column: c, stored: p.data[c.start:c.end]})
		}
	}
	target, mayMove := toastThreshold-offset, p.table.ToastOID != 0
	if p.table.ToastTarget > 0 {
		target = p.table.ToastTarget - offset
	}
	// each takes the longest values of some kinds in turn, for as long as the row is too long.
	each := func(target int, untried bool, kinds []Storage, step func(*longValue)) {
		for p.formedSize() > target {
			v := t.longest(untried, kinds)
			if v == nil {
				return
			}
			step(v)
		}
	}
	move := func(v *longValue) { v.moved, v.id = true, p.table.NewValueID() }
	usual, lastResort := []Storage{Extended, External}, []Storage{Main}
	each(target, true, usual, func(v *longValue) {
		if t.compress(v); mayMove && v.size() > target {
			move(v)
		}
	})
	if mayMove {
		each(target, false, usual, move)
	}
	each(target, true, lastResort, t.compress)
	if mayMove {
		each(maxRowBytes-offset, false, lastResort, move)
	}
	return p.form()
}

func (t *toaster) longest(untried bool, kinds []Storage) (longest *longValue) {
	size := leastToasted
	for i := range t.values {
		if v := &t.values[i]; v.size() > size && (!untried || !v.tried) && slices.Contains(kinds, v.column.Storage) {
			longest, size = v, v.size()
		}
	}
	return longest
}

func (v *longValue) isShort() bool {
	return !v.compressed && len(v.stored) <= maxShortPayload && v.column.Storage != Plain
}

// size is that in the row, without padding.
func (v *longValue) size() int {
	switch {
	case v.moved:
		return pointerBytes
	case v.isShort():
		return 1 + len(v.stored)
	}
	return value.LongHeader + len(v.stored)
}

func (v *longValue) method() uint32 {
	if v.compressed && v.column.LZ4 {
		return lz4Method
	}
	return 0
}

func (t *toaster) compress(v *longValue) {
	if v.tried = true; v.column.Storage == External {
		return
	}
	start, raw := len(t.packed), v.stored
	packed := le.AppendUint32(t.packed, 0)
	if v.column.LZ4 {
		packed, v.compressed = t.appendLZ4(packed, raw)
	} else {
		packed, v.compressed = t.pglz.append(packed, raw)
	}
	// Its longer header and its padding must not eat up the gain.
	if v.compressed = v.compressed && len(packed)-start+value.LongHeader < len(raw)-2; v.compressed {
		le.PutUint32(packed[start:], uint32(len(raw))|v.method())
		t.packed, v.stored = packed, packed[start:]
	}
}

func (t *toaster) appendLZ4(to, raw []byte) ([]byte, bool) {
	if t.lz4 == nil {
		t.lz4 = new(lz4.Compressor)
	}
	to = slices.Grow(to, len(raw))
	n, err := t.lz4.CompressBlock(raw, to[len(to):len(to)+len(raw)])
	return to[:len(to)+n], err == nil && n > 0
}

func (p *Packer) formedSize() (size int) {
	values := p.toaster.values
	for i := range p.columns {
		switch c := &p.columns[i]; {
		case c.start < 0:
		case c.Size != value.Variable:
			size = page.Align(size, c.Align) + c.Size
		default:
			if !values[0].moved && !values[0].isShort() {
				size = page.Align(size, c.Align)
			}
			size, values = size+values[0].size(), values[1:]
		}
	}
	return size
}

func (p *Packer) form() []byte {
	data, values := p.toaster.data[:0], p.toaster.values
	for i := range p.columns {
		switch c := &p.columns[i]; {
		case c.start < 0:
		case c.Size != value.Variable:
			data = append(page.Pad(data, 0, c.Align), p.data[c.start:c.end]...)
		default:
			data, values = p.appendLong(data, &values[0]), values[1:]
		}
	}
	p.toaster.data = data
	return data
}

func (p *Packer) appendLong(data []byte, v *longValue) []byte {
	switch {
	case v.moved:
		p.flags |= hasExternal
		data = le.AppendUint32(append(data, 1, pointerBytes), uint32(v.column.end-v.column.start+value.LongHeader))
		return le.AppendUint32(le.AppendUint32(le.AppendUint32(data, uint32(len(v.stored))|v.method()), v.id), p.table.ToastOID)
	case v.isShort():
		return append(append(data, shortHeader(len(v.stored))), v.stored...)
	}
	header := uint32(v.size()) << 2
	if v.compressed {
		header |= compressedFlag
	}
	return append(le.AppendUint32(page.Pad(data, 0, v.column.Align), header), v.stored...)
}

// storeMoved follows once the row has its place.
func (p *Packer) storeMoved() {
	const offset, columns, chunkAt = 24, 3, 24 + 8
	for _, v := range p.toaster.values {
		if !v.moved {
			continue
		}
		number := uint32(0)
		for chunk := range slices.Chunk(v.stored, chunkBytes) {
			length := chunkAt + value.LongHeader + len(chunk)
			row := p.Toast.add(length, 0)
			if row == nil {
				p.Toast.Buffer, p.Toast.last = p.Grow(p.Toast.Buffer), nil
				row = p.Toast.add(length, 0)
			}
			putHeader(row, columns, hasVariable, offset)
			le.PutUint32(row[offset:], v.id)
			le.PutUint32(row[offset+4:], number)
			value.PutLongHeader(row[chunkAt:])
			copy(row[chunkAt+value.LongHeader:], chunk)
			number++
		}
	}
}
