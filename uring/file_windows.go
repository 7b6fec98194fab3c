package uring

import (
	"errors"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/windows"
)

// handle is a set of handles to one file. Windows serialises the reads on a
// handle, so each read in flight gets its own.
type handle struct {
	first *os.File

	mu    sync.Mutex
	idle  []*os.File
	extra []*os.File
}

func openFile(path string, direct bool) (*os.File, error) {
	if direct {
		return os.OpenFile(path, os.O_RDONLY|windows.O_FILE_FLAG_NO_BUFFERING, 0)
	}
	return os.Open(path)
}

func (f *File) adopt(file *os.File) { f.first, f.idle = file, []*os.File{file} }

// borrow returns a handle, and whether the caller has it to itself.
func (f *File) borrow() (file *os.File, exclusive bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n := len(f.idle); n > 0 {
		file, f.idle = f.idle[n-1], f.idle[:n-1]
		return file, true
	}
	// An open file cannot be renamed or deleted, so the path still names it.
	file, err := openFile(f.path, f.direct)
	if err != nil {
		return f.first, false // slower, but still correct
	}
	f.extra = append(f.extra, file)
	return file, true
}

// pread avoids os.File.ReadAt, which would continue a direct read at the
// unaligned end of the file.
func (f *File) pread(p []byte, offset int64) (int, error) {
	file, exclusive := f.borrow()
	var n uint32
	err := windows.ReadFile(windows.Handle(file.Fd()), p, &n,
		&windows.Overlapped{Offset: uint32(offset), OffsetHigh: uint32(offset >> 32)})
	runtime.KeepAlive(file)
	if exclusive {
		f.mu.Lock()
		f.idle = append(f.idle, file)
		f.mu.Unlock()
	}
	if errors.Is(err, windows.ERROR_HANDLE_EOF) {
		err = nil
	}
	return int(n), err
}

// advise does nothing: Windows takes hints only when a file is opened.
func (*File) advise(Advice, int64, int64) error { return nil }

func (f *File) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.first.Close()
	for _, file := range f.extra {
		err = errors.Join(err, file.Close())
	}
	return err
}

func refusesDirect(err error) bool {
	return errors.Is(err, windows.ERROR_INVALID_PARAMETER) || errors.Is(err, errors.ErrUnsupported)
}

func (f *File) pwrite(p []byte, offset int64) (int, error) {
	n, err := f.first.WriteAt(p, offset)
	return n, withoutPath(err)
}

func (f *File) sync() error { return withoutPath(f.first.Sync()) }
