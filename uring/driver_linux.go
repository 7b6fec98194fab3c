package uring

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// driver is the kernel's ring, as the loop sees it. It is not safe for
// concurrent use.
type driver interface {
	// next returns a free submission entry, with whatever it last held.
	// The loop never asks for more entries than the ring has.
	next() *sqe
	// submitAndWait hands over the new entries and waits for a completion.
	// It may take only some of them, and may return with nothing complete.
	submitAndWait() (taken int, err error)
	// reap appends the completions that are ready to into.
	reap(into []cqe) []cqe
	close()
}

// sqe is the kernel's struct io_uring_sqe.
type sqe struct {
	opcode   uint8
	_        [3]byte
	fd       int32
	offset   uint64
	address  uint64
	length   uint32
	opFlags  uint32
	userData uint64
	_        [24]byte
}

// cqe is the kernel's struct io_uring_cqe.
type cqe struct {
	userData uint64
	result   int32 // a count, or a negated errno
	_        uint32
}

const (
	opFsync   = 3
	opRead    = 22
	opWrite   = 23
	opFadvise = 24

	setupCoopTaskrun = 1 << 8
)

// openDriver prefers a ring that does not interrupt its thread to complete a
// request, which kernels before 5.19 refuse.
func openDriver(entries uint32) (driver, error) {
	d, err := setupDriver(entries, setupCoopTaskrun)
	if errors.Is(err, unix.EINVAL) {
		d, err = setupDriver(entries, 0)
	}
	if err != nil {
		return nil, explain("io_uring_setup", err)
	}
	return d, nil
}

// explain adds the usual cause to an error from starting a ring.
func explain(call string, err error) error {
	var cause string
	switch {
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.EACCES):
		cause = " (forbidden by a seccomp profile, as in most containers, or by kernel.io_uring_disabled)"
	case errors.Is(err, unix.ENOSYS):
		cause = " (this kernel or sandbox does not provide it)"
	case errors.Is(err, unix.ENOMEM):
		cause = " (the locked-memory limit, ulimit -l, may be too low)"
	case errors.Is(err, unix.EINVAL):
		cause = " (Linux 5.6 or later is needed)"
	}
	return fmt.Errorf("%s: %w%s", call, err, cause)
}
