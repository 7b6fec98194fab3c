package stream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func pipelined() *Decoders {
	pool := NewDecoders(0)
	pool.Pipelined = true
	return pool
}

// manyRows is more blocks than a pipeline holds, and packs into many input buffers.
func manyRows() []byte {
	random := rand.New(rand.NewPCG(3, 4))
	var rows []byte
	for len(rows) < (pipelineBlocks+4)*128<<10 {
		rows = fmt.Appendf(rows, "%d\ta row of some length\t%x\n", len(rows), random.Uint32())
	}
	return rows
}

func TestAPipelineEndsCleanlyOnlyWhenWhole(t *testing.T) {
	data, random := manyRows(), rand.New(rand.NewPCG(5, 6))
	usual := compress(t, Zstd, data)
	for name, packed := range map[string][]byte{"usual": usual, "long": withWindow(bytes.Clone(usual), 24)} {
		pool := pipelined()
		cuts := []int{inputBufferSize, len(packed) - 1}
		for range 8 {
			cuts = append(cuts, 1+random.IntN(len(packed)-1))
		}
		for _, size := range cuts {
			if _, err := decode(t.Context(), pool, Zstd, packed[:size]); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%s cut to %d of %d bytes: got %v", name, size, len(packed), err)
			}
		}
		for _, stray := range []string{"x", "\x00\x00\x00\x00", "some more bytes"} {
			if _, err := decode(t.Context(), pool, Zstd, slices.Concat(packed, []byte(stray))); err == nil {
				t.Errorf("%s followed by %q ended cleanly", name, stray)
			}
		}
		failing := pool.Open(t.Context(), Zstd, io.MultiReader(bytes.NewReader(packed[:len(packed)/2]), iotest.ErrReader(iotest.ErrTimeout)))
		if _, err := io.Copy(io.Discard, failing); !errors.Is(err, iotest.ErrTimeout) {
			t.Errorf("%s from a reader that fails: got %v", name, err)
		}
		failing.Close()
		if got, err := decode(t.Context(), pool, Zstd, packed); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%s, with a decoder that has seen damage: got %d bytes and %v", name, len(got), err)
		}
	}
}

func TestAPipelineChecksAChecksum(t *testing.T) {
	data, pool := manyRows(), pipelined()
	w, err := zstd.NewWriter(nil, zstd.WithEncoderCRC(true))
	if err != nil {
		t.Fatal(err)
	}
	summed := w.EncodeAll(data, nil)
	summed[len(summed)-1] ^= 1
	unsummed := compress(t, Zstd, data)
	if _, err := decode(t.Context(), pool, Zstd, slices.Concat(unsummed, summed)); !errors.Is(err, zstd.ErrCRCMismatch) {
		t.Errorf("got %v after a frame that has none", err)
	}
	pool.SingleFrames = true
	if _, err := decode(t.Context(), pool, Zstd, unsummed); err != nil {
		t.Fatal(err)
	}
	if _, err := decode(t.Context(), pool, Zstd, summed); !errors.Is(err, zstd.ErrCRCMismatch) {
		t.Errorf("got %v after a stream that has none", err)
	}
}

func TestAPipelineReportsTheFirstFault(t *testing.T) {
	const frameHeader, blockHeader = 6, 3
	packed := compress(t, Zstd, manyRows())[:3*inputBufferSize]
	// The first block's sequences are damaged, which shows only after the reader has run ahead.
	size := int(binary.LittleEndian.Uint32(packed[frameHeader:]) & 0xffffff >> 3)
	packed[frameHeader+blockHeader+size-1] = 0
	d := pipelined().Open(t.Context(), Zstd, io.MultiReader(bytes.NewReader(packed), iotest.ErrReader(iotest.ErrTimeout)))
	defer d.Close()
	if _, err := io.Copy(io.Discard, d); err == nil || !strings.Contains(err.Error(), "is damaged") {
		t.Errorf("got %v", err)
	}
}

// The race detector sees a pipeline that reads on after Close.
func TestCloseTakesTheReaderBack(t *testing.T) {
	data, pool := manyRows(), pipelined()
	for _, size := range []int{1000, len(data)} {
		packed := compress(t, Zstd, data[:size])
		r := bytes.NewReader(packed)
		d := pool.Open(t.Context(), Zstd, r)
		if _, err := d.Read(make([]byte, 1)); err != nil || d.Pipelined() != (size == len(data)) {
			t.Fatalf("%d bytes: pipelined is %t, with %v", size, d.Pipelined(), err)
		}
		d.Close()
		r.Reset(packed)
	}
}
