package uring

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Alignment divides the address, offset and length of every direct read and write.
const Alignment = 4096

// ErrNoDirect is wrapped by the error of [OpenDirect] when the file exists but
// cannot be read around the page cache.
var ErrNoDirect = errors.New("the file system does not support direct I/O")

// Advice tells the system what to do with its cache. Where the system has no
// such hint, giving it does nothing.
type Advice int

const (
	// Random turns the kernel's own readahead off for the whole File.
	Random Advice = iota + 1
	// WillNeed starts reading a range into the cache. Linux silently cuts
	// each hint to one device request, so give a long range in pieces.
	WillNeed
	// DontNeed drops a range's whole pages from the cache, whoever read them.
	DontNeed
	// Sequential lengthens the kernel's own readahead for the whole File.
	Sequential
)

// isPattern reports whether the advice is about the whole file, and not a range.
func (a Advice) isPattern() bool { return a == Random || a == Sequential }

// A File is an open file that a [Queue] can use. Requests keep it alive, but
// it must not be closed while any is in flight.
type File struct {
	handle
	path   string
	size   int64
	direct bool
}

// Open opens a file for reads through the page cache.
func Open(path string) (*File, error) { return open(path, false) }

// OpenDirect opens a file for reads that bypass the page cache. Some file
// systems accept the request and then refuse to read, so it tries one block.
func OpenDirect(path string) (*File, error) {
	f, err := open(path, true)
	if err == nil {
		// The second block shows that the device needs no coarser alignment.
		var offset int64
		if f.size > Alignment {
			offset = Alignment
		}
		_, err = f.pread(AlignedBuffer(Alignment), offset)
		if err == nil {
			return f, nil
		}
		_ = f.Close()
		err = &fs.PathError{Op: "read", Path: path, Err: err}
	}
	if refusesDirect(err) {
		err = &fs.PathError{Op: "open", Path: path, Err: ErrNoDirect}
	}
	return nil, err
}

func open(path string, direct bool) (*File, error) {
	file, err := openFile(path, direct)
	if err != nil {
		return nil, err
	}
	f, info, err := wrap(file, direct)
	if err == nil && info.IsDir() {
		_ = f.Close()
		return nil, fmt.Errorf("%s is a directory", path)
	}
	return f, err
}

// Adopt takes over an open file or directory, which is how one is written or synced, and closes it on
// failure. With direct, the file bypasses the page cache where Linux allows that, and requests must be aligned.
func Adopt(file *os.File, direct bool) (*File, error) {
	f, _, err := wrap(file, direct && bypassCache(file))
	return f, err
}

func wrap(file *os.File, direct bool) (*File, fs.FileInfo, error) {
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	f := &File{path: file.Name(), size: info.Size(), direct: direct}
	f.adopt(file)
	return f, info, nil
}

// withoutPath is for an error that a Request will add the path to.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Size returns the file's length when it was opened.
func (f *File) Size() int64 { return f.size }

// Advise gives a hint about a range at once, without a queue. Random and Sequential
// ignore the range; for the others an empty range does nothing.
func (f *File) Advise(advice Advice, offset, length int64) error {
	if length == 0 && !advice.isPattern() {
		return nil // the system would take it to mean the rest of the file
	}
	return os.NewSyscallError("advise", f.advise(advice, offset, length))
}

// Cached reports, for each page of os.Getpagesize bytes that the range
// touches, whether it is in the page cache. It reads nothing. Only Linux
// tells, and only to a user who owns the file or may write to it. It is not
// asked under a seccomp filter. In those cases the error is errors.ErrUnsupported.
func (f *File) Cached(offset, length int64) ([]bool, error) { return f.cached(offset, length) }

// CachedShare estimates how much of the file is in the page cache, from 0 to
// 1, from a few samples. It works for any user, but only on Linux.
func (f *File) CachedShare() (float64, error) { return f.cachedShare() }

// Close closes the file.
func (f *File) Close() error { return f.close() }
