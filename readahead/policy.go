package readahead

import "iter"

// limits bound one window.
type limits struct {
	size  int64 // a multiple of align
	gap   int64 // the longest gap to read through
	align int64
}

// unread is the part of an extent that has no window yet.
type unread struct {
	span
	reach int64 // how much of it is worth reading now; more than zero
}

// layout is one read, and what it is for.
type layout struct {
	span
	extents int // how many of the parts it serves; only the last may be left unfinished
	gaps    int
}

// layOut decides the next read, given the extents of one file in their order
// of use. It is the whole window policy, and does no I/O.
func layOut(parts iter.Seq[unread], l limits) layout {
	var w layout
	for next := range parts {
		if w.extents == 0 {
			w.start, w.end = roundDown(next.start, l.align), next.start
		}
		gap, limit := next.start-w.end, w.start+l.size
		// Only whole blocks can be skipped.
		saving := roundDown(next.start, l.align) - roundUp(w.end, l.align)
		if next.start < w.start || next.start >= limit || saving > l.gap {
			break
		}
		if gap > 0 {
			w.gaps++
		}
		w.extents++
		w.end = max(w.end, min(next.end, next.start+next.reach, limit))
		if w.end < next.end {
			break
		}
	}
	w.end = roundUp(w.end, l.align)
	return w
}

// firstCredit is how far an extent is read ahead before any of it has been used.
const firstCredit = 128 << 10

// credit returns how far to read ahead in an extent of which used bytes have
// been consumed, which bounds what is wasted if the extent is abandoned. The
// bytes of earlier extents that were finished count too, so that reads stay
// large from one table to the next.
func credit(used, finished int64) int64 { return firstCredit + 2*used + finished }
