package uring

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// doorbellID marks the read of the eventfd that wakes the loop.
const doorbellID = math.MaxUint64

// ring is the io_uring back end. One goroutine opens the ring, submits, reaps
// and closes it.
//
// With requests in flight the loop is locked to its thread: a request belongs
// to the thread that submitted it, and fails if that thread ends. It sleeps in
// the kernel, and a read of an eventfd lets other goroutines wake it there.
//
// With none it sleeps in the Go runtime, because a system call can keep a
// processor from other goroutines for milliseconds. It lets go of the thread
// too: waking a locked goroutine switches threads twice, which on busy cores
// costs more than a cached read.
type ring struct {
	mu       sync.Mutex
	parked   backlog
	work     sync.Cond // wakes the loop when nothing is in flight
	asleep   bool      // in the kernel: it will not look at parked until the doorbell rings
	closed   bool
	doorbell int
	stopped  chan struct{}

	// The rest belongs to the loop.
	driver  driver
	slots   []slot
	free    []uint32
	unsent  []uint64 // entries that the kernel has not taken yet, in order
	events  []cqe
	armed   bool // the doorbell is being read
	counter *uint64
}

// slot holds a request while the kernel may know of it.
type slot struct {
	request    *Request
	generation uint32
	pinner     runtime.Pinner // the kernel has the buffer's address as an integer
}

func newRing(depth int) (engine, error) { return startRing(depth, openDriver) }

func startRing(depth int, open func(entries uint32) (driver, error)) (engine, error) {
	doorbell, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("eventfd: %w", err)
	}
	r := &ring{doorbell: doorbell, stopped: make(chan struct{}), slots: make([]slot, depth), counter: new(uint64)}
	r.work.L = &r.mu
	for i := range r.slots {
		r.free = append(r.free, uint32(i))
	}
	started := make(chan error, 1)
	go r.run(open, started)
	if err := <-started; err != nil {
		<-r.stopped
		return nil, err
	}
	return r, nil
}

func (r *ring) run(open func(uint32) (driver, error), started chan<- error) {
	defer close(r.stopped)
	defer func() { _ = unix.Close(r.doorbell) }()
	var pinner runtime.Pinner
	pinner.Pin(r.counter)
	defer pinner.Unpin()

	var err error
	r.driver, err = open(uint32(len(r.slots) + 1))
	if err != nil {
		started <- err
		return
	}
	defer r.driver.close()
	// One real read shows that the ring works; a version number does not.
	r.arm()
	if err := r.serve(); err != nil {
		started <- explain("io_uring_enter", err)
		return
	}
	started <- nil

	for r.awaitWork() {
		if r.serve() != nil {
			return // each request has been given the error
		}
	}
}

// awaitWork sleeps until a request is parked. It returns false if none ever will be.
func (r *ring) awaitWork() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.parked) == 0 && !r.closed {
		r.work.Wait()
	}
	return len(r.parked) > 0
}

// serve runs the ring on one thread until the kernel holds nothing of ours.
// After an error the queue is closed.
func (r *ring) serve() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for r.admit() {
		if err := r.turn(); err != nil {
			r.abort(fmt.Errorf("io_uring_enter: %w", err))
			return err
		}
	}
	return nil
}

// admit moves parked requests into free slots, and reports whether the kernel
// has anything left to do.
func (r *ring) admit() bool {
	for {
		r.mu.Lock()
		var request *Request
		if len(r.free) > 0 {
			request = r.parked.pop()
		}
		busy := len(r.free) < len(r.slots)
		// With no slot free, the next completion wakes the loop soon enough.
		r.asleep = request == nil && busy && len(r.free) > 0
		r.mu.Unlock()

		if request == nil {
			if busy && !r.armed {
				r.arm()
			} else if !busy && r.armed {
				r.ringDoorbell() // ends the doorbell's read, which also ties the loop to its thread
			}
			return busy || r.armed
		}
		index := r.free[len(r.free)-1]
		r.free = r.free[:len(r.free)-1]
		r.slots[index].request = request
		r.slots[index].pinner.Pin(unsafe.SliceData(request.Buffer))
		r.prepare(index)
	}
}

// prepare queues what remains of a slot's request.
func (r *ring) prepare(index uint32) {
	s := &r.slots[index]
	request := s.request
	offset, length := request.remainder()
	if request.canceled.Load() {
		r.release(index, ErrCanceled)
		return
	}
	if length == 0 {
		r.release(index, nil)
		return
	}
	s.generation++
	entry := sqe{
		fd: int32(request.File.fd), offset: uint64(offset), length: uint32(length),
		userData: uint64(s.generation)<<32 | uint64(index),
	}
	switch {
	case request.Advice != 0:
		entry.opcode, entry.opFlags = opFadvise, uint32(request.Advice.posix())
	case request.Action == Sync:
		entry.opcode, entry.offset, entry.length = opFsync, 0, 0 // no range means the whole file
	default:
		entry.opcode, entry.address = opRead, uint64(uintptr(unsafe.Pointer(&request.Buffer[request.progress])))
		if request.Action == Write {
			entry.opcode = opWrite
		}
	}
	r.push(entry)
}

