package readahead

import (
	"os"

	"github.com/pgrush/pgrush/uring"
)

const (
	// kernelReach is the furthest that Linux reads ahead of a Sequential
	// descriptor, on a device whose read_ahead_kb is as much as 16 MiB.
	kernelReach = 64 << 20
	// largestFolio is the most that Linux caches as one unit. It drops a folio only whole.
	largestFolio = 2 << 20
)

// pages records which pages of a file are in the cache only because of this
// pool. All descriptors of the file share it.
type pages struct {
	unexamined  spanSet // nobody has asked yet whether these are cached
	ours        spanSet // examined, and not cached then
	descriptors int
}

func newPages(size int64) *pages {
	return &pages{unexamined: spanSet{{0, roundUp(size, int64(os.Getpagesize()))}}}
}

// examine notes which pages of s are not cached, before a read or a hint brings
// them in. Where the system does not tell, none is ever released.
func (f *File) examine(s span) {
	if !f.usesPageCache() || f.cached || f.pool.inputSize < f.pool.sizes.release {
		return
	}
	size := int64(os.Getpagesize())
	s = span{roundDown(s.start, size), roundUp(s.end, size)}
	if f.inOrder {
		s.end = roundUp(s.end+kernelReach, kernelReach/4) // in few, large steps
	}
	for _, part := range f.pages.unexamined.cut(s) {
		cached, _ := f.descriptor.Cached(part.start, part.length())
		for first := 0; first < len(cached); {
			last := first
			for last < len(cached) && cached[last] == cached[first] {
				last++
			}
			if !cached[first] {
				f.pages.ours.add(span{part.start + int64(first)*size, part.start + int64(last)*size})
			}
			first = last
		}
	}
}

// releasePages drops from the cache what was brought in for w, which has been
// copied out. A last, partial page or folio is left for the window that follows.
func (w *window) releasePages() {
	f := w.file
	if !f.usesPageCache() {
		return
	}
	unit, end := int64(os.Getpagesize()), w.end
	if f.inOrder {
		unit = largestFolio
		if w.end >= w.members[0].end {
			end = roundUp(end, unit) // none follows
		}
	}
	for _, part := range f.pages.ours.within(span{roundDown(w.start, unit), roundDown(end, unit)}) {
		f.advise(uring.DontNeed, part)
	}
}

// releaseAllPages drops the rest when the file's last descriptor closes:
// what was read ahead and never used, and what the kernel was busy with before.
func (f *File) releaseAllPages() {
	for _, s := range f.pages.ours {
		_ = f.descriptor.Advise(uring.DontNeed, s.start, s.length())
		f.pool.stats.Hints++
	}
	*f.pages = *newPages(f.size)
}
