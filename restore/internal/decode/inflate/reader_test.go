package inflate

import (
	"bufio"
	"bytes"
	stdflate "compress/flate"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/flate"
	"go.uber.org/goleak"
	"golang.org/x/sync/semaphore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// kinds make about size bytes of data, each of which packs in its own way.
var kinds = map[string]func(random *rand.Rand, size int) []byte{
	"rows": rows,
	"noise": func(random *rand.Rand, size int) []byte {
		return fill(size, func() byte { return byte(random.Uint32()) })
	},
	"long codes": func(random *rand.Rand, size int) []byte {
		return fill(size, func() byte { return byte(16*bits.TrailingZeros32(random.Uint32()) + random.IntN(16)) })
	},
	"runs": func(random *rand.Rand, size int) (data []byte) {
		for len(data) < size {
			unit := fill(1+random.IntN(40), func() byte { return byte(random.IntN(8)) })
			data = append(data, bytes.Repeat(unit, 1+random.IntN(40))...)
		}
		return data
	},
	"zeros": func(_ *rand.Rand, size int) []byte { return make([]byte, 8*size) },
	// This is stored as it is, so its block headers are false starts.
	"packed": func(random *rand.Rand, size int) []byte { return pack(rows(random, 2*size), 3000, 1) },
}

func fill(size int, next func() byte) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = next()
	}
	return data
}

func rows(random *rand.Rand, size int) (data []byte) {
	for len(data) < size {
		data = fmt.Appendf(data, "%d\torder shipped to %x\t%*s\n", len(data), random.Uint32(), random.IntN(90), "\\N")
	}
	return data
}

type compressor interface {
	io.WriteCloser
	Flush() error
}

// write flushes after every so many bytes. It cannot fail, since the output is in memory.
func write(w compressor, data []byte, flushEvery int) {
	for part := range slices.Chunk(data, flushEvery) {
		_, _ = w.Write(part)
		_ = w.Flush()
	}
}

func pack(data []byte, flushEvery, level int) []byte {
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, level)
	write(w, data, flushEvery)
	_ = w.Close()
	return packed.Bytes()
}

// variedStream joins stretches of every kind, from two compressors at several levels.
// Frequent flushes give fixed blocks and empty stored ones.
func variedStream(random *rand.Rand) []byte {
	names := []string{"rows", "rows", "rows", "noise", "long codes", "runs", "zeros", "packed"}
	var packed bytes.Buffer
	var data []byte
	var w compressor
	for range 8 {
		name, window := names[random.IntN(len(names))], data[max(0, len(data)-windowSize):]
		level := []int{flate.HuffmanOnly, flate.NoCompression, 1, 2, 5, 6}[random.IntN(6)]
		if level > 1 && random.IntN(2) == 0 && name != "noise" && name != "packed" {
			w, _ = stdflate.NewWriter(&packed, level)
		} else {
			w, _ = flate.NewWriterDict(&packed, level, window)
		}
		stretch := kinds[name](random, 1+random.IntN(40<<10))
		write(w, stretch, 50<<random.IntN(10))
		data = append(data, stretch...)
	}
	_ = w.Close()
	return packed.Bytes()
}

// eagerPool uses up to depth small segments from the first byte on.
func eagerPool(stride, depth int) *Pool {
	return &Pool{budget: semaphore.NewWeighted(maxDepth * segmentMemory), depth: depth, stride: stride, overlap: stride / 2, Eager: true}
}

// outcome is all that a caller can see of the streams in a source.
type outcome struct {
	data, rest []byte
	err        error
}

func (o outcome) String() string {
	return fmt.Sprintf("%d bytes, %d left over, %v", len(o.data), len(o.rest), o.err)
}

