//go:build linux || freebsd

package uring

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func openFile(path string, direct bool) (*os.File, error) {
	if direct {
		return os.OpenFile(path, os.O_RDONLY|unix.O_DIRECT, 0)
	}
	return os.Open(path)
}

func (a Advice) posix() int {
	switch a {
	case Random:
		return unix.FADV_RANDOM
	case Sequential:
		return unix.FADV_SEQUENTIAL
	case WillNeed:
		return unix.FADV_WILLNEED
	case DontNeed:
		return unix.FADV_DONTNEED
	}
	return -1
}

func (f *File) advise(advice Advice, offset, length int64) error {
	defer runtime.KeepAlive(f)
	if advice.isPattern() {
		offset, length = 0, 0 // FreeBSD honours the range
	}
	return unix.Fadvise(f.fd, offset, length, advice.posix())
}
