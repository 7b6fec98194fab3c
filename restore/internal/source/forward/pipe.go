package forward

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/source/container"
)

// MaxLentSize bounds a piece that is lent straight from a window or a pipe.
const MaxLentSize = 1 << 20

// A pipe's ring is part of the readahead pool's half of the memory budget, which a pipe leaves idle.
const (
	maxRingSize = 8 << 20
	minRingSize = 16 << 10
)

// A Pipe reads a forward-only input ahead of its consumer, into a ring of bytes.
// The consumer can stop waiting even when the read itself cannot be interrupted.
type Pipe struct {
	ring     []byte
	readable chan struct{}
	writable chan struct{}
	done     chan struct{} // closed when the goroutine has ended
	close    func()

	mu                      sync.Mutex
	written, lent, released int64 // totals since the start
	err                     error // what ended the input
	reads                   int64
	waited                  time.Duration
}

// startPipe calls read until it fails or ctx ends.
func startPipe(ctx context.Context, memory int64, read func([]byte) (int, error)) *Pipe {
	p := &Pipe{
		ring:     make([]byte, min(max(memory/16, minRingSize), maxRingSize)),
		readable: make(chan struct{}, 1), writable: make(chan struct{}, 1), done: make(chan struct{}),
	}
	go func() {
		defer close(p.done)
		for p.fill(ctx, read) {
			notify(p.readable)
		}
		notify(p.readable)
	}()
	return p
}

// Close stops reading ahead.
func (p *Pipe) Close() error {
	p.close()
	return nil
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// span returns the ring's bytes from one offset of the input to another, or as
// many as lie together. It takes a quarter of the ring at most, so that the
// reader can fill one part while the consumer holds another.
func (p *Pipe) span(from, to int64) []byte {
	size := int64(len(p.ring))
	start := from % size
	return p.ring[start:min(size, start+min(to-from, size/4, MaxLentSize))]
}

// fill reads once, or waits for room. It reports whether the input goes on.
func (p *Pipe) fill(ctx context.Context, read func([]byte) (int, error)) bool {
	p.mu.Lock()
	room := p.span(p.written, p.released+int64(len(p.ring)))
	p.mu.Unlock()
	n, err := 0, ctx.Err()
	if err == nil && len(room) == 0 {
		select {
		case <-p.writable:
		case <-ctx.Done():
		}
		return true
	}
	if err == nil {
		n, err = read(room)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reads++
	p.written += int64(n)
	p.err = err
	return err == nil
}

// Next lends the next bytes until the next call.
func (p *Pipe) Next(ctx context.Context) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.released = p.lent
	notify(p.writable)
	for ctx.Err() == nil {
		if piece := p.span(p.lent, p.written); len(piece) > 0 {
			p.lent += int64(len(piece))
			return piece, nil
		}
		if p.err != nil {
			return nil, p.err
		}
		p.mu.Unlock()
		start := time.Now()
		select {
		case <-p.readable:
		case <-ctx.Done():
		}
		p.mu.Lock()
		p.waited += time.Since(start)
	}
	return nil, ctx.Err()
}

// Drain reads and drops the rest of the input.
func (p *Pipe) Drain(ctx context.Context) error { return p.skip(ctx, math.MaxInt64) }

// skip reads and drops at least size bytes, or the rest of the input if that is less.
func (p *Pipe) skip(ctx context.Context, size int64) error {
	for size > 0 {
		piece, err := p.Next(ctx)
		if container.AtEnd(err) {
			return nil
		} else if err != nil {
			return err
		}
		size -= int64(len(piece))
	}
	return nil
}

// Source is Next under a fixed context.
func (p *Pipe) Source(ctx context.Context) stream.Source {
	return func() ([]byte, error) { return p.Next(ctx) }
}

// AddStats adds the pipe's reads to stats.
func (p *Pipe) AddStats(stats *readahead.Stats) {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats.Reads += p.reads
	stats.BytesRead += p.written
	stats.BytesUsed += p.lent
	stats.Wait += p.waited
}
