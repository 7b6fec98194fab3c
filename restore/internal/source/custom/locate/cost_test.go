package locate

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

var smallTable = table(chunks(300, 1))

// bigTables shares size unevenly among eight tables, and ends with a small one.
func bigTables(size int64, of func(size int64) block) spec {
	var s spec
	for i := range int64(8) {
		s.blocks = append(s.blocks, of(size*(i+1)/36), smallTable)
	}
	return s
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestGallopCostIsLogarithmic(t *testing.T) {
	for name, of := range map[string]func(int64) block{
		"gzip":    gzipTable,
		"128 KiB": func(size int64) block { return table(chunks(128*kib, size/(128*kib)), chunks(777, 1)) },
	} {
		for _, gap := range []int64{0, 64 * kib, mib} {
			var reads []int64
			for _, size := range []int64{2 * gib, 20 * gib, 200 * gib} {
				f := bigTables(size, of).build(t)
				f.gap = gap
				if n := allocatedBy(func() { f.findAll(t, false) }); n > 256*kib {
					t.Errorf("%s, gap %d, %d bytes: allocated %d bytes", name, gap, size, n)
				}
				if n := f.bytesRead.Load(); n > 2*mib {
					t.Errorf("%s, gap %d, %d bytes: read %d bytes", name, gap, size, n)
				}
				reads = append(reads, f.reads.Load())
			}
			// Ten times the size is at most two more rounds of probes for each of the tables.
			if reads[1]-reads[0] > 8*2*localTuning.fanOut || reads[2]-reads[1] > 8*2*localTuning.fanOut {
				t.Errorf("%s, gap %d: %v reads as the size grows tenfold", name, gap, reads)
			}
		}
	}
}

// The clock is synctest's, so its time counts the reads that wait for one another.
func TestGallopTakesFewRoundsOverANetwork(t *testing.T) {
	const latency = 30 * time.Millisecond
	rounds := map[bool]time.Duration{}
	for _, remote := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			f := bigTables(2*gib, gzipTable).build(t)
			f.gap, f.remote = 750_000, remote
			f.onRead = func(int64) error {
				time.Sleep(latency)
				return nil
			}
			start := time.Now()
			f.findAll(t, false)
			rounds[remote] = time.Since(start) / latency
			if n := f.bytesRead.Load(); n > 8*mib {
				t.Errorf("remote %t: read %d bytes", remote, n)
			}
		})
	}
	if rounds[true] > 8*7 || rounds[true] >= rounds[false] {
		t.Errorf("eight tables took %d rounds, and %d when tuned for a disk", rounds[true], rounds[false])
	}
}

func TestGallopStillPaysBeforeLargeObjects(t *testing.T) {
	s := bigTables(20*gib, gzipTable)
	s.blocks = append(s.blocks, block{objects: []object{{7, []part{chunks(4096, 5000), chunks(9, 1)}}}})
	f := s.build(t)
	f.findAll(t, false)
	if n := f.bytesRead.Load(); n > 8*(maxLargeObjectChunk+192*kib) {
		t.Errorf("read %d bytes", n)
	}
}

func TestOneLargeTableAmongManySmall(t *testing.T) {
	small := slices.Repeat([]block{gzipTable(20 * kib)}, 2000)
	f := spec{blocks: slices.Concat(small, []block{gzipTable(gib)}, small)}.build(t)
	f.findAll(t, false)
	if n := f.bytesRead.Load(); n > 4000*21*kib+2*sweepLead {
		t.Errorf("read %d bytes", n)
	}
}

func TestSmallTablesCostNoMoreThanASweep(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, next := range map[string]func() block{
		"rows":   func() block { return table(chunks(40+random.Int64N(100), random.Int64N(20)), chunks(5, 1)) },
		"gzip":   func() block { return gzipTable(random.Int64N(40 * kib)) },
		"uneven": func() block { return unevenTable(random, 3*kib, 1+random.Int64N(3)) },
	} {
		var s spec
		for range 20_000 {
			s.blocks = append(s.blocks, next())
		}
		f := s.build(t)
		f.findAll(t, false)
		data := f.size - f.toc.Size
		// The warm-up, and the two places where a second table of contents could start.
		if n, sweep := f.reads.Load(), data/f.window+1; n > sweep+int64(localTuning.warmupProbes)+2 {
			t.Errorf("%s: %d reads, where a sweep takes %d", name, n, sweep)
		}
		if n := f.bytesRead.Load(); n > data+data/100 {
			t.Errorf("%s: read %d bytes of %d", name, n, data)
		}
	}
}

// wavering is a gap limit that now and then leans towards reading through, as the automatic one does.
type wavering struct {
	*virtualFile
	asked atomic.Int64
}

func (w *wavering) Gap() int64 {
	if w.asked.Add(1)%50 == 0 {
		return mib
	}
	return 4 * kib
}

func TestAWaveringGapLimitWastesNoReads(t *testing.T) {
	const count = 8000
	f := spec{blocks: []block{unevenTable(rand.New(rand.NewPCG(5, 6)), 60*kib, count), smallTable}}.build(t)
	l := New(&wavering{virtualFile: f}, f.toc, Config{})
	defer l.Close()
	if at, err := l.Await(t.Context(), 1); at != f.boundaries[1] || err != nil {
		t.Fatalf("got %d, %v", at, err)
	}
	if n := f.reads.Load(); n > count+count/4 {
		t.Errorf("%d reads for %d chunks", n, count)
	}
}

