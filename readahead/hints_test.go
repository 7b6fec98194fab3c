package readahead

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/pgrush/pgrush/uring"
)

func TestHintsRunAheadOfReads(t *testing.T) {
	const size = 8 << 20
	s := newSample(t, size)
	for _, backend := range []uring.Backend{uring.Auto, uring.Pread} {
		for _, each := range []int64{size, 32 << 10} {
			p := newPool(t, Config{Backend: backend, Direct: DirectOff, Window: 1 << 20})
			requests, f := record(p), mustOpen(t, p, s.path)
			var extents []Extent
			for offset := int64(0); offset < size; offset += each {
				extents = append(extents, Extent{f, offset, each})
			}
			for i, c := range p.Queue(extents...) {
				mustRead(t, c, s.data[extents[i].Offset:][:each])
			}
			var hints, hinted, unannounced int64
			var announced spanSet
			for _, r := range requests.log[1:] {
				switch {
				case r.advice == uring.WillNeed && r.length() <= hintPiece:
					announced.add(r.span)
					hints, hinted = hints+1, hinted+r.length()
				case r.advice == 0:
					unannounced += r.length()
					for _, part := range announced.cut(r.span) {
						unannounced -= part.length()
					}
				default:
					t.Errorf("unexpected hint %+v", r)
				}
			}
			// One more hint is the Random given at opening.
			if unannounced > size/8 || hinted > size || p.Stats().Hints != hints+1 {
				t.Errorf("%v, extents of %d: %d bytes read unannounced, %d hinted, %+v", backend, each, unannounced, hinted, p.Stats())
			}
		}
	}
}

// withFile writes the sample back and lends it to use.
func withFile(t *testing.T, s sample, use func(f *uring.File) error) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells what is cached")
	}
	plain, err := os.Open(s.path)
	if err != nil {
		t.Fatal(err)
	}
	f, openErr := uring.Open(s.path)
	if err := errors.Join(plain.Sync(), plain.Close(), openErr); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(use(f), f.Close()); err != nil {
		t.Fatal(err)
	}
}

func countCached(t *testing.T, s sample) (n int) {
	t.Helper()
	withFile(t, s, func(f *uring.File) error {
		pages, err := f.Cached(0, f.Size())
		if errors.Is(err, errors.ErrUnsupported) {
			t.Skip("the cache cannot be inspected under a seccomp filter")
		}
		n = len(slices.DeleteFunc(pages, func(cached bool) bool { return !cached }))
		return err
	})
	return n
}

// cacheOnly leaves the first length bytes of the sample in the cache, and
// evicts the rest. It rewrites them, since the kernel may reclaim a clean page
// at any time but must keep a dirty one.
func cacheOnly(t *testing.T, s sample, length int) {
	t.Helper()
	withFile(t, s, func(f *uring.File) error { return f.Advise(uring.DontNeed, 0, f.Size()) })
	if countCached(t, s)*os.Getpagesize() >= len(s.data) {
		t.Skip("this file system keeps files in memory")
	}
	file, err := os.OpenFile(s.path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	_, err = file.Write(s.data[:length])
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyWhatWasBroughtInIsReleased(t *testing.T) {
	const size, warm = 12<<20 + 100, 2 << 20
	for _, backend := range []uring.Backend{uring.Auto, uring.Pread} {
		for _, large := range []bool{true, false} {
			s := newSample(t, size)
			cacheOnly(t, s, warm)
			p := newPool(t, Config{Backend: backend, Direct: DirectOff})
			var want spanSet
			if large {
				p.sizes.release = size
				want.add(span{warm, roundUp(size, int64(os.Getpagesize()))})
			}
			requests := record(p)
			mustRead(t, p.Queue(Extent{mustOpen(t, p, s.path), 7, size - 7})[0], s.data[7:])
			if err := p.Close(); err != nil {
				t.Fatal(err)
			}
			var released spanSet
			for _, r := range requests.log {
				if r.advice == uring.DontNeed {
					released.add(r.span)
				}
			}
			if !slices.Equal(released, want) {
				t.Errorf("%v, large %v: released %v; want %v", backend, large, released, want)
			}
			// The kernel keeps a page that it is busy with, so allow a few.
			if cached := countCached(t, s) * os.Getpagesize(); large && cached-warm > size/10 {
				t.Errorf("%v: %d of %d bytes were left in the cache", backend, cached, size)
			}
		}
	}
}

func TestAutoIsDirectOnlyForALargeColdFile(t *testing.T) {
	const size = 5 << 20
	s := newSample(t, size)
	if directIfPossible(s) != DirectOn {
		t.Skip("this file system has no direct I/O")
	}
	for _, c := range []struct {
		cached    int
		threshold int64
		direct    bool
	}{{size, size, false}, {0, size, true}, {0, size + 1, false}} {
		cacheOnly(t, s, c.cached)
		p := newPool(t, Config{})
		p.sizes.direct = c.threshold
		f := mustOpen(t, p, s.path)
		mustRead(t, p.Queue(Extent{f, 1, size - 1})[0], s.data[1:])
		if cached := countCached(t, s); f.direct != c.direct || c.direct && cached > 0 {
			t.Errorf("%+v: direct = %v, with %d pages cached", c, f.direct, cached)
		}
	}
}

func TestProbesStaySmallOnAColdFile(t *testing.T) {
	s := newSample(t, 8<<20)
	for _, direct := range []Direct{DirectOff, directIfPossible(s)} {
		cacheOnly(t, s, 0)
		p := newPool(t, Config{Direct: direct})
		f := mustOpen(t, p, s.path)
		for i := range int64(8) {
			if _, err := f.ReadAt(make([]byte, 5), i<<20); err != nil {
				t.Fatal(err)
			}
		}
		cached := countCached(t, s)
		if stats := p.Stats(); stats.Reads != 8 || stats.BytesRead > 8*uring.Alignment || cached > 8 {
			t.Errorf("direct %v: %+v, %d pages cached", direct, stats, cached)
		}
	}
}
