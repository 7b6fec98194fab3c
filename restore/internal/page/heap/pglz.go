package heap

import "math/bits"

// pglz writes PostgreSQL's own compression. A control byte stands before each eight items, and its
// bits, from the lowest, tell a literal byte (0) from a copy of earlier output (1):
//
//	| distance, upper 4 bits; length less 3 | distance, lower 8 bits | length less 18, if the first was 15 |
//
// It finds the same copies as the server, although a shorter search would be faster. An index takes
// a compressed value as it is, so one more byte could make a key too long that fitted before the dump.
type pglz struct {
	// latest holds a position for each hash of four bytes, and earlier the one before each position.
	// Positions go on from one value to the next, so neither needs clearing.
	latest  [mostHashes]uint64
	earlier [window]uint64
	base    uint64
	mask    int
}

const (
	fewestHashes, mostHashes = 512, 8192
	window                   = 4096

	shortestCopy, longCopy, longestCopy = 3, 18, 273
	// goodCopy ends a search. It shrinks by a tenth with each position that is tried.
	goodCopy = 128

	// A value must have 32 bytes, repeat something within its first 1024, and shrink by a quarter.
	leastCompressed, firstCopyBy = 32, 1024
)

func (z *pglz) append(to, raw []byte) (_ []byte, worthwhile bool) {
	if len(raw) < leastCompressed {
		return to, false
	}
	z.base, z.mask = z.base+window, min(max(4<<bits.Len(uint(len(raw))), fewestHashes), mostHashes)-1
	defer func() { z.base += uint64(len(raw)) }()
	start, limit, copied := len(to), len(to)+len(raw)*3/4, false
	control, items := 0, 0
	for at := 0; at < len(raw); items++ {
		if len(to) >= limit || !copied && len(to)-start >= firstCopyBy {
			return to, false
		}
		if items%8 == 0 {
			control, to = len(to), append(to, 0)
		}
		distance, length := z.find(raw, at)
		if length < shortestCopy {
			to, at = append(to, raw[at]), at+1
			continue
		}
		to[control] |= 1 << (items % 8)
		if to = append(to, byte(distance>>8<<4|(min(length, longCopy)-shortestCopy)), byte(distance)); length >= longCopy {
			to = append(to, byte(length-longCopy))
		}
		for inside := at + 1; inside < at+length; inside++ {
			z.note(raw, inside)
		}
		at, copied = at+length, true
	}
	return to, len(to) < limit
}

// note records a position, and returns the last one with the same hash.
func (z *pglz) note(raw []byte, at int) uint64 {
	hash, position := int(int8(raw[at])), z.base+uint64(at)
	if next := raw[at:]; len(next) >= 4 {
		hash = hash<<6 ^ int(int8(next[1]))<<4 ^ int(int8(next[2]))<<2 ^ int(int8(next[3]))
	}
	previous := z.latest[hash&z.mask]
	z.latest[hash&z.mask], z.earlier[position%window] = position, previous
	return previous
}

func (z *pglz) find(raw []byte, at int) (distance, length int) {
	wanted, position := raw[at:min(at+longestCopy, len(raw))], z.base+uint64(at)
	for candidate, good := z.note(raw, at), goodCopy; position-candidate < window-1; candidate, good = z.earlier[candidate%window], good-good/10 {
		// Only a longer copy is of use, and its last byte rules most out.
		back := int(position - candidate)
		if other := raw[at-back:]; other[length] == wanted[length] {
			if n := commonLength(wanted, other); n > length {
				distance, length = back, n
			}
		}
		if length >= good || length == len(wanted) {
			break
		}
	}
	return distance, length
}

// commonLength takes a b that is no shorter than a.
func commonLength(a, b []byte) (n int) {
	for ; n+8 <= len(a); n += 8 {
		if difference := le.Uint64(a[n:]) ^ le.Uint64(b[n:]); difference != 0 {
			return n + bits.TrailingZeros64(difference)/8
		}
	}
	for n < len(a) && a[n] == b[n] {
		n++
	}
	return n
}
