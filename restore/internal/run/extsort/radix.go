package extsort

import (
	"encoding/binary"
	"runtime"
)

// place stands for a record while it is sorted. Its prefix is eight bytes of the key.
type place struct {
	prefix uint64
	offset int
}

// few is how many places are sorted faster by insertion.
const few = 32

// sortPlaces sorts those whose keys are equal up to a depth: by the next eight bytes, and then each tie by the bytes after them.
func sortPlaces(records []byte, places, spare []place, depth int) {
	var differing, previous uint64
	inOrder, goesOn := true, false
	for i := range places {
		key, _ := split(records[places[i].offset:])
		prefix := prefixOf(key[min(depth, len(key)):])
		places[i].prefix = prefix
		differing, inOrder, goesOn = differing|(prefix^places[0].prefix), inOrder && prefix >= previous, goesOn || len(key) > depth+8
		previous = prefix
	}
	switch {
	case inOrder:
	case len(places) <= few:
		insertEach(places)
	default:
		sortByBytes(places, spare[:len(places)], differing)
	}
	for start, end, fetched := 0, 1, 0; goesOn && start < len(places); start, end = end, end+1 {
		for end < len(places) && places[end].prefix == places[start].prefix {
			end++
		}
		if end-start == 1 {
			continue
		}
		if depth == 0 && start >= fetched {
			fetched = start + fetch(records, places[start:])
		}
		sortPlaces(records, places[start:end], spare, depth+8)
	}
}

// fetchedAtOnce is how many records are brought into the processor's cache together.
const fetchedAtOnce = 128

// fetch touches the first records, and returns how many. They lie all over the memory,
// and loads that do not depend on each other wait side by side.
func fetch(records []byte, places []place) int {
	const usualSize = 32
	places = places[:min(len(places), fetchedAtOnce)]
	var all byte
	for _, p := range places {
		all |= records[p.offset] | records[min(p.offset+usualSize, len(records)-1)]
	}
	runtime.KeepAlive(all)
	return len(places)
}

func prefixOf(key []byte) uint64 {
	if cap(key) >= 8 { // it may read on into the record, and takes those bytes off again
		prefix := binary.BigEndian.Uint64(key[:8])
		return prefix &^ (1<<(8*max(8-len(key), 0)) - 1)
	}
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}

func insertEach(places []place) {
	for i := 1; i < len(places); i++ {
		p, to := places[i], i
		for ; to > 0 && places[to-1].prefix > p.prefix; to-- {
			places[to] = places[to-1]
		}
		places[to] = p
	}
}

// sortByBytes is a radix sort from the lowest byte up, over those in which the prefixes differ.
func sortByBytes(places, spare []place, differing uint64) {
	from, to := places, spare
	for shift := uint(0); shift < 64; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var next [256]int
		for i := range from {
			next[byte(from[i].prefix>>(shift&63))]++
		}
		for b, total := 0, 0; b < len(next); b++ {
			next[b], total = total, total+next[b]
		}
		for _, p := range from {
			b := byte(p.prefix >> (shift & 63))
			to[next[b]] = p
			next[b]++
		}
		from, to = to, from
	}
	if &from[0] != &places[0] {
		copy(places, from)
	}
}
