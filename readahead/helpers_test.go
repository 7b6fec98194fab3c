package readahead

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pgrush/pgrush/uring"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// sample is a file of random bytes.
type sample struct {
	path string
	data []byte
}

func newSample(tb testing.TB, size int) sample {
	tb.Helper()
	s := sample{filepath.Join(tb.TempDir(), "sample"), make([]byte, size)}
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(s.data)
	if err := os.WriteFile(s.path, s.data, 0o600); err != nil {
		tb.Fatal(err)
	}
	return s
}

func directIfPossible(s sample) Direct {
	f, err := uring.OpenDirect(s.path)
	if err != nil {
		return DirectAuto
	}
	_ = f.Close()
	return DirectOn
}

func newPool(tb testing.TB, cfg Config) *Pool {
	tb.Helper()
	p, err := New(cfg)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := p.Close(); err != nil {
			tb.Error(err)
		}
	})
	return p
}

func mustOpen(tb testing.TB, p *Pool, path string) *File {
	tb.Helper()
	f, err := p.Open(path)
	if err != nil {
		tb.Fatal(err)
	}
	return f
}

func readAll(ctx context.Context, c *Cursor) ([]byte, error) {
	var all []byte
	for {
		piece, err := c.Next(ctx)
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err != nil {
			return all, err
		}
		all = append(all, piece...)
	}
}

// settle waits until no read is in flight.
func settle(p *Pool) {
	for {
		p.mu.Lock()
		busy := p.inFlight.count > 0
		p.mu.Unlock()
		if !busy {
			return
		}
		time.Sleep(100 * time.Microsecond)
	}
}

// checkAllReturned checks the pool's books after every cursor has ended.
func checkAllReturned(t *testing.T, p *Pool) {
	t.Helper()
	settle(p)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.free, spanSet{{0, p.budget}}) || p.windows.Len() != 0 || p.prefetched != (tally{}) ||
		p.inFlight != (tally{}) || p.lent != 0 || p.activeCursors != 0 || p.last != nil || p.nextToPrefetch != nil {
		t.Errorf("left over: free %v of %d, idle %v, in flight %v, lent %d, started %d",
			p.free, p.budget, p.prefetched, p.inFlight, p.lent, p.activeCursors)
	}
}

var errBadSector = errors.New("bad sector")

// faultyDevice cuts reads short, fails those that cover one offset, and delays
// completions so that they arrive out of order.
type faultyDevice struct {
	device
	rng       *rand.Rand // Submit is called under the pool's mutex
	badOffset int64
	late      sync.WaitGroup
}

func (d *faultyDevice) Submit(r *uring.Request) error {
	if r.Advice != 0 {
		return d.device.Submit(r)
	}
	done, keep, delayed := r.Done, len(r.Buffer), d.rng.IntN(20) == 0
	if d.rng.IntN(5) == 0 {
		keep = d.rng.IntN(keep + 1)
	}
	r.Done = func(n int, err error) {
		if r.Offset <= d.badOffset && d.badOffset < r.Offset+int64(n) {
			n, err = 0, errBadSector
		} else if keep < n {
			n, err = keep, nil
		}
		clear(r.Buffer[n:])
		d.late.Go(func() {
			if delayed {
				time.Sleep(100 * time.Microsecond)
			}
			done(n, err)
		})
	}
	return d.device.Submit(r)
}

func (d *faultyDevice) Close() error {
	defer d.late.Wait()
	return d.device.Close()
}

// recorder notes the requests in the order in which they are submitted.
type recorder struct {
	device
	log []logged // guarded by the pool's mutex
}

type logged struct {
	advice uring.Advice // zero for a read
	span
}

func record(p *Pool) *recorder {
	r := &recorder{device: p.device}
	p.device = r
	return r
}

func (d *recorder) Submit(r *uring.Request) error {
	d.log = append(d.log, logged{r.Advice, span{r.Offset, r.Offset + r.Length + int64(len(r.Buffer))}})
	return d.device.Submit(r)
}
