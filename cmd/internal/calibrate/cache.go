package calibrate

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/pgrush/pgrush/uring"
)

// ErrStillCached is wrapped by the error of Evict when the file stays in the page cache.
var ErrStillCached = errors.New("cannot be evicted from the page cache")

// Evict drops a whole file from the page cache, and checks that it is gone.
func Evict(path string) error {
	// Pages that are not yet written cannot be dropped.
	plain, err := os.Open(path)
	if err != nil {
		return err
	}
	_ = plain.Sync() // some systems refuse on a read-only descriptor; the check below decides
	_ = plain.Close()

	file, err := uring.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if file.Size() == 0 {
		return nil
	}
	_ = file.Advise(uring.Random, 0, 0) // Otherwise the check below would read pages back in.
	if err := file.Advise(uring.DontNeed, 0, file.Size()); err != nil {
		return err
	}
	share, err := file.CachedShare()
	if err != nil {
		return fmt.Errorf("%s %w on this system: %w", path, ErrStillCached, err)
	}
	if share > 0.25 {
		return fmt.Errorf("%s %w: it may be on a memory file system, or in use", path, ErrStillCached)
	}
	return nil
}

const (
	coldBlock = 4 << 20
	// A buffered pass fills the cache, so it is kept short.
	minCold, maxCold = 32 << 20, 256 << 20
	// overshoot is the most that is read ahead of a pass: a pool's budget and
	// two of the largest windows, which is more than the kernel's own readahead.
	overshoot = 96 << 20
	// maxColdSearch bounds the search in a huge file.
	maxColdSearch = 8 << 30
)

// coldStretch is a part of a file that is not cached, where buffered reads can
// be timed without evicting pages that somebody else brought in.
type coldStretch struct {
	offset, length int64
	before         []bool // which pages were cached, from offset on
}

// findCold returns the longest cold stretch, up to maxCold, or nil.
func findCold(file *uring.File) *coldStretch {
	if _, err := file.Cached(0, 1); err != nil {
		// The system does not say which pages are cached, so the whole file must be cold.
		if share, err := file.CachedShare(); err != nil || share > 0 {
			return nil
		}
		length := min(file.Size(), maxCold)
		return &coldStretch{length: length, before: make([]bool, (length+overshoot)/int64(os.Getpagesize()))}
	}
	var best coldStretch
	var start int64
	for at := int64(0); at+coldBlock <= min(file.Size(), maxColdSearch) && best.length < maxCold; at += coldBlock {
		pages, err := file.Cached(at, coldBlock)
		total := len(pages)
		// A few scattered pages do not change a timing.
		cached := slices.DeleteFunc(pages, func(cached bool) bool { return !cached })
		if err != nil || len(cached) > total/16 {
			start = at + coldBlock
		} else if length := at + coldBlock - start; length > best.length {
			best = coldStretch{offset: start, length: length}
		}
	}
	var err error
	best.before, err = file.Cached(best.offset, best.length+overshoot)
	if err != nil || best.length < minCold {
		return nil
	}
	return &best
}

// awaitReadahead waits for the reads left under way by a pass that stopped at
// offset: the kernel will not drop a page that it is still filling. Only
// reading a page waits for it, and going backwards sets off no more readahead.
func awaitReadahead(file *uring.File, offset int64) error {
	queue, err := uring.New(uring.Pread, 1)
	if err != nil {
		return err
	}
	defer func() { _ = queue.Close() }()
	block := make([]byte, coldBlock)
	for at := offset + overshoot - coldBlock; at >= offset; at -= coldBlock {
		if _, err := queue.ReadAt(file, block, at); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

// dropOurPages drops the pages that were not cached when the stretch was found.
func (s *coldStretch) dropOurPages(file *uring.File) error {
	page := int64(os.Getpagesize())
	for first := 0; first < len(s.before); first++ {
		last := first
		for last < len(s.before) && !s.before[last] {
			last++
		}
		if err := file.Advise(uring.DontNeed, s.offset+int64(first)*page, int64(last-first)*page); err != nil {
			return err
		}
		first = last
	}
	return nil
}
