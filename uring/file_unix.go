//go:build unix

package uring

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

type handle struct {
	file *os.File // its finalizer would close fd
	fd   int
}

func (f *File) adopt(file *os.File) { f.file, f.fd = file, int(file.Fd()) }

func (f *File) pread(p []byte, offset int64) (int, error) {
	defer runtime.KeepAlive(f)
	for {
		if n, err := unix.Pread(f.fd, p, offset); !errors.Is(err, unix.EINTR) {
			return max(n, 0), err
		}
	}
}

func (f *File) pwrite(p []byte, offset int64) (int, error) {
	defer runtime.KeepAlive(f)
	n, err := unix.Pwrite(f.fd, p, offset)
	return max(n, 0), err
}

func (f *File) sync() error { return withoutPath(f.file.Sync()) }

func (f *File) close() error {
	f.fd = -1 // a late read must not reach whichever file gets the number next
	return f.file.Close()
}

func refusesDirect(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}