func TestGapLimitChoosesBetweenHopAndSweep(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	s := spec{blocks: []block{unevenTable(random, 60*kib, 2000), unevenTable(random, 60*kib, 2000), smallTable}}
	for _, exact := range []bool{false, true} {
		hop := s.build(t)
		hop.gap = 0
		hop.findAll(t, exact)
		if reads, n := hop.reads.Load(), hop.bytesRead.Load(); hop.streamed.Load() != 0 || reads > 4200 || n > hop.size/10 {
			t.Errorf("exact %v, no gap: %d reads for 4,000 chunks, and %d bytes of %d", exact, reads, n, hop.size)
		}
		sweep := s.build(t)
		sweep.gap = mib
		sweep.findAll(t, exact)
		if n := sweep.reads.Load(); n > sweep.size/sweep.window+20 {
			t.Errorf("exact %v, gap of 1 MiB: %d reads", exact, n)
		}
	}
}

func TestMethodChangesWithTheChunks(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	rows := table(chunks(90, 100_000))
	f := spec{blocks: []block{rows, unevenTable(random, 500*kib, 2000), rows, gzipTable(gib), rows, smallTable}}.build(t)
	f.findAll(t, false)
	// Each scout may search a chunk or two for its first header, or stray into the later tables.
	if reads, n := f.reads.Load(), f.bytesRead.Load(); reads > 4000 || n > 80*mib {
		t.Errorf("%d reads and %d bytes, for 27 MiB of rows and 2,000 long chunks", reads, n)
	}
}

func TestScoutsFillTheQueue(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	s := spec{blocks: []block{unevenTable(random, 60*kib, 6000), smallTable}}
	deepest := func(exact bool, delay time.Duration) int64 {
		f := s.build(t)
		f.gap = 16 * kib
		var inFlight, most atomic.Int64
		f.onRead = func(int64) error {
			for n := inFlight.Add(1); n > most.Load(); {
				most.Store(n)
			}
			time.Sleep(delay)
			runtime.Gosched()
			inFlight.Add(-1)
			return nil
		}
		f.findAll(t, exact)
		return most.Load()
	}
	if n := deepest(false, 200*time.Microsecond); n < maxScouts/2 {
		t.Errorf("at most %d reads were in flight", n)
	}
	if n := deepest(true, 0); n != 1 {
		t.Errorf("exact mode had %d reads in flight, so it guessed", n)
	}
}

func TestExactFollowsEveryHeader(t *testing.T) {
	f := spec{blocks: []block{table(chunks(128*kib, 500)), smallTable}, trailer: true}.build(t)
	f.findAll(t, true)
	if n := f.reads.Load(); n < 500 {
		t.Errorf("%d reads for 500 headers", n)
	}
}

func TestTrailerTakesAFewReads(t *testing.T) {
	for _, intSize := range []int{4, 8} {
		s := bigTables(2*gib, func(size int64) block { return table(chunks(100, size/105)) })
		s.trailer, s.intSize = true, intSize
		f := s.build(t)
		f.findAll(t, false)
		if n := f.reads.Load(); n > 3 {
			t.Errorf("%d reads", n)
		}
	}
}

func TestRecordedOffsetsTakeNoReads(t *testing.T) {
	s := bigTables(gib, gzipTable)
	s.offsets = true
	f := s.build(t)
	f.findAll(t, false)
	if n := f.reads.Load(); n != 0 {
		t.Errorf("%d reads", n)
	}
}

func TestSearchStopsAtWhatIsWanted(t *testing.T) {
	rows := table(chunks(90, 200_000))
	s := spec{blocks: []block{rows, rows, rows, smallTable}}
	for name, ask := range map[string]func(*Locator, int){"seek": (*Locator).Seek, "measure": (*Locator).Measure} {
		f := s.build(t)
		l := f.locator(t, false)
		ask(l, 1)
		f.find(t, l, 1)
		if n := f.bytesRead.Load(); n > f.boundaries[1]+2*f.window {
			t.Errorf("%s: read %d bytes to reach byte %d", name, n, f.boundaries[1])
		}
		if got := l.Extent(1); got != (Extent{Start: f.boundaries[1]}) {
			t.Errorf("%s: extent %+v", name, got)
		}
		f.find(t, l, 3)
	}
}

func TestMeasureFindsAnEndThatIsCheap(t *testing.T) {
	f := bigTables(gib, gzipTable).build(t)
	l := f.locator(t, false)
	l.Measure(2)
	l.walking.Wait()
	if got := l.Extent(2); got != (Extent{Start: f.boundaries[2], End: f.boundaries[3]}) {
		t.Errorf("extent %+v", got)
	}
}

func TestReadersSpareTheWalker(t *testing.T) {
	f := bigTables(gib, gzipTable).build(t)
	l := f.locator(t, false)
	contents := make([]byte, 6)
	for i := range f.blocks {
		f.find(t, l, i)
		following := contents[:min(6, f.size-f.boundaries[i+1])]
		f.fill(following, f.boundaries[i+1])
		if err := l.Finish(i, f.boundaries[i+1], following); err != nil {
			t.Fatal(err)
		}
	}
	if n := f.reads.Load(); n != 0 {
		t.Errorf("%d reads", n)
	}
}

func BenchmarkSkipShortChunks(b *testing.B) {
	random := rand.New(rand.NewPCG(9, 10))
	var rows []byte
	for len(rows) < 128*mib { // more than the CPU's caches hold, like data fresh from the disk
		n := 60 + random.Int64N(120)
		rows = append(append(rows, spec{}.integer(n)...), noise[:n]...)
	}
	b.SetBytes(int64(len(rows)))
	for b.Loop() {
		if offset, _ := skipShortChunks(rows); offset != len(rows) {
			b.Fatal(offset)
		}
	}
}
