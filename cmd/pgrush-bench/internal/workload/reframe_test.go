package workload

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func appendInt(block []byte, n int) []byte {
	return binary.LittleEndian.AppendUint32(append(block, 0), uint32(n))
}

func appendBlock(blocks []byte, id int, chunks [][]byte) []byte {
	blocks = appendInt(append(blocks, tableBlock), id)
	for _, chunk := range chunks {
		blocks = append(appendInt(blocks, len(chunk)), chunk...)
	}
	return appendInt(blocks, 0)
}

func TestReframingKeepsDataAndEqualisesChunks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 40).Draw(t, "size")
		tables := rapid.SliceOf(rapid.SliceOf(rapid.SliceOfN(rapid.Byte(), 1, 100))).Draw(t, "tables")
		var input, want []byte
		for id, chunks := range tables {
			input = appendBlock(input, id, chunks)
			want = appendBlock(want, id, slices.Collect(slices.Chunk(bytes.Join(chunks, nil), size)))
		}
		var got bytes.Buffer
		if err := reframeBlocks(&got, bytes.NewReader(input), size); err != nil || !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("got %x and error %v, want %x", got.Bytes(), err, want)
		}
	})
}

func TestReframingRefusesCutAndForeignBlocks(t *testing.T) {
	block := appendBlock(nil, 7, [][]byte{[]byte("one\n"), []byte("two\n")})
	for length := 1; length < len(block); length++ {
		if err := reframeBlocks(io.Discard, bytes.NewReader(block[:length]), 3); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut to %d bytes: got %v", length, err)
		}
	}
	const largeObjectBlock = 3
	block[0] = largeObjectBlock
	if err := reframeBlocks(io.Discard, bytes.NewReader(block), 3); err == nil {
		t.Error("re-framed large objects as a table")
	}
}
