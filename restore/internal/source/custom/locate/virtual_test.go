package locate

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sort"
	"sync/atomic"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
)

// noise stands in for compressed data.
var noise = func() []byte {
	b := make([]byte, 1<<20+7)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(b)
	return b
}()

// A part is literal bytes, or count chunks of noise that are never stored.
type part struct {
	literal       []byte
	length, count int64
}

func chunks(length, count int64) part { return part{length: length, count: count} }

// block describes one data block: a table's chunks, or those of each large object.
type block struct {
	parts   []part
	objects []object
}

type object struct {
	oid   int64
	parts []part
}

func table(parts ...part) block { return block{parts: parts} }

// gzipTable has the chunks that zlib output is cut into.
func gzipTable(size int64) block { return table(chunks(4096, size/4101), chunks(1+size%4000, 1)) }

// unevenTable has chunks of about mean bytes, as zstd and lz4 write them.
func unevenTable(random *rand.Rand, mean, count int64) block {
	var b block
	for range count {
		b.parts = append(b.parts, chunks(mean*3/4+random.Int64N(mean/2+1)+1, 1))
	}
	return b
}

// spec describes an archive. Block i has dump ID 100+i.
type spec struct {
	blocks           []block
	offsets, trailer bool
	inserts          bool // the tables lack COPY's end marker
	intSize          int  // 4 if 0
}

func (s spec) intLen() int64 { return int64(max(s.intSize, 4)) + 1 }

func (s spec) integer(n int64) []byte {
	b := make([]byte, s.intLen())
	if n < 0 {
		b[0], n = 1, -n
	}
	binary.LittleEndian.PutUint32(b[1:], uint32(n))
	return b
}

// framed cuts data into chunks.
func (s spec) framed(data []byte, length int) part {
	b := []byte{}
	for chunk := range slices.Chunk(data, length) {
		b = append(append(b, s.integer(int64(len(chunk)))...), chunk...)
	}
	return part{literal: b}
}

// entries encodes the count and the entries, with a statistics entry last.
func (s spec) entries(starts []int64, isCopy bool) []byte {
	b := s.integer(int64(len(s.blocks) + 1))
	text := func(texts ...string) {
		for _, t := range texts {
			b = append(append(b, s.integer(int64(len(t)))...), t...)
		}
	}
	for i := range len(s.blocks) + 1 {
		desc, defn, copyStmt, hasData, state, offset := "TABLE DATA", "", "COPY t FROM stdin;\n", int64(1), byte(1), int64(0)
		switch {
		case i == len(s.blocks):
			desc, defn, copyStmt, hasData, state = "STATISTICS DATA", "SELECT 1;\n", "", 0, offsetNoData
		case s.blocks[i].objects != nil:
			desc, copyStmt = "BLOBS", ""
		case s.inserts:
			copyStmt = ""
		}
		if hasData == 1 && starts != nil {
			state, offset = offsetKnown, starts[i]
		}
		b = append(append(b, s.integer(int64(100+i))...), s.integer(hasData)...)
		text("0", "0", fmt.Sprint("t", i), desc)
		b = append(b, s.integer(int64(archive.Data))...)
		if !isCopy || hasData == 1 {
			text(defn)
		}
		text("", copyStmt, "public", "", "")
		b = append(b, s.integer(0)...)
		text("postgres", "false", "7")
		b = binary.LittleEndian.AppendUint64(append(append(b, s.integer(-1)...), state), uint64(offset))
	}
	return b
}

func (s spec) header() []byte {
	b := append([]byte("PGDMP"), 1, 16, 0, byte(s.intLen()-1), 8, 1, 1)
	b = append(b, bytes.Repeat(s.integer(1), 7)...)
	return append(b, bytes.Repeat(append(s.integer(2), "18"...), 3)...)
}

// virtualFile computes its bytes as they are read, and counts the reads.
type virtualFile struct {
	spec
	parts      []part
	positions  []int64
	size       int64
	boundaries []int64 // the truth
	toc        *archive.TOC

	gap, window int64
	remote      bool
	patches     map[int64][]byte
	onRead      func(offset int64) error

	reads, bytesRead, streamed, openStreams atomic.Int64
}

