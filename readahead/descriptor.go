package readahead

import (
	"errors"
	"fmt"
	"os"

	"github.com/pgrush/pgrush/uring"
)

// maxIdleFiles bounds the descriptors that are kept open between reads.
const maxIdleFiles = 32

// descriptorBudget returns how many files a pool may have open at once. It
// leaves most of the process's limit to the caller, for its connections.
func descriptorBudget(queueDepth int) int {
	return int(max(min(uint64(queueDepth+maxIdleFiles), openFileLimit()/8), 2))
}

// ensureOpen gives an acquired file a descriptor, from open if it has none.
// The caller does not hold the pool's mutex.
func (f *File) ensureOpen(open func() (*uring.File, error)) (*uring.File, error) {
	p := f.pool
	f.opening.Lock()
	defer f.opening.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.descriptor != nil {
		return f.descriptor, nil
	}
	p.reserveDescriptor()

	p.mu.Unlock()
	descriptor, err := open()
	p.mu.Lock()

	if err != nil {
		p.returnDescriptor()
		return nil, err
	}
	f.descriptor = descriptor
	f.pages.descriptors++
	if f.direct {
		p.directWorks = true
	} else {
		p.stats.Hints++
	}
	return descriptor, nil
}

// reserveDescriptor waits until another file may be opened. A file is in use
// only while a read of it is in flight, so the wait never depends on a consumer.
func (p *Pool) reserveDescriptor() {
	for p.spareDescriptors == 0 {
		if p.idleFiles.Len() > 0 {
			p.closeOldestIdleFile()
		} else {
			p.descriptorFreed.Wait()
		}
	}
	p.spareDescriptors--
}

func (p *Pool) returnDescriptor() {
	p.spareDescriptors++
	p.descriptorFreed.Signal()
}

func (p *Pool) closeOldestIdleFile() { p.idleFiles.Front().Value.(*File).closeDescriptor() }

// openAndChooseMode opens the file, and decides whether it is read through the page cache.
func (f *File) openAndChooseMode() (*uring.File, error) {
	descriptor, err := f.open()
	if err != nil || f.direct {
		return descriptor, err
	}
	share, err := descriptor.CachedShare()
	f.cached = err == nil && share >= cachedShare
	if err == nil && !f.cached && f.pool.cfg.Direct == DirectAuto && f.size >= f.pool.sizes.direct {
		if direct, err := uring.OpenDirect(f.name); err == nil {
			_ = descriptor.Close()
			descriptor, f.direct = direct, true
		}
	}
	return descriptor, nil
}

func (f *File) open() (*uring.File, error) {
	open := uring.Open
	if f.direct {
		open = uring.OpenDirect
	}
	descriptor, err := open(f.name)
	if errors.Is(err, uring.ErrNoDirect) {
		return nil, fmt.Errorf("%w; set direct mode to auto or off", err)
	}
	if err != nil {
		return nil, err
	}
	// The path may have been given to another file since it was last open.
	if info, err := os.Stat(f.name); err == nil && !os.SameFile(info, f.info) {
		_ = descriptor.Close()
		return nil, fmt.Errorf("%s was replaced while it was being read", f.name)
	}
	pattern := uring.Random
	if f.inOrder {
		pattern = uring.Sequential
	}
	if !f.direct {
		_ = descriptor.Advise(pattern, 0, 0) // a hint that fails costs only speed
	}
	return descriptor, nil
}

// acquire marks the file as in use. Its descriptor, if it has or gets one,
// stays open until release.
func (f *File) acquire() error {
	if f.closed || f.pool.closed {
		return ErrClosed
	}
	if f.idle != nil {
		f.pool.idleFiles.Remove(f.idle)
		f.idle = nil
	}
	f.users++
	f.pool.busyFiles.Add(1)
	return nil
}

func (f *File) release() {
	p := f.pool
	defer p.busyFiles.Done()
	f.users--
	if f.users > 0 || f.descriptor == nil {
		return
	}
	if f.closed {
		f.closeDescriptor()
		return
	}
	f.idle = p.idleFiles.PushBack(f)
	if p.idleFiles.Len() > maxIdleFiles {
		p.closeOldestIdleFile()
	}
	p.descriptorFreed.Signal()
}

func (f *File) closeDescriptor() {
	if f.idle != nil {
		f.pool.idleFiles.Remove(f.idle)
		f.idle = nil
	}
	f.pages.descriptors--
	if f.pages.descriptors == 0 {
		f.releaseAllPages()
	}
	_ = f.descriptor.Close() // nothing was written
	f.descriptor = nil
	f.pool.returnDescriptor()
}
