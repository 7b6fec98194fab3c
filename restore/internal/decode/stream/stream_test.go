package stream

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestAdler32(t *testing.T) {
	for _, data := range [][]byte{noise(3<<20 + 7), bytes.Repeat([]byte{0xff}, 3<<20+7)} {
		for _, split := range []int{0, 1, 31, 32, 33, 5553, len(data)} {
			if got, want := updateAdler32(updateAdler32(1, data[:split]), data[split:]), adler32.Checksum(data); got != want {
				t.Errorf("split at %d: got %x, want %x", split, got, want)
			}
		}
		low, high := addGroups(7, 9, data[:adlerRun])
		if plainLow, plainHigh := addGroupsPlainly(7, 9, data[:adlerRun]); plainLow != low || plainHigh != high {
			t.Errorf("other processors get %d and %d, want %d and %d", plainLow, plainHigh, low, high)
		}
	}
}

func compress(tb testing.TB, codec Codec, data []byte, options ...zstd.EOption) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser
	var err error
	switch codec {
	case Zlib:
		w = zlib.NewWriter(&packed)
	case Gzip:
		w = gzip.NewWriter(&packed)
	case LZ4:
		lz := lz4.NewWriter(&packed)
		w, err = lz, lz.Apply(lz4.ChecksumOption(false), lz4.BlockSizeOption(lz4.Block64Kb))
	default:
		w, err = zstd.NewWriter(&packed, append(options, zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1))...)
	}
	if err == nil {
		_, err = w.Write(data)
		err = errors.Join(err, w.Close())
	}
	if err != nil {
		tb.Fatal(err)
	}
	return packed.Bytes()
}

func decode(ctx context.Context, pool *Decoders, codec Codec, packed []byte) ([]byte, error) {
	d := pool.Open(ctx, codec, bytes.NewReader(packed))
	defer d.Close()
	return io.ReadAll(d)
}

func TestOnlyAWholeStreamEndsCleanly(t *testing.T) {
	data := bytes.Repeat([]byte("a row\n"), 25000) // several blocks in each codec
	pool := NewDecoders(0)
	for _, codec := range []Codec{Zlib, Gzip, LZ4, Zstd} {
		packed := compress(t, codec, data)
		for size := 1; size < len(packed); size++ {
			if _, err := decode(t.Context(), pool, codec, packed[:size]); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%s cut to %d of %d bytes: got %v", codec, size, len(packed), err)
			}
		}
		for _, stray := range []string{"x", "\x00", "xy", "xyz", "\x00\x00\x00\x00", "\x00\x00x", "some more bytes"} {
			padding := codec == Gzip && strings.Trim(stray, "\x00") == ""
			if _, err := decode(t.Context(), pool, codec, append(bytes.Clone(packed), stray...)); (err == nil) != padding {
				t.Errorf("%s followed by %q: got %v", codec, stray, err)
			}
		}
		if _, err := decode(t.Context(), pool, codec, nil); (err != nil) != codec.Checksummed() {
			t.Errorf("an empty %s stream: got %v", codec, err)
		}
		if got, err := decode(t.Context(), pool, codec, packed); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%s, with a decoder that has seen damage: got %d bytes and %v", codec, len(got), err)
		}
	}
}

func TestGzipMembersAreJoined(t *testing.T) {
	first, empty, last := compress(t, Gzip, []byte("one ")), compress(t, Gzip, nil), compress(t, Gzip, []byte("two"))
	packed, pool := slices.Concat(first, empty, last), NewDecoders(0)
	for _, padding := range []int{0, 3 * inputBufferSize} {
		if got, err := decode(t.Context(), pool, Gzip, slices.Concat(packed, make([]byte, padding))); err != nil || string(got) != "one two" {
			t.Errorf("with %d zeros after them: got %q and %v", padding, got, err)
		}
	}
	for size := len(first) + len(empty) + 1; size < len(packed); size++ {
		if _, err := decode(t.Context(), pool, Gzip, packed[:size]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut to %d of %d bytes: got %v", size, len(packed), err)
		}
	}
	if _, err := decode(t.Context(), pool, Gzip, slices.Concat(first, make([]byte, 512), last)); err == nil {
		t.Error("a hole between two members went unseen")
	}
}

func TestAnAbandonedStreamHoldsUpNoOther(t *testing.T) {
	data := bytes.Repeat([]byte("a row\n"), 60000)
	type packing struct {
		codec  Codec
		packed []byte
	}
	all := []packing{{Zstd, withWindow(compress(t, Zstd, data), 27)}}
	for _, codec := range []Codec{Zlib, Gzip, LZ4, Zstd} {
		all = append(all, packing{codec, compress(t, codec, data)})
	}
	for _, first := range all {
		for _, second := range all {
			pool := NewDecoders(0)
			abandoned := pool.Open(t.Context(), first.codec, bytes.NewReader(first.packed))
			if _, err := abandoned.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			abandoned.Close()
			if got, err := decode(t.Context(), pool, second.codec, second.packed); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%s after %s: got %d bytes and %v", second.codec, first.codec, len(got), err)
			}
		}
	}
}

