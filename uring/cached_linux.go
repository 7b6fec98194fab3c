package uring

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const cacheSamples = 16

func (f *File) cached(offset, length int64) ([]bool, error) {
	if !f.mincoreWorks() {
		return nil, errors.ErrUnsupported
	}
	return f.mincore(offset, length)
}

// mincoreWorks reports whether mincore is safe to call and tells the truth.
func (f *File) mincoreWorks() bool {
	// A seccomp filter may kill the process for the call, as systemd's
	// @system-service does, and there is no way to ask what a filter allows.
	if mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err == nil && mode != 0 {
		return false
	}
	// Linux tells a user who may not write to the file that every page is
	// cached, even one far past the end.
	pages, err := f.mincore(f.size+1<<30, 1)
	return err == nil && !pages[0]
}

func (f *File) mincore(offset, length int64) ([]bool, error) {
	defer runtime.KeepAlive(f)
	if length <= 0 {
		return nil, nil
	}
	page := int64(os.Getpagesize())
	length += offset % page
	if length > math.MaxInt {
		return nil, os.NewSyscallError("mmap", unix.ENOMEM)
	}
	mapping, err := unix.Mmap(f.fd, offset-offset%page, int(length), unix.PROT_NONE, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	defer func() { _ = unix.Munmap(mapping) }()
	states := make([]byte, (length+page-1)/page)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE,
		uintptr(unsafe.Pointer(&mapping[0])), uintptr(length), uintptr(unsafe.Pointer(&states[0])))
	if errno != 0 {
		return nil, os.NewSyscallError("mincore", errno)
	}
	pages := make([]bool, len(states))
	for i, state := range states {
		pages[i] = state&1 != 0
	}
	return pages, nil
}

func (f *File) cachedShare() (float64, error) {
	if f.size == 0 {
		return 1, nil
	}
	if f.mincoreWorks() {
		return f.sample(func(offset int64) (bool, error) {
			pages, err := f.mincore(offset, 1)
			return err == nil && pages[0], err
		})
	}
	if f.direct {
		return 0, errors.ErrUnsupported
	}
	return f.sample(f.readsWithoutWaiting)
}

// sample tests one page in each part of the file. The pages are drawn afresh,
// because testing one by reading it brings it in.
func (f *File) sample(isCached func(offset int64) (bool, error)) (float64, error) {
	part, hits := f.size/cacheSamples, 0.0
	for i := range int64(cacheSamples) {
		cached, err := isCached(i*part + rand.Int64N(max(part, 1)))
		if err != nil {
			return 0, err
		}
		if cached {
			hits++
		}
	}
	return hits / cacheSamples, nil
}

func (f *File) readsWithoutWaiting(offset int64) (bool, error) {
	defer runtime.KeepAlive(f)
	_, err := unix.Preadv2(f.fd, [][]byte{make([]byte, 1)}, offset, unix.RWF_NOWAIT)
	if errors.Is(err, unix.EAGAIN) {
		return false, nil
	}
	return err == nil, os.NewSyscallError("preadv2", err)
}
