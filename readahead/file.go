package readahead

import (
	"container/list"
	"fmt"
	"os"
	"sync"

	"github.com/pgrush/pgrush/uring"
)

// thresholds are the sizes from which input is treated as large.
type thresholds struct {
	inspect int64 // of a file: worth asking whether it is cached
	direct  int64 // of a file: read around the cache when cold
	release int64 // of all files: enough to push other programs out of the cache
}

var defaultThresholds = thresholds{inspect: 4 << 20, direct: 64 << 20, release: 256 << 20}

// cachedShare is how much of a file must be in the cache for it to count as cached.
const cachedShare = 0.75

// A File is a file or a [Source] that a Pool reads. It holds a descriptor only
// while it is in use, so a pool may have any number of them.
type File struct {
	pool *Pool
	name string // the path, unless there is a source
	size int64

	// source, if set, does the reading, and the fields below serve only to count users.
	source Source
	base   *File // that source reads, if it is a view

	info   os.FileInfo
	direct bool
	cached bool
	// inOrder marks a second opening of a file, for one cursor, on which the kernel reads ahead.
	inOrder bool

	opening sync.Mutex // held while the descriptor is being opened

	// The pool's mutex guards the rest.
	descriptor *uring.File
	users      int
	idle       *list.Element // in the pool's idleFiles
	pages      *pages
	closed     bool
}

// Open prepares a regular file for reading.
func (p *Pool) Open(path string) (*File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	f := &File{pool: p, name: path, size: info.Size(), info: info, pages: newPages(info.Size()), direct: p.cfg.Direct == DirectOn}

	p.mu.Lock()
	p.inputSize += f.size
	inspect := f.size >= p.sizes.inspect
	if f.direct {
		inspect = !p.directWorks // so that a refusal comes now
	}
	err = f.acquire()
	p.mu.Unlock()
	if err != nil {
		return nil, err
	}

	if inspect {
		_, err = f.ensureOpen(f.openAndChooseMode)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	f.release()
	if err != nil {
		return nil, err
	}
	return f, nil
}

// OpenFile prepares a regular file that is already open, such as redirected
// standard input. The caller keeps file open, and under the name that it has
// now, until the pool is closed. Its position does not move.
//
// Direct I/O and advice would affect every process that shares file's
// descriptor, so the pool opens its own by file's name. A file that has lost
// its name, or may not be opened again, is read as a [Source], through the cache.
func (p *Pool) OpenFile(file *os.File) (*File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", file.Name())
	}
	if canOpenAgain(file.Name(), info) {
		return p.Open(file.Name())
	}
	return p.OpenSource(file.Name(), fileSource{file, info.Size()})
}

func canOpenAgain(path string, info os.FileInfo) bool {
	// Stat comes first, since opening would block if the path were now a named pipe.
	if named, err := os.Stat(path); err != nil || !os.SameFile(info, named) {
		return false
	}
	again, err := os.Open(path)
	return err == nil && again.Close() == nil
}

// Size returns the file's length when it was opened.
func (f *File) Size() int64 { return f.size }

// Gap is [Pool.Gap] for this file. The two differ for a [SlowSource].
func (f *File) Gap() int64 {
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	return f.gap()
}

func (f *File) gap() int64 {
	if cost := f.readCost(); cost > 0 && f.pool.cfg.Gap == 0 {
		return cost
	}
	return f.pool.gap()
}

// usesPageCache reports whether the pool can advise the kernel on the file's pages.
func (f *File) usesPageCache() bool { return f.source == nil && !f.direct }

// Close gives up the file's descriptor. Its cursors fail when they next need a read.
func (f *File) Close() error {
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	f.close()
	return nil
}

func (f *File) close() {
	f.closed = true
	if f.idle != nil {
		f.closeDescriptor()
	}
}
