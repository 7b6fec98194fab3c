package readahead

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/pgrush/pgrush/uring"
)

// ErrClosed is returned after a Pool, File or Cursor has been closed.
var ErrClosed = errors.New("read from a closed pool, file or cursor")

// Stats counts what a Pool has done.
type Stats struct {
	Reads        int64         // windows and probes
	BytesRead    int64         // gaps, alignment and wasted prefetch included
	BytesUsed    int64         // handed to callers
	GapsAbsorbed int64         // read through to join two extents
	Hints        int64         // advice given to the kernel
	Wait         time.Duration // in Next and ReadAt, summed over goroutines
}

// device is the part of a uring.Queue that a Pool uses.
type device interface {
	Submit(*uring.Request) error
	ReadAt(f *uring.File, p []byte, offset int64) (int, error)
	Backend() (uring.Backend, error)
	Close() error
}

// A Pool reads extents of files ahead of their use. It is safe for concurrent use.
type Pool struct {
	cfg    Config
	budget int64 // the arena's size
	window int64 // the largest read
	depth  int
	sizes  thresholds
	device device
	epoch  time.Time

	life        context.Context // ends with Close, and interrupts the reads of sources
	endLife     context.CancelFunc
	sourceSlots chan struct{} // holds a token for each read of a source in flight

	// mu guards the rest, and the state of every File, Cursor and window.
	// Nothing that waits for a disk is done under it.
	mu     sync.Mutex
	closed bool
	stats  Stats
	gaps   gapModel

	arena      *uring.Arena
	free       spanSet   // of the arena
	windows    list.List // of the *window in the arena, oldest first
	prefetched tally     // windows that no started cursor needs
	inFlight   tally
	lent       int

	last            *Cursor   // the end of the queue
	nextToPrefetch  *Cursor   // the first cursor that prefetching has yet to deal with
	waitingForDepth []*Cursor // started cursors that would read ahead if the queue had room
	activeCursors   int64     // started, and not yet ended
	finishedBytes   int64     // of the extents read to their end since one was last abandoned
	rejoins         int64     // see maxEvictions

	inputSize        int64     // of all files ever opened
	idleFiles        list.List // of the *File that have a descriptor and no use for it, oldest first
	busyFiles        sync.WaitGroup
	spareDescriptors int       // how many more files may be opened
	descriptorFreed  sync.Cond // a descriptor has become spare or idle
	directWorks      bool      // a file has been opened for direct reads
}

// tally measures a set of windows.
type tally struct {
	count int
	bytes int64
}

func (t *tally) add(w *window)    { t.count++; t.bytes += w.footprint() }
func (t *tally) remove(w *window) { t.count--; t.bytes -= w.footprint() }

// New returns a pool. Its memory is only reserved, and costs nothing until used.
func New(cfg Config) (*Pool, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	p := &Pool{
		cfg:    cfg,
		budget: roundDown(cmp.Or(cfg.Memory, DefaultMemory), uring.Alignment),
		depth:  cmp.Or(cfg.QueueDepth, DefaultQueueDepth),
		sizes:  defaultThresholds,
		epoch:  time.Now(),
	}
	p.window = min(roundUp(int64(cmp.Or(cfg.Window, DefaultWindow)), uring.Alignment), roundDown(p.budget/4, uring.Alignment))
	p.gaps = newGapModel(p.window)
	p.free = spanSet{{0, p.budget}}
	p.sourceSlots = make(chan struct{}, p.depth)
	p.spareDescriptors, p.descriptorFreed.L = descriptorBudget(p.depth), &p.mu
	arena, err := uring.NewArena(p.budget)
	if err != nil {
		return nil, err
	}
	queue, err := uring.New(cfg.Backend, p.depth)
	if err != nil {
		return nil, errors.Join(err, arena.Close())
	}
	p.arena, p.device = arena, queue
	p.life, p.endLife = context.WithCancel(context.Background())
	return p, nil
}

// Backend returns the back end in use and, if uring.Auto had to settle for
// uring.Pread, why.
func (p *Pool) Backend() (backend uring.Backend, fallbackReason error) { return p.device.Backend() }

// Stats returns the counts so far.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}

// Gap returns the length above which a gap is skipped and not read through.
// Unless Config.Gap fixes it, it changes as the pool observes the device.
func (p *Pool) Gap() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gap()
}

func (p *Pool) gap() int64 {
	if p.cfg.Gap == 0 {
		return p.gaps.limit()
	}
	return max(p.cfg.Gap, 0)
}

func (p *Pool) now() time.Duration { return time.Since(p.epoch) }

// countRead records a read that reached the device.
func (p *Pool) countRead(n int, started time.Duration) {
	p.stats.Reads++
	p.stats.BytesRead += int64(n)
	if n > 0 {
		p.gaps.observe(int64(n), started, p.now())
	}
}

// Close ends the reads in flight and closes every file. Cursors then
// return ErrClosed. Bytes that are still lent stay valid, and keep the pool's
// memory alive, until their cursor's next call.
func (p *Pool) Close() error {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return nil
	}
	p.closed = true
	p.lent++ // keeps the arena while the kernel may write to it
	p.mu.Unlock()

	p.endLife()
	err := p.device.Close()
	p.busyFiles.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	for p.idleFiles.Len() > 0 {
		p.closeOldestIdleFile()
	}
	p.lent--
	return errors.Join(err, p.freeArena())
}

// freeArena frees the memory of a closed pool once nothing is lent from it.
func (p *Pool) freeArena() error {
	if !p.closed || p.lent > 0 {
		return nil
	}
	return p.arena.Close()
}
