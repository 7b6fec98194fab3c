package custom

import (
	"context"
	"fmt"
	"sync"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/custom/locate"
)

// File is a custom archive that can be read anywhere. Blocks are numbered as
// in package locate.
//
// A block whose end is unknown is read with a spanReader that runs to the end of
// the file. When the block ends, that reader stands at the start of the next
// block and is handed on to it. So reading in archive order needs no locating,
// and reads nothing twice.
type File struct {
	toc     *archive.TOC
	source  poolFile
	locator *locate.Locator

	mu          sync.Mutex
	order       []int               // the expected blocks
	nextToQueue int                 // an index of order
	expected    map[int]bool        // order as a set; nil if nothing was ever expected
	furthest    int                 // the highest block in order
	served      map[int]bool        // blocks opened or reserved since order was set
	queued      map[int]*spanReader // waiting for their blocks to be opened
	handedOn    int                 // the block in queued that got its predecessor's reader, or -1
	openBlocks  int                 // open, or waiting to be located
	closed      bool
}

// poolFile is a file of a pool, as the locator wants it.
type poolFile struct {
	file *readahead.File
	pool *readahead.Pool
	life context.Context
}

func (f poolFile) Size() int64 { return f.file.Size() }
func (f poolFile) Gap() int64  { return f.file.Gap() }

func (f poolFile) ReadAt(p []byte, offset int64) (int, error) {
	return f.file.ReadRange(f.life, p, offset)
}

func (f poolFile) Stream(offset int64) locate.Stream { return f.pool.Queue(f.extent(offset, 0))[0] }

// extent runs to the end of the file if end is 0.
func (f poolFile) extent(start, end int64) readahead.Extent {
	if end == 0 {
		end = f.Size()
	}
	return readahead.Extent{File: f.file, Offset: start, Length: end - start}
}

// NewFile returns the container for the archive in file.
func NewFile(o container.Options, toc *archive.TOC, file *readahead.File) *File {
	f := &File{toc: toc, source: poolFile{file: file, pool: o.Pool, life: o.Life}, served: map[int]bool{}, queued: map[int]*spanReader{}, handedOn: -1}
	f.locator = locate.New(f.source, toc, locate.Config{Exact: o.ExactLocate, Remote: o.Remote, Info: o.Info, Changed: func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.queueLocated()
	}})
	return f
}

// blocks returns the numbers of the entries' blocks, and the highest or -1.
func (f *File) blocks(entries []*archive.Entry) (blocks []int, furthest int) {
	furthest = -1
	for _, e := range entries {
		if i, ok := f.locator.Index(e); ok {
			blocks, furthest = append(blocks, i), max(furthest, i)
		}
	}
	return blocks, furthest
}

func (f *File) Expect(_ context.Context, entries []*archive.Entry) error {
	order, furthest := f.blocks(entries)
	f.mu.Lock()
	defer f.mu.Unlock()

	// What is queued stays for as long as the two orders agree.
	kept := map[int]*spanReader{}
	for _, i := range f.order[:f.nextToQueue] {
		if r := f.queued[i]; r != nil {
			if len(kept) == len(order) || order[len(kept)] != i {
				break
			}
			kept[i] = r
			delete(f.queued, i)
		}
	}
	f.dropQueued()
	f.order, f.nextToQueue, f.furthest, f.queued = order, 0, furthest, kept
	f.expected = make(map[int]bool, len(order))
	clear(f.served)

	// A block that comes right after its predecessor is found by reading that one.
	goal := 0
	for k, i := range order {
		f.expected[i] = true
		if k == 0 || order[k-1] != i-1 {
			goal = max(goal, i)
		}
	}
	f.locator.Seek(goal)
	f.queueLocated()
	return nil
}

// queueLocated queues the expected blocks, in order, as far as they have been located.
// They go in one batch, so that small neighbours share a window. It needs f.mu.
func (f *File) queueLocated() {
	var (
		readers []*spanReader
		extents []readahead.Extent
	)
	for ; f.nextToQueue < len(f.order) && !f.closed; f.nextToQueue++ {
		i := f.order[f.nextToQueue]
		if f.served[i] || f.queued[i] != nil {
			continue
		}
		place := f.locator.Extent(i)
		if place.Start == 0 || place.EndComing {
			break
		}
		r := newSpanReader(f.source, place.Start, place.End)
		f.queued[i] = r
		readers, extents = append(readers, r), append(extents, f.source.extent(place.Start, place.End))
	}
	if len(extents) > 0 {
		for k, cursor := range f.source.pool.Queue(extents...) {
			readers[k].cursor = cursor
		}
	}
}

