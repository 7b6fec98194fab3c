package locate

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
)

// exactWalk is the reference: the boundaries of as many blocks as are sound.
// It shares no code with the locator.
func exactWalk(file []byte, toc *archive.TOC) []int64 {
	pos, broken := toc.Size, false
	integer := func() int64 {
		if broken = broken || pos+int64(toc.IntSize) >= int64(len(file)); broken {
			return 0
		}
		var n int64
		for k := int64(toc.IntSize); k > 0; k-- {
			n = min(n<<8|int64(file[pos+k]), 1<<40)
		}
		if file[pos] != 0 {
			n = -n
		}
		pos += int64(toc.IntSize) + 1
		return n
	}
	skipChunks := func() {
		for n := integer(); n != 0; n = integer() {
			broken = broken || n < 0
			pos += n
		}
	}
	var starts []int64
	for _, e := range toc.Entries {
		if !e.HadDumper {
			continue
		}
		start, kind := pos, byte(1)
		if e.Desc == "BLOBS" {
			kind = 3
		}
		if pos++; integer() != int64(e.DumpID) || broken || file[start] != kind {
			break
		}
		starts = append(starts, start)
		if kind == 1 {
			skipChunks()
		}
		for kind == 3 && integer() != 0 {
			skipChunks()
		}
	}
	return starts
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// inStep returns the last chunk of a table of equal chunks, such that those of
// the next table fall where more of its own would.
func (s spec) inStep(length int64) part { return chunks(length-2*s.intLen()-1, 1) }

func randomSpec(t *testing.T, random *rand.Rand, nested bool) spec {
	s := spec{intSize: pick(random, 4, 4, 4, 8), trailer: random.IntN(8) == 0}
	length := pick[int64](random, 1024, 1500, 4096, 4096)
	for range 1 + random.IntN(8) {
		count := random.Int64N(pick[int64](random, 4, 60, 200))
		var b block
		switch random.IntN(9) {
		case 0: // empty
		case 1:
			b = table(chunks(length, count), chunks(1+random.Int64N(length), random.Int64N(2)))
		case 2, 3:
			b = table(chunks(length, count), s.inStep(length))
		case 4: // the size changes, and perhaps changes back in step
			other := pick(random, 1+random.Int64N(9000), 2*length+s.intLen())
			b = table(chunks(length, count), chunks(other, random.Int64N(12)), chunks(length, random.Int64N(100)))
		case 5:
			b = unevenTable(random, pick[int64](random, 8, 100, 3000, 9000), 3*count)
		case 6:
			b = table(chunks(1+random.Int64N(200), 10*count), chunks(1+random.Int64N(300*kib), 1), chunks(5, 1))
		default:
			b.objects = []object{}
			for range random.IntN(4) {
				o := object{oid: pick[int64](random, 1, 4096, 16385, -1294967296), parts: []part{chunks(length, count)}}
				if !nested && random.IntN(2) == 0 {
					inner := randomSpec(t, random, true).build(t).contents()
					o.parts = []part{s.framed(inner, pick(random, int(length), 16*kib, 128*kib))}
				}
				b.objects = append(b.objects, o)
			}
		}
		s.blocks = append(s.blocks, b)
	}
	return s
}

func TestAnyChunkingGivesTheOffsetsOfAnExactWalk(t *testing.T) {
	galloped := 0
	for seed := range uint64(400) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := randomSpec(t, random, false).build(t)
			f.gap, f.window = pick[int64](random, 0, 0, 512, 4*kib, 64*kib), pick[int64](random, 1001, 4*kib, 256*kib)
			f.remote = seed%4 == 0
			if want := exactWalk(f.contents(), f.toc); !slices.Equal(want, f.boundaries[:len(f.blocks)]) {
				t.Fatalf("built at %v, but an exact walk gives %v", f.boundaries, want)
			}
			l := f.locator(t, random.IntN(8) == 0)
			for _, i := range random.Perm(len(f.boundaries)) {
				if random.IntN(3) == 0 && i < len(f.blocks) {
					l.Measure(i) // and a reader overtakes the walker
					if err := l.Finish(i, f.boundaries[i+1], nil); err != nil {
						t.Fatal(err)
					}
				}
				f.find(t, l, i)
			}
			if l.guessed {
				galloped++
			}
		})
	}
	if galloped < 20 {
		t.Errorf("only %d cases accepted a gallop", galloped)
	}
}

// forgery returns bytes that, stored from position at, go on with a run of
// 4,096-byte chunks that has a header at from, and then end it before block id.
func forgery(from, at, strides, id int64) []byte {
	var s spec
	b := bytes.Clone(noise[:(4101-(at-from)%4101)%4101])
	b = append(b, s.framed(bytes.Repeat([]byte{'x'}, int(strides)*4096+9), 4096).literal...)
	return slices.Concat(b, s.integer(0), []byte{tableBlock}, s.integer(id), s.framed(noise[:3000], 4096).literal, s.integer(0))
}

