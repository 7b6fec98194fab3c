// Package locate finds the data blocks of a seekable custom archive.
//
// A block has no length, and a dump written to a pipe has no offsets, so the
// only exact way past a block is to follow every chunk header in it. One
// walker does that for all readers, as far as the furthest block asked for.
// Whenever the next header is not in memory it picks the cheapest way there:
//
//	gallop  equal chunks: search for the end of the run     gallop.go
//	hop     chunks above the gap limit: one small read each walker.go, scout.go
//	sweep   chunks below it: read through in windows        walker.go
//
// A second table of contents at the end of the file (trailer.go) makes all
// three unnecessary. Readers report where each block really ended (finish.go),
// which checks what was located and spares the walker that block.
//
// Blocks are numbered from 0 in archive order. Block i runs from boundary i to
// boundary i+1, and the last boundary is the end of the data.
package locate

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/archive"
)

// Source is the archive's file. Its methods are called concurrently.
type Source interface {
	io.ReaderAt
	Size() int64
	// Gap is the longest stretch that is cheaper to read than to skip.
	Gap() int64
	// Stream reads ahead from offset towards the end of the file.
	Stream(offset int64) Stream
}

// Stream lends consecutive pieces of a file, each until the next call.
type Stream interface {
	Next(context.Context) ([]byte, error)
	Close()
}

// Config adjusts a Locator. Its functions may be nil, and run on any goroutine.
type Config struct {
	// Exact follows every chunk header and guesses nothing.
	Exact bool
	// Remote says that each read waits for a network.
	Remote bool
	Info   func(string)
	// Changed is called, with no lock held, when the search has made progress or ended.
	Changed func()
}

var errClosed = errors.New("the archive is closed")

// Locator holds what is known of the boundaries. It is safe for concurrent use.
type Locator struct {
	layout
	cfg     Config
	index   map[*archive.Entry]int
	ctx     context.Context
	cancel  context.CancelFunc
	walking sync.WaitGroup
	trailer sync.Once

	mu           sync.Mutex
	boundaries   []atomic.Int64 // 0 where unknown; Length reads them without mu
	frontier     int            // the first block whose start is unknown, or the number of blocks
	goal         int            // the furthest boundary asked for
	optionalGoal int            // a boundary to find only if that is cheap
	failure      error          // why the frontier cannot advance
	searching    bool
	epoch        int           // rises when boundaries are withdrawn, which voids what the walker is finding
	changed      chan struct{} // closed and replaced with each change

	trailerAt    int64 // where the second table of contents starts, if one was accepted
	fromTrailer  bool  // the boundaries are that table's claims
	guessed      bool  // a gallop has been accepted
	guessesWrong bool  // a reader has disproved one, so no more are made
	announced    bool  // Info has been told of the search
}