func (f *File) drop(i int) {
	if r := f.queued[i]; r != nil {
		r.close()
		delete(f.queued, i)
	}
	if i == f.handedOn {
		f.handedOn = -1
	}
}

func (f *File) dropQueued() {
	for i := range f.queued {
		f.drop(i)
	}
}

// Locate does not read the last of the entries just to measure it. AwaitSizes does.
func (f *File) Locate(entries []*archive.Entry) {
	if _, furthest := f.blocks(entries); furthest >= 0 {
		f.locator.Measure(furthest)
	}
}

// Size counts a block's framing too.
func (f *File) Size(e *archive.Entry) (int64, bool) {
	i, ok := f.locator.Index(e)
	if !ok {
		return 0, false
	}
	return f.locator.Length(i)
}

func (f *File) AwaitSizes(ctx context.Context, entries []*archive.Entry) error {
	blocks, furthest := f.blocks(entries)
	f.locator.Seek(furthest + 1)
	for _, i := range blocks {
		for _, boundary := range [...]int{i, i + 1} {
			if _, err := f.locator.Await(ctx, boundary); err != nil && ctx.Err() != nil {
				return err
			}
		}
	}
	return nil
}

func (f *File) Method() string { return f.locator.Method() }

// Close returns once nothing but the open cursors uses the file.
func (f *File) Close() {
	f.locator.Close()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	f.dropQueued()
}

// Open waits until the start of e's block is known.
func (f *File) Open(ctx context.Context, e *archive.Entry, watch container.Watcher) (container.Payloads, error) {
	cursor, err := f.openCursor(ctx, e)
	if err != nil {
		return nil, err
	}
	in := stream.NewCursor(watch(cursor.Next), cursor.start)
	block, err := stream.OpenBlock(in, f.toc.IntSize)
	if err != nil {
		cursor.Close()
		return nil, fmt.Errorf("at byte %d: %w", cursor.start, err)
	}
	parts, err := newBlockPayloads(f.toc, e, block, in, cursor.start)
	if err != nil {
		cursor.Close()
		return nil, err
	}
	parts.finish = func() error { return cursor.Finish(in.Offset()) }
	parts.release = cursor.Close
	return parts, nil
}

func (f *File) openCursor(ctx context.Context, e *archive.Entry) (*blockCursor, error) {
	i, ok := f.locator.Index(e)
	if !ok {
		return nil, fmt.Errorf("entry %d has no data in the archive", e.DumpID)
	}
	f.mu.Lock()
	if f.openBlocks == 0 && f.handedOn != i {
		f.drop(f.handedOn) // the only consumer has skipped that block
	}
	if f.openBlocks > 0 && f.locator.Extent(i).Start == 0 {
		f.locator.Seek(f.furthest) // several consumers cannot find their blocks by reading in turn
	}
	f.openBlocks++
	f.mu.Unlock()

	c := &blockCursor{ctx: ctx, file: f, block: i}
	if err := c.position(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// take returns a reader that stands at start, where block i is.
func (f *File) take(i int, start int64) *spanReader {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queueLocated() // the locator may not have called back yet
	f.served[i] = true
	defer f.queueLocated()
	if r := f.queued[i]; r != nil && r.offset() == start {
		delete(f.queued, i)
		f.drop(i)
		return r
	}
	f.drop(i)
	end := int64(0)
	if place := f.locator.Extent(i); place.Start == start {
		end = place.End
	}
	r := newSpanReader(f.source, start, end)
	r.cursor = f.source.pool.Queue(f.source.extent(start, end))[0]
	return r
}

// reserve reports whether block i should get its predecessor's reader, and if
// so keeps it from being queued with one of its own.
func (f *File) reserve(i int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.queued[i] != nil || f.expected != nil && (!f.expected[i] || f.served[i]) {
		return false
	}
	f.served[i] = true
	return true
}

// release ends the reading of a block. It keeps r for the successor, unless that is -1.
func (f *File) release(r *spanReader, successor int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.openBlocks--
	switch {
	case r == nil:
	case successor < 0 || f.closed || f.queued[successor] != nil:
		r.close()
	default:
		f.drop(f.handedOn)
		f.queued[successor], f.handedOn = r, successor
	}
	f.queueLocated()
}