func (s spec) build(tb testing.TB) *virtualFile {
	tb.Helper()
	f := &virtualFile{spec: s, gap: 64 << 10, window: 2 << 20, patches: map[int64][]byte{}}
	add := func(parts ...part) {
		for _, p := range parts {
			if n := int64(len(p.literal)) + p.count*(s.intLen()+p.length); n > 0 {
				f.parts, f.positions, f.size = append(f.parts, p), append(f.positions, f.size), f.size+n
			}
		}
	}
	number := func(n int64) part { return part{literal: s.integer(n)} }
	add(part{literal: append(s.header(), s.entries(nil, false)...)})
	for i, b := range s.blocks {
		f.boundaries = append(f.boundaries, f.size)
		kind := byte(tableBlock)
		if b.objects != nil {
			kind = largeObjectBlock
		}
		add(part{literal: []byte{kind}}, number(int64(100+i)))
		add(b.parts...)
		for _, o := range b.objects {
			add(number(o.oid))
			add(o.parts...)
			add(number(0))
		}
		add(number(0))
	}
	f.boundaries = append(f.boundaries, f.size)
	if s.offsets {
		f.parts[0].literal = append(s.header(), s.entries(f.boundaries, false)...)
	}
	if s.trailer {
		add(part{literal: s.entries(f.boundaries, true)})
	}
	var err error
	if f.toc, err = archive.ReadTOC(bytes.NewReader(f.parts[0].literal)); err != nil {
		tb.Fatal(err)
	}
	return f
}

func (f *virtualFile) Size() int64 { return f.size }
func (f *virtualFile) Gap() int64  { return f.gap }

func (f *virtualFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.onRead != nil {
		if err := f.onRead(offset); err != nil {
			return 0, err
		}
	}
	n := max(min(int64(len(p)), f.size-offset), 0)
	f.reads.Add(1)
	// A disk reads whole pages.
	f.bytesRead.Add((offset+n+pageSize-1)/pageSize*pageSize - offset/pageSize*pageSize)
	f.fill(p[:n], offset)
	if n < int64(len(p)) {
		return int(n), io.EOF
	}
	return int(n), nil
}

func (f *virtualFile) fill(p []byte, offset int64) {
	k := sort.Search(len(f.positions), func(k int) bool { return f.positions[k] > offset }) - 1
	for rest, pos := p, offset; len(rest) > 0; {
		for k+1 < len(f.positions) && f.positions[k+1] <= pos {
			k++
		}
		part, at := f.parts[k], pos-f.positions[k]
		var from []byte
		switch within := at % (f.intLen() + part.length); {
		case part.literal != nil:
			from = part.literal[at:]
		case within < f.intLen():
			from = f.integer(part.length)[within:]
		default:
			from = noise[pos%int64(len(noise)):]
			from = from[:min(int64(len(from)), f.intLen()+part.length-within)]
		}
		n := copy(rest, from)
		rest, pos = rest[n:], pos+int64(n)
	}
	for at, patch := range f.patches {
		if at >= offset && at < offset+int64(len(p)) {
			copy(p[at-offset:], patch)
		} else if at < offset && offset-at < int64(len(patch)) {
			copy(p, patch[offset-at:])
		}
	}
}

func (f *virtualFile) contents() []byte {
	b := make([]byte, f.size)
	f.fill(b, 0)
	return b
}

func (f *virtualFile) Stream(offset int64) Stream {
	f.openStreams.Add(1)
	return &virtualStream{file: f, offset: offset}
}

type virtualStream struct {
	file   *virtualFile
	offset int64
	buffer []byte
}

func (s *virtualStream) Next(ctx context.Context) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s.buffer == nil {
		s.buffer = make([]byte, s.file.window)
	}
	n, err := s.file.ReadAt(s.buffer, s.offset)
	if n == 0 {
		return nil, err
	}
	s.offset += int64(n)
	s.file.streamed.Add(int64(n))
	return s.buffer[:n], nil
}

// Close spoils what was lent, as the pool's reuse of a window would.
func (s *virtualStream) Close() {
	clear(s.buffer)
	s.file.openStreams.Add(-1)
}

// locator returns a Locator that is closed, and checked for leaks, with the test.
func (f *virtualFile) locator(tb testing.TB, exact bool) *Locator {
	tb.Helper()
	l := New(f, f.toc, Config{Exact: exact, Remote: f.remote})
	tb.Cleanup(func() {
		l.Close()
		if n := f.openStreams.Load(); n != 0 {
			tb.Errorf("%d streams were left open", n)
		}
	})
	return l
}

// find checks boundary i, and waits until the search has stopped reading.
func (f *virtualFile) find(tb testing.TB, l *Locator, i int) {
	tb.Helper()
	if at, err := l.Await(tb.Context(), i); err != nil || at != f.boundaries[i] {
		tb.Fatalf("boundary %d is at %d, but was found at %d (%v)", i, f.boundaries[i], at, err)
	}
	l.walking.Wait()
}

// findAll checks every boundary, starting with the last block's.
func (f *virtualFile) findAll(tb testing.TB, exact bool) *Locator {
	tb.Helper()
	l := f.locator(tb, exact)
	f.find(tb, l, len(f.blocks)-1)
	for i := range f.boundaries {
		f.find(tb, l, i)
	}
	return l
}