func (o outcome) equal(other outcome) bool {
	if !bytes.Equal(o.data, other.data) {
		return false
	}
	// The library's offset counts what it has loaded, so it varies by a few bytes with its buffer.
	offset, corrupt := errors.AsType[flate.CorruptInputError](o.err)
	otherOffset, otherCorrupt := errors.AsType[flate.CorruptInputError](other.err)
	if corrupt && otherCorrupt {
		return max(offset-otherOffset, otherOffset-offset) <= 8
	}
	return errors.Is(o.err, other.err) && bytes.Equal(o.rest, other.rest)
}

func readStreams(input *bufio.Reader, streams int, start func() io.Reader) (o outcome) {
	for range streams {
		data, err := io.ReadAll(start())
		o.data, o.err = append(o.data, data...), err
		if err != nil {
			return o
		}
	}
	o.rest, o.err = io.ReadAll(input)
	return o
}

// compare decodes with the library alone and then with pool, and returns how many segments were replayed.
func compare(t *testing.T, pool *Pool, bufferSize, streams int, source func() io.Reader) (replayed int) {
	t.Helper()
	input := bufio.NewReaderSize(source(), bufferSize)
	want := readStreams(input, streams, func() io.Reader { return flate.NewReader(input) })

	var r Reader
	r.Reset(input, source(), pool)
	got := readStreams(input, streams, func() io.Reader {
		if err := r.Start(func([]byte) {}); err != nil {
			t.Fatal(err)
		}
		r.pace = pace{size: -1 << 30} // no period ends, so the tally lasts
		return &r
	})
	r.Release()
	if !got.equal(want) {
		t.Fatalf("got %v; the library gives %v", got, want)
	}
	if !pool.budget.TryAcquire(maxDepth * segmentMemory) {
		t.Fatal("some of the budget was not given back")
	}
	pool.budget.Release(maxDepth * segmentMemory)
	return r.tape.tally.replayed
}

func from(packed []byte) func() io.Reader {
	return func() io.Reader { return bytes.NewReader(packed) }
}

func TestAnyStreamDecodesAsWithTheLibrary(t *testing.T) {
	replayed, pool := 0, eagerPool(0, 0)
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			streams := 1 + random.IntN(2)
			var packed []byte
			for range streams {
				packed = append(packed, variedStream(random)...)
			}
			packed = append(packed, "a trailer"...)
			for range 3 {
				pool.stride, pool.depth = 512<<random.IntN(7), 1+random.IntN(5)
				pool.overlap = 1 + random.IntN(pool.stride)
				replayed += compare(t, pool, 16<<random.IntN(13), streams, func() io.Reader {
					return iotest.HalfReader(iotest.DataErrReader(bytes.NewReader(packed)))
				})
			}
		})
	}
	if replayed < 100 {
		t.Errorf("only %d segments were replayed", replayed)
	}
}

func TestDamageIsReportedAsByTheLibrary(t *testing.T) {
	random, pool := rand.New(rand.NewPCG(1, 2)), eagerPool(4<<10, 3)
	streams := [][]byte{pack(rows(random, 200<<10), 5000, 6), variedStream(random)}
	for i := range 120 {
		packed := bytes.Clone(streams[i%2])
		at, source := random.IntN(len(packed)), from(packed)
		switch i / 2 % 4 {
		case 0:
			packed[at] ^= 1 << random.IntN(8)
		case 1:
			clear(packed[at:min(at+600, len(packed))])
		case 2:
			source = from(packed[:at])
		case 3:
			source = func() io.Reader {
				return io.MultiReader(bytes.NewReader(packed[:at]), iotest.ErrReader(iotest.ErrTimeout))
			}
		}
		t.Run(fmt.Sprint(i), func(t *testing.T) { compare(t, pool, 1<<10, 1, source) })
	}
}

