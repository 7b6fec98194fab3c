package pages

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/restore/internal/page/heap"
)

// keyFile is a temporary copy of the columns that a table's indexes and foreign keys need, so that
// they do not each read the whole table from the disk. It has a record for each page:
//
//	| bytes | size, stored value | size, stored value | ... for each row; NULL has size 0
type keyFile struct {
	// mu keeps the file open while it is read.
	mu   sync.RWMutex
	file *os.File
	open *atomic.Int32

	places []int // of its columns among the table's, in order
	shapes []heap.Shape
	blocks uint32
	size   int64
}

// maxKeyFiles bounds the descriptors. Further tables are read themselves.
const maxKeyFiles = 256

// maxKeyColumns keeps the record of a page full of nulls within 64 KiB.
const maxKeyColumns = 64

const sizeBytes = 2

var le = binary.LittleEndian

// newKeyFile returns nil if a table gets none.
func (w *Writer) newKeyFile(t *Table) (*keyFile, error) {
	e := w.expected[t.step.Table.Name]
	if e == nil || e.keys.shapes != nil || w.keyFiles.Load() >= maxKeyFiles {
		return nil, nil
	}
	k := &e.keys
	for place, c := range t.columns {
		if k.shapes = append(k.shapes, c.Shape); c.typ == nil || !slices.Contains(e.columns, c.name) {
			continue
		}
		if _, _, err := c.asKey(); err == nil {
			k.places = append(k.places, place)
		}
	}
	if len(k.places) == 0 || len(k.places) > maxKeyColumns {
		return nil, nil
	}
	file, err := w.cfg.Files.Temporary()
	if err != nil {
		return nil, err
	}
	k.file, k.open, k.shapes = file, &w.keyFiles, k.shapes[:slices.Max(k.places)+1]
	k.open.Add(1)
	return k, nil
}

// appendRecords takes pages that have just been packed.
func (k *keyFile) appendRecords(to []byte, pages *heap.Pages) []byte {
	values := make([][]byte, len(k.shapes))
	for n := range pages.Count {
		p, start := page.At(pages.Buffer, n), len(to)
		to = le.AppendUint16(to, 0)
		for row := range p.Count() {
			heap.Values(p.Item(row), k.shapes, values)
			for _, place := range k.places {
				to = append(le.AppendUint16(to, uint16(len(values[place]))), values[place]...)
			}
		}
		le.PutUint16(to[start:], uint16(len(to)-start))
	}
	return to
}

// holds reports whether the file has some columns of a table that has kept its size.
func (k *keyFile) holds(t *storedTable, places []int) bool {
	return k.file != nil && k.blocks == t.blocks &&
		!slices.ContainsFunc(places, func(place int) bool { return !slices.Contains(k.places, place) })
}

func (k *keyFile) scan(ctx context.Context, places []int, use rowUser) error {
	const buffer = 256 << 10
	in := bufio.NewReaderSize(io.NewSectionReader(k.file, 0, k.size), buffer)
	all, picked := make([][]byte, len(k.shapes)), make([][]byte, len(places))
	for block := range k.blocks {
		record, err := in.Peek(sizeBytes)
		if err == nil {
			record, err = in.Peek(int(le.Uint16(record)))
		}
		if err != nil {
			return err
		}
		for rest, pointer := record[sizeBytes:], 1; len(rest) > 0; pointer++ {
			for _, place := range k.places {
				end := sizeBytes + int(le.Uint16(rest))
				if all[place], rest = rest[sizeBytes:end], rest[end:]; end == sizeBytes {
					all[place] = nil
				}
			}
			for i, place := range places {
				picked[i] = all[place]
			}
			if err := use(picked, block, pointer); err != nil {
				return err
			}
		}
		if _, _ = in.Discard(len(record)); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func (k *keyFile) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.file != nil {
		_ = k.file.Close() // nothing in it is needed
		k.file = nil
		k.open.Add(-1)
	}
}
