package uring

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"unsafe"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const sampleSize = 1<<20 + 777

func newSample(t *testing.T) (path string, data []byte) {
	t.Helper()
	path, data = filepath.Join(t.TempDir(), "sample"), make([]byte, sampleSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path, data
}

func mustOpen(t *testing.T, open func(string) (*File, error), path string) *File {
	t.Helper()
	f, err := open(path)
	if errors.Is(err, ErrNoDirect) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func mustSubmit(t *testing.T, q *Queue, r *Request) {
	t.Helper()
	if err := q.Submit(r); err != nil {
		t.Fatal(err)
	}
}

// await submits r and returns its error.
func await(t *testing.T, q *Queue, r *Request) error {
	t.Helper()
	done := make(chan error)
	r.Done = func(_ int, err error) { done <- err }
	mustSubmit(t, q, r)
	return <-done
}

// shorten returns a length for a short read. A direct read yields at least a block.
func shorten(rng *rand.Rand, n int) int {
	if n <= Alignment {
		return n
	}
	return Alignment * (1 + rng.IntN(n/Alignment))
}

func faultyPread(depth int) (engine, error) {
	pool := newPreadPool(depth)
	var mu sync.Mutex
	rng := rand.New(rand.NewPCG(1, 2))
	pool.pread = func(f *File, p []byte, offset int64) (int, error) {
		mu.Lock()
		interrupted, length, lost := rng.IntN(4) == 0, shorten(rng, len(p)), rng.IntN(100)
		mu.Unlock()
		if interrupted {
			return 0, syscall.EINTR
		}
		n, err := f.pread(p[:length], offset)
		if n > 2*Alignment {
			n -= lost
			clear(p[n:length])
		}
		return n, err
	}
	pool.pwrite = func(f *File, p []byte, offset int64) (int, error) {
		mu.Lock()
		interrupted, length := rng.IntN(4) == 0, shorten(rng, len(p))
		mu.Unlock()
		if interrupted {
			return 0, syscall.EINTR
		}
		return f.pwrite(p[:length], offset)
	}
	return pool, nil
}

// engines lists what must keep the contract. Linux adds a faulty ring.
var engines = map[string]func(depth int) (engine, error){
	"pread":        func(depth int) (engine, error) { return newPreadPool(depth), nil },
	"faulty pread": faultyPread,
	"ring":         newRing,
}

type fixture struct {
	path  string
	data  []byte
	start func(depth int) (engine, error)
}

func (x fixture) queue(t *testing.T, depth int) *Queue {
	t.Helper()
	e, err := x.start(depth)
	if err != nil {
		t.Skip("io_uring is not available: ", err)
	}
	q := &Queue{engine: e}
	t.Cleanup(func() { _ = q.Close() })
	return q
}

func TestContract(t *testing.T) {
	path, data := newSample(t)
	for name, start := range engines {
		for promise, test := range map[string]func(*testing.T, fixture){
			"buffered reads":         func(t *testing.T, x fixture) { testReads(t, x, Open, 1) },
			"direct reads":           func(t *testing.T, x fixture) { testReads(t, x, OpenDirect, Alignment) },
			"buffered writes":        func(t *testing.T, x fixture) { testWrites(t, x, false, 777) },
			"direct writes":          func(t *testing.T, x fixture) { testWrites(t, x, true, Alignment) },
			"write errors":           testWriteErrors,
			"concurrent ReadAt":      testConcurrentReadAt,
			"reads after advice":     testReadsAfterAdvice,
			"errors":                 testErrors,
			"cancel":                 testCancel,
			"close drains":           testCloseDrains,
			"submitter's thread end": testSubmitterThreadEnds,
		} {
			t.Run(name+"/"+promise, func(t *testing.T) { test(t, fixture{path, data, start}) })
		}
	}
}

func testReads(t *testing.T, x fixture, open func(string) (*File, error), unit int) {
	f, rng := mustOpen(t, open, x.path), rand.New(rand.NewPCG(3, 4))
	for _, depth := range []int{1, 3, 64} {
		q := x.queue(t, depth)
		var pending sync.WaitGroup
		for i := range 200 {
			offset, length := rng.IntN(sampleSize+20_000)/unit*unit, rng.IntN(150_000)/unit*unit
			if i == 0 {
				length = 0
			}
			buffer := AlignedBuffer(length)
			want := x.data[min(offset, sampleSize):min(offset+length, sampleSize)]
			pending.Add(1)
			mustSubmit(t, q, &Request{File: f, Offset: int64(offset), Buffer: buffer, Done: func(n int, err error) {
				defer pending.Done()
				if !bytes.Equal(buffer[:n], want) || (n < length) != errors.Is(err, io.EOF) || n == length && err != nil {
					t.Errorf("%d bytes at %d: got %d, %v; want the file's %d", length, offset, n, err, len(want))
				}
			}})
		}
		runtime.GC() // only the queue refers to the requests
		pending.Wait()
	}
}

func testConcurrentReadAt(t *testing.T, x fixture) {
	f, q := mustOpen(t, Open, x.path), x.queue(t, 8)
	var readers sync.WaitGroup
	for i := range 64 {
		readers.Go(func() {
			var buffer [9]byte
			for offset := i; offset < sampleSize-len(buffer); offset += 50_000 {
				if _, err := q.ReadAt(f, buffer[:], int64(offset)); err != nil || !bytes.HasPrefix(x.data[offset:], buffer[:]) {
					t.Errorf("at %d: wrong bytes or %v", offset, err)
				}
			}
		})
	}
	readers.Wait()
}

// The ring wraps many times, so each read reuses an entry that held advice.
func testReadsAfterAdvice(t *testing.T, x fixture) {
	f, q := mustOpen(t, Open, x.path), x.queue(t, 1)
	for i := range 30 {
		if err := await(t, q, &Request{File: f, Advice: Random + Advice(i%3), Length: 8192}); err != nil {
			t.Fatal(err)
		}
		for range i % 4 {
			if _, err := q.ReadAt(f, make([]byte, 100), 0); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func testErrors(t *testing.T, x fixture) {
	f, q := mustOpen(t, Open, x.path), x.queue(t, 2)
	for _, r := range []*Request{{}, {File: f, Offset: -1}, {File: f, Advice: WillNeed, Length: -1}, {File: f, Advice: 9}} {
		if q.Submit(r) == nil {
			t.Errorf("Submit accepted %+v", r)
		}
	}
	closed := mustOpen(t, Open, x.path)
	_ = closed.Close()
	mustOpen(t, Open, x.path) // takes the number that was freed
	var pathError *fs.PathError
	if _, err := q.ReadAt(closed, make([]byte, 1), 0); !errors.As(err, &pathError) || pathError.Path != x.path {
		t.Errorf("read of a closed file = %v; want an error that names it", err)
	}
	if _, err := q.ReadAt(f, make([]byte, 1), 0); err != nil {
		t.Errorf("read after a failure: %v", err)
	}
}

func testCancel(t *testing.T, x fixture) {
	f, q := mustOpen(t, Open, x.path), x.queue(t, 1)
	gate, result := make(chan struct{}), make(chan error, 1)
	mustSubmit(t, q, &Request{File: f, Buffer: make([]byte, 1), Done: func(int, error) { <-gate }})
	r := &Request{File: f, Buffer: make([]byte, 100), Done: func(_ int, err error) { result <- err }}
	mustSubmit(t, q, r)
	r.Cancel()
	close(gate)
	if err := <-result; !errors.Is(err, ErrCanceled) || !bytes.Equal(r.Buffer, make([]byte, 100)) {
		t.Errorf("canceled read = %v, buffer %v", err, r.Buffer)
	}
	if err := await(t, q, r); err != nil || !bytes.HasPrefix(x.data, r.Buffer) {
		t.Errorf("reused request: wrong bytes or %v", err)
	}
}

func testCloseDrains(t *testing.T, x fixture) {
	const requests, size = 64, 256 << 10
	f, q := mustOpen(t, OpenDirect, x.path), x.queue(t, 16)
	arena, err := NewArena(requests * size)
	if err != nil {
		t.Fatal(err)
	}
	var done atomic.Int32
	first := make(chan struct{})
	for i := range requests {
		buffer := arena.Bytes()[i*size:][:size]
		mustSubmit(t, q, &Request{File: f, Buffer: buffer, Done: func(n int, err error) {
			if !bytes.HasPrefix(x.data, buffer[:n]) || err != nil && !errors.Is(err, ErrCanceled) {
				t.Errorf("request %d: wrong bytes or %v", i, err)
			}
			if done.Add(1) == 1 {
				close(first)
			}
		}})
	}
	<-first
	if err := errors.Join(q.Close(), q.Close(), arena.Close(), arena.Close()); err != nil || done.Load() != requests {
		t.Errorf("Close = %v with %d of %d requests done", err, done.Load(), requests)
	}
	if _, err := q.ReadAt(f, nil, 0); !errors.Is(err, ErrClosed) || !errors.Is(q.Submit(&Request{File: f}), ErrClosed) {
		t.Errorf("a closed queue took a request: %v", err)
	}
}

func testSubmitterThreadEnds(t *testing.T, x fixture) {
	f, q := mustOpen(t, Open, x.path), x.queue(t, 4)
	for range 10 {
		_ = f.Advise(DontNeed, 0, sampleSize)
		result, buffer := make(chan error, 1), make([]byte, sampleSize)
		go func() {
			runtime.LockOSThread() // the thread ends with the goroutine
			if err := q.Submit(&Request{File: f, Buffer: buffer, Done: func(_ int, err error) { result <- err }}); err != nil {
				result <- err
			}
		}()
		if err := <-result; err != nil || !bytes.Equal(buffer, x.data) {
			t.Fatalf("wrong bytes or %v", err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, depth := range []int{0, maxDepth + 1} {
		if _, err := New(Pread, depth); err == nil {
			t.Errorf("New accepted depth %d", depth)
		}
	}
	if _, err := New(Backend(7), 1); err == nil {
		t.Error("New accepted an unknown back end")
	}
	if _, err := Open(t.TempDir()); err == nil {
		t.Error("Open accepted a directory")
	}
	if _, err := OpenDirect(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("OpenDirect of a missing file = %v", err)
	}
	if _, err := NewArena(0); err == nil {
		t.Error("NewArena accepted a size of zero")
	}
}

func TestArenaIsAligned(t *testing.T) {
	arena, err := NewArena(12345)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = arena.Close() }()
	if b := arena.Bytes(); len(b) != 12345 || (uintptr(unsafe.Pointer(&b[0]))+arenaHead)%hugePage != 0 {
		t.Errorf("arena of %d bytes at %p", len(b), b)
	}
}