// Without this, a parser that refused everything would pass the other tests.
func TestSegmentsMeet(t *testing.T) {
	const stride = 8 << 10
	random := rand.New(rand.NewPCG(3, 4))
	var withOtherBlocks bytes.Buffer
	w, _ := flate.NewWriter(&withOtherBlocks, 6)
	for range 100 {
		write(w, rows(random, 3000), 1<<20)
		write(w, kinds["noise"](random, 500), 1<<20)
		write(w, rows(random, 200), 100)
	}
	_ = w.Close()
	for name, packed := range map[string][]byte{
		"rows":             pack(rows(random, 1<<20), 8000, 6),
		"long codes":       pack(kinds["long codes"](random, 200<<10), 4000, flate.HuffmanOnly),
		"runs":             pack(kinds["runs"](random, 3<<20), 40000, 6),
		"stored and fixed": withOtherBlocks.Bytes(),
	} {
		// Segments start after the first window, and the last may hold only the final block.
		want := (len(packed)-windowSize)/stride - 1
		if replayed := compare(t, eagerPool(stride, 3), 1<<10, 1, from(packed)); replayed < max(want, 5) {
			t.Errorf("%s: replayed %d segments, want %d", name, replayed, want)
		}
	}
}

func TestASegmentThatOverflowsEndsEarly(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for name, packed := range map[string][]byte{
		"literals": pack(fill(6*maxLiterals, func() byte { return byte(random.IntN(2)) }), 60000, flate.HuffmanOnly),
		"matches":  pack(make([]byte, maxLength*(maxMatches+40000)), 1<<20, 6),
	} {
		if compare(t, eagerPool(segmentStride, 3), 16, 1, from(packed)) == 0 {
			t.Errorf("%s: no segment was replayed", name)
		}
	}
}

func TestSegmentsStayWithinTheBudget(t *testing.T) {
	data := rows(rand.New(rand.NewPCG(7, 8)), 400<<10)
	packed := pack(data, 5000, 6)
	for allowed := range 4 {
		pool := eagerPool(4<<10, maxDepth)
		pool.budget = semaphore.NewWeighted(int64(allowed)*segmentMemory + segmentMemory/2)
		var r Reader
		r.Reset(bufio.NewReaderSize(nil, 16), bytes.NewReader(packed), pool)
		if err := r.Start(func([]byte) {}); err != nil {
			t.Fatal(err)
		}
		most := 0
		for want := range slices.Chunk(data[:len(data)/2], 1000) {
			got := make([]byte, len(want))
			if _, err := io.ReadFull(&r, got); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("with %d segments: wrong data, or %v", allowed, err)
			}
			most = max(most, len(r.tape.segments))
		}
		r.Release()
		if most != allowed || !pool.budget.TryAcquire(int64(allowed)*segmentMemory) {
			t.Errorf("held %d segments of %d allowed, or kept some of an abandoned stream", most, allowed)
		}
	}
}

func TestAShortStreamIsLeftToTheLibrary(t *testing.T) {
	pool := NewPool(semaphore.NewWeighted(maxDepth*segmentMemory), 4)
	var r Reader
	r.Reset(bufio.NewReader(nil), bytes.NewReader(pack(rows(rand.New(rand.NewPCG(9, 0)), periodSize/2), 1<<20, 1)), pool)
	defer r.Release()
	if err := r.Start(func([]byte) {}); err != nil {
		t.Fatal(err)
	}
	if _, err := io.Copy(io.Discard, &r); err != nil || r.RanAhead() {
		t.Errorf("ran ahead: %t, with %v", r.RanAhead(), err)
	}
}

// FuzzInflate decodes its input after a full window, so that segments can start at once.
func FuzzInflate(f *testing.F) {
	random := rand.New(rand.NewPCG(10, 11))
	for _, name := range []string{"rows", "long codes", "runs", "packed"} {
		f.Add(pack(kinds[name](random, 4000), 900, 6), uint8(100))
	}
	var start bytes.Buffer
	w, _ := flate.NewWriter(&start, 6)
	write(w, bytes.Repeat(rows(random, 300), 200), 1<<20)
	pool := eagerPool(0, 3)
	f.Fuzz(func(t *testing.T, packed []byte, size uint8) {
		pool.stride, pool.overlap = 64+4*int(size), 64+4*int(size)
		compare(t, pool, 16, 1, from(slices.Concat(start.Bytes(), packed)))
	})
}
