package uring

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() { engines["faulty ring"] = wrapped(newFaultyDriver) }

func wrapped(wrap func(driver) driver) func(int) (engine, error) {
	return func(depth int) (engine, error) {
		return startRing(depth, func(entries uint32) (driver, error) {
			d, err := openDriver(entries)
			if err != nil {
				return nil, err
			}
			return wrap(d), nil
		})
	}
}

// faultyDriver does all that a real ring may: it hands out dirty entries, cuts
// reads short, is interrupted, wakes for nothing, and reorders completions.
type faultyDriver struct {
	driver
	rng   *rand.Rand
	fresh []*sqe
}

func newFaultyDriver(d driver) driver {
	return &faultyDriver{driver: d, rng: rand.New(rand.NewPCG(5, 6))}
}

func (d *faultyDriver) next() *sqe {
	entry := d.driver.next()
	for i := range unsafe.Sizeof(*entry) {
		(*[64]byte)(unsafe.Pointer(entry))[i] = 0xff
	}
	d.fresh = append(d.fresh, entry)
	return entry
}

func (d *faultyDriver) submitAndWait() (int, error) {
	for _, entry := range d.fresh {
		if entry.opcode == opRead || entry.opcode == opWrite {
			entry.length = uint32(shorten(d.rng, int(entry.length)))
		}
	}
	d.fresh = nil
	switch n := d.rng.IntN(400); {
	case n < 2:
		return 0, []error{unix.EAGAIN, unix.EBUSY}[n]
	case n < 40:
		return 0, unix.EINTR
	case n < 80:
		return 0, nil
	}
	return d.driver.submitAndWait()
}

func (d *faultyDriver) reap(into []cqe) []cqe {
	events := d.driver.reap(into)
	d.rng.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	for i := range events {
		if n := d.rng.IntN(10); n < 2 && events[i].userData != doorbellID {
			events[i].result = -int32([]unix.Errno{unix.EINTR, unix.EAGAIN}[n])
		}
	}
	return events
}

// spyDriver shows its hook each new entry, and fails if the hook does.
type spyDriver struct {
	driver
	fresh []*sqe
	hook  func(sqe) error
}

func spy(hook func(sqe) error) fixture {
	return fixture{start: wrapped(func(d driver) driver { return &spyDriver{driver: d, hook: hook} })}
}

func (d *spyDriver) next() *sqe {
	d.fresh = append(d.fresh, d.driver.next())
	return d.fresh[len(d.fresh)-1]
}

func (d *spyDriver) submitAndWait() (int, error) {
	for _, entry := range d.fresh {
		if err := d.hook(*entry); err != nil {
			return 0, err
		}
	}
	d.fresh = nil
	return d.driver.submitAndWait()
}

func TestLayoutsMatchTheKernel(t *testing.T) {
	if s, c := unsafe.Sizeof(sqe{}), unsafe.Sizeof(cqe{}); s != 64 || c != 16 {
		t.Errorf("entries take %d and %d bytes; want 64 and 16", s, c)
	}
}

// In 32 bits a length of 4 GiB is zero, which means the rest of the file.
func TestLongAndEmptyAdviceKeepTheirLength(t *testing.T) {
	path, _ := newSample(t)
	var lengths []uint32
	q := spy(func(entry sqe) error {
		if entry.opcode == opFadvise {
			lengths = append(lengths, entry.length)
		}
		return nil
	}).queue(t, 1)
	for _, length := range []int64{4 << 30, 0} {
		if err := await(t, q, &Request{File: mustOpen(t, Open, path), Advice: DontNeed, Length: length}); err != nil {
			t.Fatal(err)
		}
	}
	if want := slices.Repeat([]uint32{1 << 30}, 4); !slices.Equal(lengths, want) {
		t.Errorf("lengths = %v; want %v", lengths, want)
	}
}

func TestBrokenRingFailsItsRequests(t *testing.T) {
	path, _ := newSample(t)
	f := mustOpen(t, Open, path)
	q := spy(func(entry sqe) error {
		if entry.userData != doorbellID {
			return unix.EBADF
		}
		return nil
	}).queue(t, 2)
	for _, want := range []error{unix.EBADF, ErrClosed} {
		if _, err := q.ReadAt(f, make([]byte, 1), 0); !errors.Is(err, want) {
			t.Errorf("ReadAt = %v; want %v", err, want)
		}
	}
}

func TestSignalsDoNotDisturbTheRing(t *testing.T) {
	path, data := newSample(t)
	var thread atomic.Int64
	x := spy(func(sqe) error { thread.Store(int64(unix.Gettid())); return nil })
	x.path, x.data = path, data
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			case <-time.After(50 * time.Microsecond):
				_ = unix.Tgkill(os.Getpid(), int(thread.Load()), unix.SIGURG)
			}
		}
	}()
	defer func() { close(stop); <-stopped }()
	testReads(t, x, OpenDirect, Alignment)
}

// The loop changes threads between requests, and Go ends a thread when a goroutine returns while locked to it.
func TestTheRingOutlivesItsThreads(t *testing.T) {
	path, data := newSample(t)
	threads := map[int]bool{}
	q := spy(func(sqe) error { threads[unix.Gettid()] = true; return nil }).queue(t, 4)
	f, buffer := mustOpen(t, Open, path), make([]byte, sampleSize)
	for i := 0; i < 50 || len(threads) < 5; i++ {
		var killers sync.WaitGroup
		for range 4 {
			killers.Go(runtime.LockOSThread)
		}
		if i%2 == 0 {
			_ = f.Advise(DontNeed, 0, sampleSize)
		}
		clear(buffer)
		if _, err := q.ReadAt(f, buffer, 0); err != nil || !bytes.Equal(buffer, data) {
			t.Fatalf("read %d gave wrong bytes or %v", i, err)
		}
		killers.Wait()
		if i == 10_000 {
			t.Fatalf("the loop ran on only %d threads", len(threads))
		}
	}
}

func TestQueuesLeakNoDescriptors(t *testing.T) {
	count := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Skip(err)
		}
		return len(entries)
	}
	before := count()
	for range 20 {
		_ = fixture{start: newRing}.queue(t, 4).Close()
		if _, err := startRing(4, func(uint32) (driver, error) { return setupDriver(0, 0) }); err == nil {
			t.Fatal("a ring of no entries started")
		}
	}
	if after := count(); after > before {
		t.Errorf("%d descriptors, up from %d", after, before)
	}
}