func TestLargeObjectsCannotImitateABoundary(t *testing.T) {
	for _, cut := range []int64{4096, 16 * kib, 128 * kib, maxLargeObjectChunk} {
		for _, strides := range []int64{100, 300, 301, 1000} {
			s := spec{blocks: []block{table(chunks(4096, 20), chunks(100, 1)), smallTable, {objects: []object{{oid: 7}}}}}
			plain := s.build(t)
			first := plain.boundaries[2] + 6 + 5
			// The object's own chunk headers replace some of the forged bytes.
			s.blocks[2].objects[0].parts = []part{chunks(cut, (strides+3)*4101/cut+1)}
			f := s.build(t)
			forged := forgery(f.boundaries[0]+6, first, strides, 101)
			for at := int64(0); at < int64(len(forged)); at += cut + 5 {
				copy(forged[at:], s.integer(cut))
			}
			f.patches[first], f.gap = forged, 0
			f.findAll(t, false)
		}
	}
}

func TestAnOIDCannotImitateABlockHeader(t *testing.T) {
	// The object's chunks are in step with the first table's, and the next OID
	// is stored as a type byte and the second table's dump ID.
	s := spec{blocks: []block{table(chunks(4096, 20), chunks(4096-(11+305+11+5), 1)), smallTable, {objects: []object{
		{7, []part{chunks(4096, 1000)}},
		{-101 << 8, []part{chunks(4096, 2)}},
	}}}}
	f := s.build(t)
	f.gap = 0
	if (f.boundaries[2]+11-f.boundaries[0]-6)%4101 != 0 {
		t.Fatal("the object is not in step")
	}
	f.findAll(t, false)
}

// Forged table data is the one thing that can mislead a gallop. Reading the
// table reveals it, and exact mode is not misled.
func TestForgedTableDataIsCaughtByItsReader(t *testing.T) {
	s := spec{blocks: []block{table(chunks(4096, 20), chunks(4*mib, 1)), smallTable, smallTable}}
	f := s.build(t)
	payload := f.boundaries[0] + 6 + 20*4101 + 5
	f.patches[payload], f.gap = forgery(f.boundaries[0]+6, payload, 500, 101), 0
	f.findAll(t, true)

	l := f.locator(t, false)
	if at, err := l.Await(t.Context(), 1); err != nil || at == f.boundaries[1] {
		t.Fatalf("the forgery did not work: %d, %v", at, err)
	}
	wantDamage(t, l.Finish(0, f.boundaries[1], nil), f.boundaries[1], "--locate=exact")
	f.find(t, l, 2)
	f.find(t, l, 1)
}

// FuzzLocator damages sound archives. Whatever the bytes, the search ends, and
// exact mode agrees with the reference. So does the default mode until it guesses.
func FuzzLocator(f *testing.F) {
	random := rand.New(rand.NewPCG(11, 12))
	blocks := []block{
		table(chunks(1024, 150), spec{}.inStep(1024)), table(chunks(1024, 40), chunks(7, 1)), {},
		unevenTable(random, 2500, 150), table(chunks(30, 3000)), table(chunks(2000, 60)),
		{objects: []object{{9, []part{chunks(1024, 30)}}, {-9, nil}}}, smallTable,
	}
	specs := []spec{{blocks: blocks}, {blocks: blocks[:6], intSize: 8}, {blocks: blocks, trailer: true}, {blocks: blocks, offsets: true}}
	for shape, s := range specs {
		v := s.build(f)
		for _, at := range v.boundaries {
			f.Add(uint8(shape), uint32(at-5), []byte{0, 0, 4, 0, 0}, uint32(0), uint16(0))
			f.Add(uint8(shape), uint32(at+6), make([]byte, 20), uint32(at/2), uint16(4096))
		}
		f.Add(uint8(shape), uint32(v.toc.Size-180), []byte{0xff}, uint32(1), uint16(100))
	}
	f.Fuzz(func(t *testing.T, shape uint8, at uint32, patch []byte, cut uint32, gap uint16) {
		v := specs[int(shape)%len(specs)].build(t)
		v.patches[int64(at)%v.size], v.gap, v.window = patch, int64(gap), 16*kib
		v.size -= int64(cut) % v.size
		contents := v.contents()
		toc, err := archive.ReadTOC(bytes.NewReader(contents))
		if err != nil {
			return
		}
		v.toc = toc
		want := exactWalk(contents, toc)
		claims := slices.ContainsFunc(toc.Entries, func(e *archive.Entry) bool { return e.Offset != 0 })
		for _, exact := range []bool{true, false} {
			l := v.locator(t, exact)
			for i := len(l.blocks) - 1; i > 0; i-- {
				got, err := l.Await(t.Context(), i)
				l.walking.Wait()
				switch {
				case err == nil && (got < toc.Size || got >= v.size):
					t.Fatalf("block %d at %d is outside the data", i, got)
				case claims || l.guessed || l.fromTrailer:
				case i < len(want) && got != want[i], i >= len(want) && err == nil:
					t.Fatalf("exact %v: block %d at %d (%v); an exact walk gives %v", exact, i, got, err, want)
				}
			}
			for i := range l.blocks {
				_ = l.Finish(i, toc.Size+int64(at)%v.size, nil)
			}
		}
	})
}
