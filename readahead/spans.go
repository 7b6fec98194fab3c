package readahead

import (
	"slices"
	"sort"
)

// span is the bytes from start up to end.
type span struct{ start, end int64 }

func (s span) length() int64 { return s.end - s.start }

func roundDown(n, unit int64) int64 { return n - n%unit }
func roundUp(n, unit int64) int64   { return roundDown(n+unit-1, unit) }

// spanSet is a set of bytes, kept as sorted spans that do not touch.
type spanSet []span

func (set *spanSet) add(s span) {
	spans := *set
	first := sort.Search(len(spans), func(i int) bool { return spans[i].end >= s.start })
	last := first
	for ; last < len(spans) && spans[last].start <= s.end; last++ {
		s = span{min(s.start, spans[last].start), max(s.end, spans[last].end)}
	}
	*set = slices.Replace(spans, first, last, s)
}

// within returns the parts of the set that lie in s.
func (set *spanSet) within(s span) (parts []span) {
	spans := *set
	first := sort.Search(len(spans), func(i int) bool { return spans[i].end > s.start })
	for _, next := range spans[first:] {
		part := span{max(next.start, s.start), min(next.end, s.end)}
		if part.length() <= 0 {
			break
		}
		parts = append(parts, part)
	}
	return parts
}

// cut removes s from the set, and returns the parts of it that were there.
func (set *spanSet) cut(s span) []span {
	if s.length() <= 0 {
		return nil
	}
	spans := *set
	first := sort.Search(len(spans), func(i int) bool { return spans[i].end > s.start })
	last := first
	var removed, kept []span
	for ; last < len(spans) && spans[last].start < s.end; last++ {
		old := spans[last]
		removed = append(removed, span{max(old.start, s.start), min(old.end, s.end)})
		if old.start < s.start {
			kept = append(kept, span{old.start, s.start})
		}
		if old.end > s.end {
			kept = append(kept, span{s.end, old.end})
		}
	}
	*set = slices.Replace(spans, first, last, kept...)
	return removed
}

// take removes the lowest run of n bytes, which must exist. For the arena,
// lowest first keeps the memory in use small and warm in the CPU's cache.
func (set *spanSet) take(n int64) span {
	i := slices.IndexFunc(*set, func(s span) bool { return s.length() >= n })
	taken := span{(*set)[i].start, (*set)[i].start + n}
	(*set)[i].start = taken.end
	if (*set)[i].length() == 0 {
		*set = slices.Delete(*set, i, i+1)
	}
	return taken
}

// room returns the length of the longest run, or limit if that is less.
func (set *spanSet) room(limit int64) int64 {
	var longest int64
	for _, s := range *set {
		longest = max(longest, s.length())
		if longest >= limit {
			return limit
		}
	}
	return longest
}
