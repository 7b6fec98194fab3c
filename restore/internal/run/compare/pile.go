package compare

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/run/extsort"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
)

// pile sorts rows by their unit and two digests, and adds up those that have the same.
type pile struct {
	mu     sync.Mutex
	sorter *extsort.Sorter
	record []byte
	// long holds the rows that do not fit into a record.
	long     *forward.TempFile
	longSize int64
}

// label is what a pile is sorted by.
type label struct {
	unit     uint32
	key, row digest
}

// A record's rest is a count and a length. The row follows, or its offset if it is longer than this.
const longestInRecord = 3 << 10

var order = binary.BigEndian

func newPile(memory int64) *pile {
	return &pile{sorter: extsort.New(make([]byte, max(memory, 4*extsort.MinMemory)), forward.NewTempFile)}
}

func (p *pile) close() {
	if p.sorter.Close(); p.long != nil {
		_ = p.long.Close() // nothing in it is needed
	}
}

// add copies a row. count is positive for the dump's rows, and negative for the database's. Any goroutine may call it.
func (p *pile) add(l label, count int64, row []byte) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	record := order.AppendUint32(p.record[:0], l.unit)
	for _, word := range [...]uint64{l.key[0], l.key[1], l.row[0], l.row[1]} {
		record = order.AppendUint64(record, word)
	}
	keyEnd := len(record)
	if record = binary.AppendUvarint(binary.AppendVarint(record, count), uint64(len(row))); len(row) <= longestInRecord {
		p.record = append(record, row...)
	} else {
		p.record, err = order.AppendUint64(record, uint64(p.longSize)), p.addLong(row)
	}
	return cmp.Or(err, p.sorter.Add(p.record[:keyEnd], p.record[keyEnd:]))
}

func (p *pile) addLong(row []byte) (err error) {
	if p.long == nil {
		if p.long, err = forward.NewTempFile(); err != nil {
			return err
		}
	}
	_, err = p.long.WriteAt(row, p.longSize)
	p.longSize += int64(len(row))
	return err
}

// each lends, in order, one row of each label whose counts do not add up to nothing.
func (p *pile) each(ctx context.Context, use func(l label, count int64, row []byte) error) error {
	if err := p.sorter.Sort(); err != nil {
		return err
	}
	var key, stored []byte
	nextKey, rest, err := p.sorter.Next()
	for err == nil && ctx.Err() == nil {
		var total int64
		for key = append(key[:0], nextKey...); err == nil && bytes.Equal(nextKey, key); nextKey, rest, err = p.sorter.Next() {
			count, size := binary.Varint(rest)
			total, stored = total+count, append(stored[:0], rest[size:]...)
		}
		if total == 0 {
			continue
		}
		row, failed := p.rowOf(stored)
		if failed == nil {
			word := func(i int) uint64 { return order.Uint64(key[4+8*i:]) }
			failed = use(label{order.Uint32(key), digest{word(0), word(1)}, digest{word(2), word(3)}}, total, row)
		}
		if failed != nil {
			return failed
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cmp.Or(err, ctx.Err())
}

func (p *pile) rowOf(stored []byte) ([]byte, error) {
	length, size := binary.Uvarint(stored)
	if length <= longestInRecord {
		return stored[size:], nil
	}
	row := make([]byte, length)
	_, err := p.long.ReadAt(row, int64(order.Uint64(stored[size:])))
	return row, err
}
