package room

import (
	"bytes"
	"context"

	"github.com/pierrec/lz4/v4"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

const (
	sampleBytes = 4 << 20
	// rowBytes is a row's header and its pointer. indexBytes is its entry in a typical B-tree.
	rowBytes, indexBytes = 28, 24
	// longRow is where the server starts to compress.
	longRow = 2000
	// textPerByte is the most that a value's text is longer than its stored form, as for a timestamp.
	textPerByte = 3
)

// sample is some rows: their number, their size in the dump, and their size in a heap.
type sample struct{ rows, stored, expected, least int64 }

func (s *sample) add(other sample) {
	*s = sample{s.rows + other.rows, s.stored + other.stored, s.expected + other.expected, s.least + other.least}
}

func sampleOf(ctx context.Context, a *input.Archive, e *archive.Entry, size int64) sample {
	data, err := a.Open(ctx, e)
	if err != nil {
		return sample{}
	}
	defer func() { _ = data.Close() }()
	var text []byte
	var stored int64
	for len(text) < sampleBytes {
		piece, err := data.Next()
		if err != nil {
			stored = size
			break
		}
		text, stored = append(text, piece...), stored+data.StoredOfLast()
	}
	s := weigh(text)
	s.stored = stored
	return s
}

// weigh judges COPY text.
func weigh(text []byte) (s sample) {
	for row := range bytes.Lines(text) {
		values := int64(len(row) - len(`\N`+"\t")*bytes.Count(row, []byte(`\N`)))
		if len(row) > longRow {
			values = min(values, compressedSize(row))
		}
		s.add(sample{rows: 1, expected: rowBytes + values, least: rowBytes + max(values, 0)/textPerByte})
	}
	return s
}

// compressedSize uses one of the server's two methods. The other is about as good.
func compressedSize(row []byte) int64 {
	n, _ := lz4.CompressBlock(row, make([]byte, lz4.CompressBlockBound(len(row))), nil) // with that much room it cannot fail
	return int64(n)
}
