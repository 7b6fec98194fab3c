// Package relfile reads and writes the files of one relation, around the page cache where it can.
//
// A relation is a row of 8 KiB blocks. Its file holds the first GiB, and those with the suffixes .1, .2 and so on the rest.
package relfile

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/uring"
)

// SegmentBlocks is how many blocks one file holds.
const SegmentBlocks = 1 << 30 / page.Size

// Disk is the files of a cluster.
type Disk struct {
	Queue *uring.Queue
	// Open takes a path as the server names it, and opens or creates a file that the server owns.
	Open func(path string, flags int) (*os.File, error)
	// Buffered keeps to the page cache.
	Buffered bool
}

// Relation is safe for concurrent use.
type Relation struct {
	disk   *Disk
	path   string
	direct bool

	mu       sync.Mutex
	segments []*uring.File
}

// Relation opens nothing yet.
func (d *Disk) Relation(path string) *Relation {
	return &Relation{disk: d, path: filepath.Clean(path), direct: !d.Buffered}
}

// Small is Relation for a few pages, which should not wait for the disk.
func (d *Disk) Small(path string) *Relation { return &Relation{disk: d, path: filepath.Clean(path)} }

func (r *Relation) segment(number int, flags int) (*uring.File, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.segments) <= number {
		path := r.path
		if len(r.segments) > 0 {
			path += "." + strconv.Itoa(len(r.segments))
		}
		file, err := r.disk.Open(path, flags)
		if err != nil {
			return nil, err
		}
		adopted, err := uring.Adopt(file, r.direct)
		if err != nil {
			return nil, err
		}
		r.segments = append(r.segments, adopted)
	}
	return r.segments[number], nil
}

// Transfer is a read or a write that is under way. The zero value is one that has succeeded.
type Transfer struct {
	results chan error
	pending int
	err     error
}

// Wait returns once the buffer is the caller's again. It may be called again.
func (t *Transfer) Wait() error {
	for ; t.pending > 0; t.pending-- {
		t.err = errors.Join(t.err, <-t.results)
	}
	return t.err
}

// Write starts to write whole pages from an aligned buffer of at most one segment.
func (r *Relation) Write(block uint32, pages []byte) Transfer {
	return r.start(uring.Write, os.O_RDWR|os.O_CREATE, block, pages)
}

// Read is like Write. A Relation is used for one or the other.
func (r *Relation) Read(block uint32, pages []byte) Transfer {
	return r.start(uring.Read, os.O_RDONLY, block, pages)
}

func (r *Relation) start(action uring.Action, flags int, block uint32, pages []byte) Transfer {
	results := make(chan error, 2)
	t := Transfer{results: results}
	for len(pages) > 0 && t.err == nil {
		within := int(block % SegmentBlocks)
		length := min(len(pages), (SegmentBlocks-within)*page.Size)
		var file *uring.File
		if file, t.err = r.segment(int(block/SegmentBlocks), flags); t.err == nil {
			t.err = r.disk.Queue.Submit(&uring.Request{
				Action: action, File: file, Offset: int64(within) * page.Size, Buffer: pages[:length], Done: func(_ int, err error) { results <- err },
			})
		}
		if t.err == nil {
			t.pending++
		}
		block, pages = block+uint32(length/page.Size), pages[length:]
	}
	return t
}

// Close follows the end of every transfer.
func (r *Relation) Close() (err error) {
	for _, file := range r.segments {
		err = errors.Join(err, file.Close())
	}
	r.segments = nil
	return err
}
