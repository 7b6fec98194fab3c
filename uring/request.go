package uring

import (
	"errors"
	"io"
	"io/fs"
	"sync/atomic"
)

var (
	// ErrClosed is returned for a request given to a closed Queue.
	ErrClosed = errors.New("I/O queue is closed")
	// ErrCanceled ends a request that was canceled before it was complete.
	ErrCanceled = errors.New("I/O request canceled")
)

// maxTransfer bounds one system call or ring entry, whose lengths have 32 bits.
const maxTransfer = 1 << 30

// Action is what a Request does with its File.
type Action int

const (
	// Read fills Buffer, or gives Advice if that is set.
	Read Action = iota
	// Write writes all of Buffer, to a File from [Adopt].
	Write
	// Sync makes the File durable, with every write that was done before it was submitted.
	Sync
)

// A Request is one read, write, sync or piece of advice. It must not be changed or
// submitted again until Done has been called.
type Request struct {
	Action Action
	File   *File
	Offset int64

	// Buffer is read into or written from, and belongs to the queue until Done is called.
	// For a direct File its address, its length and Offset must be multiples
	// of [Alignment].
	Buffer []byte

	// Advice, if set, makes this a hint about Length bytes and not a read.
	Advice Advice
	Length int64

	// Done is called once, from one of the queue's goroutines, and must not
	// block. As with io.ReaderAt, n is less than len(Buffer) only with an
	// error, which is io.EOF at the end of the file. Done may submit requests.
	Done func(n int, err error)

	progress int64 // bytes read, written or advised so far
	canceled atomic.Bool
}

// Cancel asks that the request end early, with [ErrCanceled]. A read that the
// kernel has begun runs to its end, so Buffer is free only once Done is called.
func (r *Request) Cancel() { r.canceled.Store(true) }

// remainder returns the range that the next transfer should cover.
func (r *Request) remainder() (offset int64, length int) {
	total := int64(len(r.Buffer))
	if r.Advice != 0 {
		total = r.Length
	} else if r.Action == Sync {
		total = 1 // so that it is one transfer
	}
	return r.Offset + r.progress, int(max(0, min(total-r.progress, maxTransfer)))
}

// advance records a transfer of n bytes, and reports whether it was the last.
func (r *Request) advance(n int) (done bool, err error) {
	before := r.progress
	r.progress += int64(n)
	if _, left := r.remainder(); left == 0 {
		return true, nil
	}
	stuck := io.EOF
	if r.Action == Write {
		stuck = io.ErrShortWrite
	}
	if n == 0 {
		return true, stuck
	}
	if partial := r.progress % Alignment; partial != 0 && r.File.direct && r.Advice == 0 {
		// A direct transfer can only be continued from a block boundary.
		if r.progress-partial == before || r.Action == Read && r.Offset+r.progress == r.File.size {
			return true, stuck
		}
		r.progress -= partial
	}
	return false, nil
}

// result turns the request's last error into what its caller is told.
func (r *Request) result(err error) (int, error) {
	op, n := "read", int(r.progress)
	switch {
	case r.Advice != 0:
		op, n = "advise", 0
	case r.Action == Write:
		op = "write"
	case r.Action == Sync:
		op, n = "sync", 0
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, ErrCanceled) {
		err = &fs.PathError{Op: op, Path: r.File.path, Err: err}
	}
	return n, err
}

func (r *Request) finish(err error) {
	if r.Done != nil {
		r.Done(r.result(err))
	}
}

func (r *Request) validate() error {
	switch {
	case r.File == nil:
		return errors.New("I/O request has no file")
	case r.Offset < 0 || r.Length < 0:
		// The ring would take an offset of -1 to mean the file position.
		return errors.New("I/O request has a negative offset or length")
	case r.Advice < 0 || r.Advice > Sequential:
		return errors.New("I/O request has unknown advice")
	case r.Action < Read || r.Action > Sync || r.Action != Read && r.Advice != 0:
		return errors.New("I/O request has an unknown action, or advice beside one")
	}
	return nil
}

// backlog is a first-in, first-out list of parked requests.
type backlog []*Request

func (b *backlog) pop() *Request {
	if len(*b) == 0 {
		return nil
	}
	r := (*b)[0]
	(*b)[0] = nil
	*b = (*b)[1:]
	return r
}

func (b backlog) cancel() {
	for _, r := range b {
		r.Cancel()
	}
}