// withWindow rewrites the window that a streamed zstd frame asks for.
func withWindow(packed []byte, log int) []byte {
	packed[5] = byte(log-10) << 3
	return packed
}

func TestLongWindowsAreRationed(t *testing.T) {
	data := noise(300 << 10)
	large := withWindow(compress(t, Zstd, data), 27)
	small := withWindow(compress(t, Zstd, make([]byte, 300<<10)), 27)
	pool := NewDecoders(MaxWindow)
	first := pool.Open(t.Context(), Zstd, bytes.NewReader(large))
	if _, err := first.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}

	if got, err := decode(t.Context(), pool, Zstd, small); err != nil || len(got) != 300<<10 {
		t.Errorf("a small stream: got %d bytes and %v", len(got), err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := decode(ctx, pool, Zstd, large); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second long window did not wait: %v", err)
	}
	first.Close()
	if got, err := decode(t.Context(), pool, Zstd, large); err != nil || !bytes.Equal(got, data) {
		t.Errorf("after the first was closed: got %d bytes and %v", len(got), err)
	}
	if _, err := decode(t.Context(), pool, Zstd, withWindow(large, 28)); err == nil || !strings.Contains(err.Error(), "limit of 128 MiB") {
		t.Errorf("a window of 256 MiB: got %v", err)
	}
}

func appendInt(b []byte, size, value int) []byte {
	return append(binary.LittleEndian.AppendUint32(append(b, 0), uint32(value)), make([]byte, size-4)...)
}

func frame(intSize int, data []byte, length func() int) []byte {
	block := appendInt([]byte{tableBlock}, intSize, 42)
	for len(data) > 0 {
		n := min(length(), len(data))
		block, data = append(appendInt(block, intSize, n), data[:n]...), data[n:]
	}
	return appendInt(block, intSize, 0)
}

func cursorOver(contents []byte, pieceSize int) *Cursor {
	return NewCursor(ReaderSource(bytes.NewReader(contents), pieceSize), 0)
}

func TestBlockJoinsAnyChunking(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	data := noise(20000)
	for range 200 {
		intSize, longest, pieceSize := 4+4*random.IntN(2), 1<<random.IntN(13), 1+random.IntN(1<<random.IntN(14))
		block := frame(intSize, data, func() int { return 1 + random.IntN(longest) })
		in := cursorOver(slices.Concat(block, block), pieceSize)
		first, err := OpenBlock(in, intSize)
		if err == nil {
			_, err = io.ReadFull(first, make([]byte, random.IntN(len(data))))
			err = errors.Join(err, first.Skip())
		}
		if err != nil || in.Offset() != int64(len(block)) {
			t.Fatalf("skipped to %d of %d: %v", in.Offset(), len(block), err)
		}
		second, err := OpenBlock(in, intSize)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(second); err != nil || second.DumpID != 42 || !bytes.Equal(got, data) {
			t.Fatalf("chunks up to %d in pieces of %d: got %d bytes and %v", longest, pieceSize, len(got), err)
		}
	}
}

// transcript reads a block of any kind, and writes down all that happens.
func transcript(contents []byte, pieceSize int) string {
	in := cursorOver(contents, pieceSize)
	block, err := OpenBlock(in, 4)
	var text strings.Builder
	for err == nil {
		if _, err = io.Copy(&text, block); err == nil {
			var oid uint32
			oid, err = block.NextObject()
			fmt.Fprint(&text, oid)
		}
	}
	return fmt.Sprint(text.String(), in.Offset(), err)
}

// The fast path needs whole chunks in a piece, so one-byte pieces are an independent reading.
func FuzzChunks(f *testing.F) {
	table := frame(4, []byte("1\tone\n2\ttwo\n\\.\n\n\n"), func() int { return 6 })
	f.Add(table)
	f.Add(appendInt(append(appendInt([]byte{largeObjectBlock}, 4, 7), table[1:]...), 4, 0))
	f.Fuzz(func(t *testing.T, contents []byte) {
		if fast, slow := transcript(contents, 1<<12), transcript(contents, 1); fast != slow {
			t.Errorf("read whole: %q; byte by byte: %q", fast, slow)
		}
	})
}

func BenchmarkRowChunks(b *testing.B) {
	data := noise(1 << 20)
	block := frame(4, data, func() int { return 100 })
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		r, err := OpenBlock(NewCursor(func() ([]byte, error) { return block, nil }, 0), 4)
		if err == nil {
			_, err = io.ReadFull(r, data)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAdler32(b *testing.B) {
	data := noise(32 << 10)
	for name, sum := range map[string]func([]byte) uint32{"ours": func(p []byte) uint32 { return updateAdler32(1, p) }, "stdlib": adler32.Checksum} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				sum(data)
			}
		})
	}
}
