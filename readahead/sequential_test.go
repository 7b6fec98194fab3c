package readahead

import (
	"os"
	"slices"
	"testing"

	"github.com/pgrush/pgrush/uring"
)

// orderWatcher counts the bytes read through each descriptor, and notes a read that does not follow the last.
type orderWatcher struct {
	device
	pool *Pool
	// The pool's mutex guards these.
	bytes, end map[*uring.File]int64
	inFlight   map[*uring.File]int
	disordered map[*uring.File]bool
}

func watchOrder(p *Pool) *orderWatcher {
	w := &orderWatcher{
		device: p.device, pool: p, bytes: map[*uring.File]int64{}, end: map[*uring.File]int64{},
		inFlight: map[*uring.File]int{}, disordered: map[*uring.File]bool{},
	}
	p.device = w
	return w
}

func (w *orderWatcher) Submit(r *uring.Request) error {
	if f, done := r.File, r.Done; r.Advice == 0 {
		if w.inFlight[f] > 0 || w.bytes[f] > 0 && w.end[f] != r.Offset {
			w.disordered[f] = true
		}
		w.bytes[f] += int64(len(r.Buffer))
		w.end[f] = r.Offset + int64(len(r.Buffer))
		w.inFlight[f]++
		r.Done = func(n int, err error) {
			w.pool.mu.Lock()
			w.inFlight[f]--
			w.pool.mu.Unlock()
			done(n, err)
		}
	}
	return w.device.Submit(r)
}

func TestEachLongExtentIsReadInOrderOnItsOwnDescriptor(t *testing.T) {
	const each = 8<<20 + 100
	s := newSample(t, 2*each)
	for _, backend := range []uring.Backend{uring.Auto, uring.Pread} {
		cacheOnly(t, s, 0)
		p := newPool(t, Config{Backend: backend, Direct: DirectOff, Window: 256 << 10})
		p.sizes.release = each
		reads, f := watchOrder(p), mustOpen(t, p, s.path)
		for i, c := range slices.Backward(p.Queue(Extent{f, 0, each}, Extent{f, each, each})) {
			mustRead(t, c, s.data[i*each:][:each])
		}
		checkAllReturned(t, p)
		if err := p.Close(); err != nil {
			t.Fatal(err)
		}
		inOrder := 0
		for descriptor, bytes := range reads.bytes {
			if !reads.disordered[descriptor] && bytes > each*3/4 {
				inOrder++
			}
		}
		if inOrder != 2 || f.pages.descriptors != 0 {
			t.Errorf("%v: %d extents were read in order, and %d descriptors left open", backend, inOrder, f.pages.descriptors)
		}
		// The kernel keeps a page that it is busy with, so allow a few.
		if cached := countCached(t, s) * os.Getpagesize(); cached > each/2 {
			t.Errorf("%v: %d bytes were left in the cache", backend, cached)
		}
	}
}

func TestALongExtentOfARemovedFileIsRead(t *testing.T) {
	s := newSample(t, 8<<20)
	cacheOnly(t, s, 0)
	p := newPool(t, Config{Direct: DirectOff})
	f := mustOpen(t, p, s.path)
	if err := os.Remove(s.path); err != nil {
		t.Fatal(err)
	}
	c := p.Queue(Extent{f, 0, f.Size()})[0]
	mustRead(t, c, s.data)
	if !c.cannotReopen {
		t.Error("no second descriptor was tried")
	}
	checkAllReturned(t, p)
}

func TestHintsReturnOnlyForASlowDisk(t *testing.T) {
	s := newSample(t, 4<<20)
	for sampled, want := range map[int64]int64{slowRate: 0, slowRate / 8: maxAhead} {
		p := newPool(t, Config{Direct: DirectOff})
		requests, f := record(p), mustOpen(t, p, s.path)
		c := &Cursor{position: sampled, end: 1 << 40, sequential: sequential{waited: sampleWait}}
		p.mu.Lock()
		p.activeCursors = 1
		for range 3 {
			p.hintIfSlow(&window{span: span{sampled, sampled + 100}, file: f, members: []*Cursor{c}})
		}
		var announced int64
		for _, r := range requests.log {
			announced += r.length()
		}
		p.mu.Unlock()
		if announced != want {
			t.Errorf("after a sample of %d bytes: announced %d, want %d", sampled, announced, want)
		}
	}
}