// arm queues a read of the doorbell, which completes when another goroutine rings it.
func (r *ring) arm() {
	r.armed = true
	r.push(sqe{
		opcode: opRead, fd: int32(r.doorbell), length: 8, userData: doorbellID,
		address: uint64(uintptr(unsafe.Pointer(r.counter))),
	})
}

// push overwrites a whole entry: a read fails on flags left there by advice.
func (r *ring) push(entry sqe) {
	*r.driver.next() = entry
	r.unsent = append(r.unsent, entry.userData)
}

// turn submits, waits and handles completions once. An error is beyond repair.
func (r *ring) turn() error {
	taken, err := r.driver.submitAndWait()
	r.unsent = append(r.unsent[:0], r.unsent[taken:]...)
	if err != nil && !transient(err) {
		return err
	}
	r.events = r.driver.reap(r.events[:0])
	if len(r.events) == 0 {
		if err != nil && !errors.Is(err, unix.EINTR) {
			time.Sleep(time.Millisecond) // the kernel is short of memory
		}
		return nil
	}
	r.mu.Lock()
	r.asleep = false
	r.mu.Unlock()
	var broken error
	for _, event := range r.events {
		if event.userData != doorbellID {
			r.complete(event)
			continue
		}
		r.armed = false
		if errno := unix.Errno(-event.result); event.result < 0 && !transient(errno) {
			broken = errno
		}
	}
	return broken
}

func transient(err error) bool {
	return errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EBUSY)
}

func (r *ring) complete(event cqe) {
	index := uint32(event.userData)
	request := r.slots[index].request
	if request == nil || r.slots[index].generation != uint32(event.userData>>32) {
		panic("uring: completion for a request that is not in flight")
	}
	n := int(event.result)
	if n < 0 {
		if errno := unix.Errno(-n); errno == unix.EINTR || errno == unix.EAGAIN {
			r.prepare(index)
		} else {
			r.release(index, errno)
		}
		return
	}
	if request.Advice != 0 || request.Action == Sync {
		_, n = request.remainder()
	}
	if done, err := request.advance(n); done {
		r.release(index, err)
	} else {
		r.prepare(index)
	}
}

func (r *ring) release(index uint32, err error) {
	s := &r.slots[index]
	request := s.request
	s.request = nil
	s.pinner.Unpin()
	r.free = append(r.free, index)
	request.finish(err)
}

// abort fails every request once the ring cannot be entered, and closes the
// queue. Reads that the kernel took may still write to their buffers, so it
// gives them time to finish first.
func (r *ring) abort(err error) {
	r.mu.Lock()
	r.closed, r.asleep = true, false
	parked := r.parked
	r.parked = nil
	r.mu.Unlock()
	for _, id := range r.unsent {
		if id != doorbellID {
			r.release(uint32(id), err)
		}
	}
	for _, request := range parked {
		request.finish(err)
	}
	for deadline := time.Now().Add(abortTimeout); len(r.free) < len(r.slots) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
		for _, event := range r.driver.reap(nil) {
			if event.userData != doorbellID {
				r.release(uint32(event.userData), err)
			}
		}
	}
	for i := range r.slots {
		if r.slots[i].request != nil {
			r.release(uint32(i), err)
		}
	}
}

// abortTimeout is the time that Linux gives a disk to answer.
const abortTimeout = 30 * time.Second

func (r *ring) ringDoorbell() {
	var one [8]byte
	binary.NativeEndian.PutUint64(one[:], 1)
	_, _ = unix.Write(r.doorbell, one[:]) // cannot block or fail below 2^64 writes
}

// notifyLoop wakes the loop if it needs it. The caller holds mu, which keeps the
// doorbell open.
func (r *ring) notifyLoop() {
	r.work.Signal()
	if r.asleep {
		r.asleep = false
		r.ringDoorbell()
	}
}

func (r *ring) submit(request *Request) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return ErrClosed
	}
	r.parked = append(r.parked, request)
	r.notifyLoop()
	return nil
}

func (r *ring) read(request *Request) (n int, err error) {
	var done sync.WaitGroup
	done.Add(1)
	request.Done = func(count int, failure error) {
		n, err = count, failure
		done.Done()
	}
	if err := r.submit(request); err != nil {
		return 0, err
	}
	done.Wait()
	return n, err
}

func (r *ring) close() {
	r.mu.Lock()
	if !r.closed {
		r.closed = true
		r.parked.cancel()
		r.notifyLoop()
	}
	r.mu.Unlock()
	<-r.stopped
}
