package readahead

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/pgrush/pgrush/uring"
)

// ReadAt implements io.ReaderAt, for small probes: it reads only the pages
// that p covers, and nothing ahead. Any number of goroutines may call it.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	return f.ReadRange(context.Background(), p, offset)
}

// ReadRange is ReadAt with a context, which interrupts the read of a [Source].
// A read from a disk runs to its end.
func (f *File) ReadRange(ctx context.Context, p []byte, offset int64) (n int, err error) {
	switch {
	case offset < 0:
		return 0, fmt.Errorf("read %s: negative offset", f.name)
	case len(p) == 0:
		return 0, nil
	case offset >= f.size:
		return 0, io.EOF
	}
	inFile := p[:min(int64(len(p)), f.size-offset)]
	for n < len(inFile) && err == nil {
		var count int
		count, err = f.probe(ctx, inFile[n:], offset+int64(n))
		n += count
	}
	if n == len(p) {
		return n, nil
	}
	if err == nil {
		err = io.EOF
	}
	return n, err
}

// probe makes one read, which may fill only part of p.
func (f *File) probe(ctx context.Context, p []byte, offset int64) (n int, err error) {
	pool := f.pool
	pool.mu.Lock()
	err = f.acquire()
	descriptor := f.descriptor
	pool.mu.Unlock()
	if err != nil {
		return 0, err
	}
	if descriptor == nil && f.source == nil {
		descriptor, err = f.ensureOpen(f.open)
	}

	started, transferred := pool.now(), 0
	switch {
	case err != nil:
	case f.source != nil:
		n, err = f.readSource(ctx, p, offset)
		transferred = n
	case f.direct:
		n, transferred, err = pool.readUnaligned(descriptor, p, offset)
	default:
		n, err = pool.device.ReadAt(descriptor, p, offset)
		transferred = n
	}

	pool.mu.Lock()
	defer pool.mu.Unlock()
	f.release()
	if pool.closed {
		return 0, ErrClosed
	}
	if f.base == nil {
		pool.countRead(transferred, started)
		pool.stats.BytesUsed += int64(n)
		pool.stats.Wait += pool.now() - started
	}
	return n, err
}

// A bounce buffer receives a direct read for a caller whose own buffer is not aligned.
type bounce struct{ bytes []byte }

const smallBounce, largeBounce = 16 << 10, 256 << 10

var (
	smallBounces = sync.Pool{New: func() any { return &bounce{uring.AlignedBuffer(smallBounce)} }}
	largeBounces = sync.Pool{New: func() any { return &bounce{uring.AlignedBuffer(largeBounce)} }}
)

// readUnaligned reads whole blocks of a direct file, and copies out the n bytes that were asked for.
func (p *Pool) readUnaligned(descriptor *uring.File, into []byte, offset int64) (n, transferred int, err error) {
	skip := offset % uring.Alignment
	size, bounces := roundUp(skip+int64(len(into)), uring.Alignment), &smallBounces
	if size > smallBounce {
		bounces = &largeBounces
	}
	b := bounces.Get().(*bounce)
	defer bounces.Put(b)
	transferred, err = p.device.ReadAt(descriptor, b.bytes[:min(size, largeBounce)], offset-skip)
	return copy(into, b.bytes[min(int(skip), transferred):transferred]), transferred, err
}