// New returns a locator that reads nothing until a boundary is asked for.
func New(src Source, toc *archive.TOC, cfg Config) *Locator {
	if cfg.Info == nil {
		cfg.Info = func(string) {}
	}
	if cfg.Changed == nil {
		cfg.Changed = func() {}
	}
	l := &Locator{layout: newLayout(src, toc), cfg: cfg, changed: make(chan struct{})}
	if cfg.Remote {
		l.tuning = remoteTuning
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.index = make(map[*archive.Entry]int, len(l.blocks))
	l.boundaries = make([]atomic.Int64, len(l.blocks)+1)
	for i, e := range l.blocks {
		l.index[e] = i
		l.boundaries[i].Store(e.Offset)
	}
	if l.boundaries[0].Load() == 0 {
		l.boundaries[0].Store(toc.Size)
	}
	if l.recorded {
		l.boundaries[len(l.blocks)].Store(l.size)
	}
	l.advanceFrontier()
	return l
}

// Close stops the search and waits until it no longer uses the source.
func (l *Locator) Close() {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	l.walking.Wait()
}

// Index returns the number of the block that e owns, if it owns one.
func (l *Locator) Index(e *archive.Entry) (int, bool) {
	i, ok := l.index[e]
	return i, ok
}

// Extent is what is known of a block's place.
type Extent struct {
	Start, End int64 // 0 if unknown, or claimed to be somewhere impossible
	EndComing  bool  // End is being searched for
}

// Length returns the length of block i, if both of its ends are known. It takes no lock.
func (l *Locator) Length(i int) (int64, bool) {
	start, end := l.boundaries[i].Load(), l.boundaries[i+1].Load()
	if start < l.toc.Size || end <= start || end > l.size {
		return 0, false
	}
	return end - start, true
}

// Extent returns what is known by now, without waiting for the search.
func (l *Locator) Extent(i int) Extent {
	l.mu.Lock()
	defer l.mu.Unlock()
	start, end := l.boundaries[i].Load(), l.boundaries[i+1].Load()
	switch {
	case start < l.toc.Size || start >= l.size:
		return Extent{}
	case end <= start || end > l.size:
		return Extent{Start: start, EndComing: end == 0 && i < l.goal && l.searching}
	}
	return Extent{Start: start, End: end}
}

// Seek starts the search for every boundary up to i, and returns at once.
func (l *Locator) Seek(i int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seek(i)
}

func (l *Locator) seek(i int) {
	l.goal = max(l.goal, i)
	l.launch()
}

// Measure is Seek(i), and goes on to the end of block i unless that would mean
// reading the block, which the caller is about to do itself.
func (l *Locator) Measure(i int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.optionalGoal = max(l.optionalGoal, i+1)
	l.seek(i)
}

// Await returns boundary i, searching for it if need be.
func (l *Locator) Await(ctx context.Context, i int) (int64, error) {
	for {
		l.mu.Lock()
		at, failure, changed := l.boundaries[i].Load(), l.failure, l.changed
		if at == 0 {
			l.seek(i)
		}
		l.mu.Unlock()
		switch {
		case l.ctx.Err() != nil:
			return 0, errClosed
		case at != 0:
			return at, l.checkRange(i, at)
		case failure != nil:
			return 0, failure
		}
		select {
		case <-changed:
		case <-l.ctx.Done():
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

// Method says in words how blocks are found. It may read the end of the file.
func (l *Locator) Method() string {
	switch {
	case len(l.blocks) == 0:
		return "nothing to locate: the archive holds no data"
	case l.recorded:
		return "offsets recorded in the table of contents"
	case l.cfg.Exact:
		return "no recorded offsets: every chunk header is followed"
	}
	l.trailer.Do(l.readTrailer)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fromTrailer {
		return "offsets from the second table of contents at the end of the file"
	}
	return "no recorded offsets: gallop over equal chunks, hop over long ones, sweep short ones"
}

// The methods below need l.mu, unless they take it themselves.

func (l *Locator) advanceFrontier() {
	for l.frontier < len(l.blocks) && l.boundaries[l.frontier].Load() != 0 {
		l.frontier++
		l.failure = nil
	}
}

func (l *Locator) broadcast() {
	l.advanceFrontier()
	close(l.changed)
	l.changed = make(chan struct{})
}

// withdraw forgets the boundaries after i that the table of contents does not record.
func (l *Locator) withdraw(i int) {
	for k := i + 1; k < len(l.blocks); k++ {
		l.boundaries[k].Store(l.blocks[k].Offset)
	}
	l.frontier, l.failure = min(l.frontier, i+1), nil
	l.epoch++
	l.broadcast()
	l.launch()
}

// hasWork reports whether a boundary that was asked for can still be found.
func (l *Locator) hasWork() bool {
	return l.ctx.Err() == nil && l.failure == nil &&
		max(l.goal, l.optionalGoal) >= l.frontier && l.boundaries[l.frontier].Load() == 0
}

func (l *Locator) launch() {
	if !l.searching && l.hasWork() {
		l.searching = true
		l.walking.Go(l.search)
	}
}

// search is the one goroutine that searches.
func (l *Locator) search() {
	l.trailer.Do(l.readTrailer)
	w := newWalker(l)
	for l.assign(w) {
		l.report(w, w.walk())
	}
	l.cfg.Changed()
	w.release()
}

// assign points w at the last block whose start is known. It returns false if nothing is left to find.
func (l *Locator) assign(w *walker) bool {
	l.mu.Lock()
	l.searching = l.hasWork()
	more, announce := l.searching, l.searching && !l.announced
	if more {
		l.announced = true
		w.task = task{block: l.frontier - 1, start: l.boundaries[l.frontier-1].Load(), epoch: l.epoch}
		w.goal, w.optionalGoal, w.exact = l.goal, l.optionalGoal, l.cfg.Exact || l.guessesWrong
	}
	l.mu.Unlock()
	if announce {
		l.cfg.Info("the archive records no offsets; locating its data blocks")
	}
	return more
}

// report publishes what w has found, and the error that stopped it, if any.
// It returns false if w should start again from the frontier.
func (l *Locator) report(w *walker, cause error) bool {
	l.mu.Lock()
	current, progressed := w.epoch == l.epoch, false
	for k, at := range w.found {
		known := &l.boundaries[w.block+1-len(w.found)+k]
		if current && known.CompareAndSwap(0, at) {
			progressed = true
			l.guessed = l.guessed || w.guessed
		}
		current = current && known.Load() == at // else a reader got there first, and its word counts
	}
	w.found = w.found[:0]
	l.advanceFrontier()
	current = current && l.frontier == w.block+1
	switch {
	case !current || cause == nil || errors.Is(cause, errOvertaken):
	case errors.Is(cause, errTooCostly):
		if l.optionalGoal == w.block+1 {
			l.optionalGoal = 0
		}
	default:
		l.failure, progressed = l.explain(cause), true
	}
	if progressed {
		l.broadcast()
	}
	w.goal, w.optionalGoal = l.goal, l.optionalGoal
	l.mu.Unlock()
	if progressed {
		l.cfg.Changed()
	}
	return current
}
