package uring

import (
	"io/fs"
	"math"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

func openFile(path string, direct bool) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil || !direct {
		return file, err
	}
	if _, err := unix.FcntlInt(file.Fd(), unix.F_NOCACHE, 1); err != nil {
		_ = file.Close()
		return nil, &fs.PathError{Op: "fcntl", Path: path, Err: err}
	}
	return file, nil
}

func (f *File) advise(advice Advice, offset, length int64) error {
	defer runtime.KeepAlive(f)
	var err error
	switch advice {
	case Random:
		_, err = unix.FcntlInt(uintptr(f.fd), unix.F_RDAHEAD, 0)
	case Sequential:
		_, err = unix.FcntlInt(uintptr(f.fd), unix.F_RDAHEAD, 1)
	case WillNeed:
		if offset >= f.size {
			return nil
		}
		// The address travels as an integer, so the value must not move.
		request := &unix.Radvisory_t{Offset: offset, Count: int32(min(length, math.MaxInt32))}
		var pinner runtime.Pinner
		pinner.Pin(request)
		defer pinner.Unpin()
		_, err = unix.FcntlInt(uintptr(f.fd), unix.F_RDADVISE, int(uintptr(unsafe.Pointer(request))))
	case DontNeed: // macOS cannot evict a range
	}
	return err
}
