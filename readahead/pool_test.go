package readahead

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/pgrush/pgrush/uring"
)

func mustRead(t *testing.T, c *Cursor, want []byte) {
	t.Helper()
	if got, err := readAll(t.Context(), c); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("read %d bytes, %v; want the extent's %d", len(got), err, len(want))
	}
}

// consume reads at least n bytes, and leaves the last piece lent.
func consume(t *testing.T, c *Cursor, n int) (used int64) {
	t.Helper()
	for used < int64(n) {
		piece, err := c.Next(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		used += int64(len(piece))
	}
	return used
}

// ahead returns how much has been read for c beyond what it was given.
func ahead(c *Cursor) int64 {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.planned - c.position
}

func TestWindowSetsTheSizeAndNumberOfReads(t *testing.T) {
	const size, rampReads = 32 << 20, 6
	s := newSample(t, size)
	for _, window := range []int64{16 << 10, 256 << 10, 4 << 20} {
		p := newPool(t, Config{Window: int(window)})
		requests := record(p)
		mustRead(t, p.Queue(Extent{mustOpen(t, p, s.path), 0, size})[0], s.data)
		var largest int64
		for _, r := range requests.log {
			if r.advice == 0 {
				largest = max(largest, r.length())
			}
		}
		stats := p.Stats()
		if extra := stats.Reads - size/window; largest != window || extra < 0 || extra > 2*rampReads || stats.BytesRead != size || stats.BytesUsed != size {
			t.Errorf("window %d: largest read %d, %+v", window, largest, stats)
		}
	}
}

func TestEveryOtherOf200SmallExtents(t *testing.T) {
	const each = 40_000
	s := newSample(t, 200*each)
	for _, backend := range []uring.Backend{uring.Auto, uring.Pread} {
		for gap, want := range map[int64]Stats{
			1 << 20: {Reads: 4, GapsAbsorbed: 96},
			NoGap:   {Reads: 100, BytesRead: 100 * each},
		} {
			p := newPool(t, Config{Backend: backend, Window: 2 << 20, Gap: gap})
			f := mustOpen(t, p, s.path)
			var extents []Extent
			for i := range int64(100) {
				extents = append(extents, Extent{f, 2 * i * each, each})
			}
			for i, c := range p.Queue(extents...) {
				mustRead(t, c, s.data[2*i*each:][:each])
			}
			got := p.Stats()
			if got.Reads != want.Reads || got.GapsAbsorbed < want.GapsAbsorbed || got.BytesUsed != 100*each ||
				gap == NoGap && (got.BytesRead != want.BytesRead || got.GapsAbsorbed != 0) {
				t.Errorf("%v, gap %d: %+v; want %+v", backend, gap, got, want)
			}
		}
	}
}

func TestQueueReadsAheadAcrossExtentsAndFiles(t *testing.T) {
	p := newPool(t, Config{})
	var extents []Extent
	for range 5 {
		extents = append(extents, Extent{mustOpen(t, p, newSample(t, 5000).path), 0, 5000})
	}
	cursors := p.Queue(extents...)
	settle(p)
	before := p.Stats()
	for _, c := range cursors {
		consume(t, c, 5000)
	}
	if after := p.Stats(); before.BytesRead != 25_000 || after.Reads != before.Reads || after.Wait != 0 {
		t.Errorf("before use %+v, after %+v", before, after)
	}
}

func TestAbandoningWastesLittle(t *testing.T) {
	s := newSample(t, 32<<20)
	for _, wanted := range []int{0, 1, 300_000, 2 << 20} {
		p := newPool(t, Config{Window: 4 << 20})
		c := p.Queue(Extent{mustOpen(t, p, s.path), 100, math.MaxInt64})[0]
		used := consume(t, c, wanted)
		settle(p)
		c.Close()
		if read := p.Stats().BytesRead; read > firstCredit+3*used {
			t.Errorf("read %d bytes for %d used", read, used)
		}
		checkAllReturned(t, p)
	}
}

func TestStalledCursorsGiveWayToOthers(t *testing.T) {
	const budget, window = 2 << 20, 64 << 10
	s := newSample(t, 3<<20)
	p := newPool(t, Config{Memory: budget, Window: window})
	whole := Extent{mustOpen(t, p, s.path), 0, 3 << 20}
	cursors := p.Queue(slices.Repeat([]Extent{whole}, 50)...)
	for i, c := range cursors[:4] {
		consume(t, c, 1<<20)
		settle(p)
		consume(t, c, 1)
		if share := int64(budget / 4 * 3 / (i + 1)); ahead(c) < share/2 {
			t.Errorf("cursor %d has %d bytes read ahead, of a share of %d", i, ahead(c), share)
		}
		settle(p)
	}
}

func TestFullyLentArenaBlocksNobody(t *testing.T) {
	s := newSample(t, 1<<20)
	p := newPool(t, Config{Memory: MinMemory, QueueDepth: 1, Gap: NoGap})
	f := mustOpen(t, p, s.path)
	for i := range int64(100) {
		consume(t, p.Queue(Extent{f, i * 10_000, 9000})[0], 1)
	}
	if settle(p); len(p.free) != 0 {
		t.Fatalf("the arena still has room: %v", p.free)
	}
	mustRead(t, p.Queue(Extent{f, 0, f.Size()})[0], s.data)
}

// Bytes read bound the work done, since every extent in a window costs a step.
func TestManyExtentsCostLinearWork(t *testing.T) {
	const count, each = 200_000, 20
	s := newSample(t, count*each)
	for name, shuffled := range map[string]int{"in order": 0, "partly shuffled": 3000} {
		p := newPool(t, Config{Backend: uring.Pread, Memory: 1 << 20})
		f := mustOpen(t, p, s.path)
		extents, order := make([]Extent, count), make([]int, count)
		for i := range extents {
			extents[i], order[i] = Extent{f, int64(i * each), each - 1}, i
		}
		rng := rand.New(rand.NewPCG(1, 1))
		for i := range shuffled {
			j := rng.IntN(count)
			order[i], order[j] = order[j], order[i]
		}
		cursors := p.Queue(extents...)
		for _, i := range order {
			mustRead(t, cursors[i], s.data[i*each:][:each-1])
		}
		if stats := p.Stats(); stats.BytesRead > 6*count*each || stats.Reads > int64(100+5*shuffled) {
			t.Errorf("%s: %+v", name, stats)
		}
		checkAllReturned(t, p)
	}
}

func TestDescriptorsAreBounded(t *testing.T) {
	const depth = 8
	dir, p := t.TempDir(), newPool(t, Config{QueueDepth: depth})
	var extents []Extent
	for i := range 300 {
		path := filepath.Join(dir, fmt.Sprint(i))
		if err := os.WriteFile(path, []byte(path), 0o600); err != nil {
			t.Fatal(err)
		}
		extents = append(extents, Extent{mustOpen(t, p, path), 0, int64(len(path))})
	}
	for i, c := range p.Queue(extents...) {
		mustRead(t, c, []byte(extents[i].File.name))
		p.mu.Lock()
		open := len(slices.DeleteFunc(slices.Clone(extents), func(e Extent) bool { return e.File.descriptor == nil }))
		p.mu.Unlock()
		if open > maxIdleFiles+depth+1 {
			t.Fatalf("%d descriptors are open", open)
		}
	}
}

func TestReadAtKeepsTheReaderAtRules(t *testing.T) {
	s := newSample(t, 700)
	for _, direct := range []Direct{DirectOff, directIfPossible(s)} {
		f := mustOpen(t, newPool(t, Config{Direct: direct, Backend: uring.Pread}), s.path)
		if err := iotest.TestReader(io.NewSectionReader(f, 0, 700), s.data); err != nil {
			t.Error(err)
		}
		for offset, want := range map[int64]int{695: 5, 700: 0, 1 << 40: 0} {
			if n, err := f.ReadAt(make([]byte, 10), offset); n != want || !errors.Is(err, io.EOF) {
				t.Errorf("ReadAt(%d) = %d, %v; want %d, EOF", offset, n, err, want)
			}
		}
	}
}

func TestFileThatChanges(t *testing.T) {
	for name, c := range map[string]struct {
		change func(path string) error
		length int64
		yields int
		says   string
	}{
		"shorter than the extent": {func(string) error { return nil }, 20_000, 10_000, "at byte 10000: unexpected EOF"},
		"cut after opening":       {func(path string) error { return os.Truncate(path, 5000) }, 10_000, 5000, "at byte 5000: unexpected EOF"},
		"removed":                 {os.Remove, 10_000, 0, "sample"},
		"replaced": {func(path string) error {
			return errors.Join(os.WriteFile(path+"2", make([]byte, 10_000), 0o600), os.Rename(path+"2", path))
		}, 10_000, 0, "was replaced"},
	} {
		s, p := newSample(t, 10_000), newPool(t, Config{})
		f := mustOpen(t, p, s.path)
		if err := c.change(s.path); err != nil {
			t.Fatal(err)
		}
		got, err := readAll(t.Context(), p.Queue(Extent{f, 0, c.length})[0])
		if err == nil || !strings.Contains(err.Error(), c.says) || !bytes.Equal(got, s.data[:c.yields]) {
			t.Errorf("%s: %d bytes, %v; want %d and %q", name, len(got), err, c.yields, c.says)
		}
		checkAllReturned(t, p)
	}
}

// gatedDevice holds completions back until the gate is closed.
type gatedDevice struct {
	device
	gate chan struct{}
}

func (d gatedDevice) Submit(r *uring.Request) error {
	done := r.Done
	r.Done = func(n int, err error) { <-d.gate; done(n, err) }
	return d.device.Submit(r)
}

func TestWaitingCanBeInterrupted(t *testing.T) {
	s, p, gate := newSample(t, 10_000), newPool(t, Config{}), make(chan struct{})
	p.device = gatedDevice{p.device, gate}
	whole := Extent{mustOpen(t, p, s.path), 0, 10_000}
	cursors := p.Queue(whole, whole)
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	go cursors[1].Close()
	_, canceled := cursors[0].Next(ctx)
	_, closed := cursors[1].Next(t.Context())
	close(gate)
	if !errors.Is(canceled, context.Canceled) || !errors.Is(closed, ErrClosed) {
		t.Errorf("Next = %v and %v", canceled, closed)
	}
	mustRead(t, cursors[0], s.data)
	checkAllReturned(t, p)
}

func TestLentBytesOutliveThePool(t *testing.T) {
	s, p := newSample(t, 10_000), newPool(t, Config{})
	f := mustOpen(t, p, s.path)
	c := p.Queue(Extent{f, 0, 10_000})[0]
	piece, err := c.Next(t.Context())
	if err := errors.Join(err, p.Close()); err != nil || !bytes.Equal(piece, s.data) {
		t.Fatalf("wrong bytes or %v", err)
	}
	_, nextErr := c.Next(t.Context())
	_, queueErr := p.Queue(Extent{f, 0, 1})[0].Next(t.Context())
	_, readErr := f.ReadAt(make([]byte, 1), 0)
	_, openErr := p.Open(s.path)
	for _, err := range []error{nextErr, queueErr, readErr, openErr} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for says, cfg := range map[string]Config{
		"window": {Window: MinWindow - 1}, "depth": {QueueDepth: MaxQueueDepth + 1}, "gap": {Gap: -2},
		"memory": {Memory: 1}, "direct": {Direct: 3}, "back end": {Backend: 3},
	} {
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("New(%+v) = %v", cfg, err)
		}
	}
	p, dir := newPool(t, Config{}), t.TempDir()
	if _, err := p.Open(dir); err == nil {
		t.Error("opened a directory")
	}
	if _, err := p.Open(filepath.Join(dir, "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Open of a missing file = %v", err)
	}
	path := newSample(t, 10).path
	f, foreign := mustOpen(t, p, path), mustOpen(t, newPool(t, Config{}), path)
	for i, c := range p.Queue(Extent{}, Extent{f, -1, 1}, Extent{f, 0, -1}, Extent{f, math.MaxInt64, math.MaxInt64}, Extent{foreign, 0, 1}) {
		if _, err := readAll(t.Context(), c); err == nil {
			t.Errorf("extent %d was read", i)
		}
	}
}

