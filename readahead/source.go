package readahead

import (
	"context"
	"io"
	"os"
)

// A Source is anything of a fixed size that can be read at any offset, such as
// an object behind a URL. A pool calls it from up to Config.QueueDepth
// goroutines at once. Config.Backend and Config.Direct do not apply to it.
type Source interface {
	Size() int64
	// ReadRange reads len(p) bytes at offset, a range that lies within Size.
	// It returns fewer only with an error. It returns soon after ctx ends,
	// and does not touch p once it has returned.
	ReadRange(ctx context.Context, p []byte, offset int64) (int, error)
}

// A SlowSource is a Source whose reads each wait for a network, and knows how
// long. Unless the Config fixes them, its windows and gaps are sized to suit.
type SlowSource interface {
	Source
	// ReadCost is how many bytes one read could transfer in the time that it
	// takes to start another: latency times bandwidth. It must not block.
	ReadCost() int64
}

// A slow source's window is twice its read cost, within these bounds. A larger
// one would waste less of each read, but leave room for fewer in flight.
const minSlowWindow, maxSlowWindow = 1 << 20, 16 << 20

// OpenSource prepares a Source for reading. Errors call it name.
func (p *Pool) OpenSource(name string, source Source) (*File, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	return &File{pool: p, name: name, size: source.Size(), source: source}, nil
}

// OpenView prepares a Source whose reads are reads of f, such as a part of it or
// its decrypted content. They are sized and counted as f's own.
func (f *File) OpenView(source Source) (*File, error) {
	view, err := f.pool.OpenSource(f.name, source)
	if err == nil {
		view.base = f
	}
	return view, err
}

// readCost is that of a SlowSource, and 0 for any other file.
func (f *File) readCost() int64 {
	if f.base != nil {
		return f.base.readCost()
	}
	if slow, ok := f.source.(SlowSource); ok {
		return min(max(slow.ReadCost(), minAutoGap), maxSlowWindow)
	}
	return 0
}

// readSource makes one read of an acquired file's source, within the queue
// depth. The caller does not hold the pool's mutex.
func (f *File) readSource(ctx context.Context, p []byte, offset int64) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(f.pool.life, cancel)
	defer stop()
	if f.base == nil { // views that held all slots would wait for their base for ever
		select {
		case f.pool.sourceSlots <- struct{}{}:
			defer func() { <-f.pool.sourceSlots }()
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	n, err := f.source.ReadRange(ctx, p, offset)
	if n < len(p) && err == nil {
		err = io.ErrNoProgress // asking again could go on for ever
	}
	return n, err
}

// fileSource reads a descriptor that belongs to the caller.
type fileSource struct {
	file *os.File
	size int64
}

func (s fileSource) Size() int64 { return s.size }

func (s fileSource) ReadRange(_ context.Context, p []byte, offset int64) (int, error) {
	return s.file.ReadAt(p, offset)
}