// BenchmarkSequential reads the file that $READAHEAD_FILE names, or a cached one.
func BenchmarkSequential(b *testing.B) {
	path := os.Getenv("READAHEAD_FILE")
	if path == "" {
		path = newSample(b, 256<<20).path
	}
	for _, backend := range []uring.Backend{uring.Auto, uring.Pread} {
		b.Run(backend.String(), func(b *testing.B) {
			for b.Loop() {
				p := newPool(b, Config{Backend: backend})
				f := mustOpen(b, p, path)
				b.SetBytes(f.Size())
				c := p.Queue(Extent{f, 0, f.Size()})[0]
				var err error
				for err == nil {
					_, err = c.Next(b.Context())
				}
				if closeErr := p.Close(); !errors.Is(err, io.EOF) || closeErr != nil {
					b.Fatal(err, closeErr)
				}
			}
		})
	}
}

// BenchmarkStartUp is the fixed cost of a run that reads one byte.
func BenchmarkStartUp(b *testing.B) {
	path := newSample(b, 8<<20).path
	for _, backend := range []uring.Backend{uring.Auto, uring.Pread} {
		b.Run(backend.String(), func(b *testing.B) {
			for b.Loop() {
				p := newPool(b, Config{Backend: backend})
				if _, err := readAll(b.Context(), p.Queue(Extent{mustOpen(b, p, path), 0, 1})[0]); err != nil {
					b.Fatal(err)
				}
				_ = p.Close()
			}
		})
	}
}
