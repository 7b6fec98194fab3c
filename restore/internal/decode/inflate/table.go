package inflate

import (
	"bytes"
	"slices"
)

const (
	literalSymbols  = 286 // the bytes, the end of a block, and the lengths of matches
	distanceSymbols = 30
	endOfBlock      = 256
	minLength       = 3

	// The table has one part for literals and lengths, and one for distances.
	// Together they fit the first-level cache.
	literalBits   = 11
	distanceBits  = 8
	distanceStart = 1 << literalBits
	distanceEnd   = distanceStart + 1<<distanceBits
	// tableSize is a power of two, which spares a bounds check.
	tableSize = 2 * distanceStart

	// These turn the next bits, with the bit distanceStart set, into an index of either part.
	literalsNext = 1<<literalBits - 1
	distanceNext = distanceStart | (1<<distanceBits - 1)
)

// entry is one step of parsing. It gives two bytes: value, plus the extra bits
// that follow the code. They are a distance; or one or two literals; or a
// length, less minLength, in the second byte and perhaps a literal in the first.
//
// The zero entry stands for the end of a block, and for a code that is invalid or too long.
type entry struct {
	size uint8 // of the codes and the extra bits
	// The low five bits rotate the input left, to bring the extra bits under extraMask.
	// The high three count the literals.
	control   uint8
	next      uint16 // literalsNext or distanceNext
	extraMask uint16
	value     uint16
}

const oneLiteral = 1 << 5 // in an entry's control

// after returns the entry with a code of so many bits in front of it.
func (e entry) after(codeBits int) entry {
	e.size += uint8(codeBits)
	e.control = e.control&^(oneLiteral-1) | (e.control-uint8(codeBits))&(oneLiteral-1)
	return e
}

// What each symbol means (RFC 1951, 3.2.5), as an entry that lacks its code.
var literalEntries, distanceEntries = func() (literals [literalSymbols + 2]entry, distances [distanceSymbols + 2]entry) {
	for b := range uint16(endOfBlock) {
		literals[b] = entry{control: oneLiteral, next: literalsNext, value: b}
	}
	for i, length := 0, uint16(0); i < 28; i++ {
		extra := uint8(max(i/4-1, 0))
		literals[endOfBlock+1+i] = entry{size: extra, control: 8, next: distanceNext, extraMask: (1<<extra - 1) << 8, value: length << 8}
		length += 1 << extra
	}
	literals[literalSymbols-1] = entry{next: distanceNext, value: (maxLength - minLength) << 8}
	for i, distance := 0, uint16(1); i < distanceSymbols; i++ {
		extra := uint8(max(i/2-1, 0))
		distances[i] = entry{size: extra, next: literalsNext, extraMask: 1<<extra - 1, value: distance}
		distance += 1 << extra
	}
	return literals, distances
}()

// table decodes the current block.
type table struct {
	entries             [tableSize]entry
	literals, distances code
}

// use reports whether the lengths describe valid codes.
func (t *table) use(literalLengths, distanceLengths []uint8) bool {
	if !t.literals.assign(literalLengths) || !t.distances.assign(distanceLengths) {
		return false
	}
	literals, distances := t.entries[:distanceStart], t.entries[distanceStart:distanceEnd]
	literals[0], distances[0] = entry{}, entry{}
	for length := 1; length <= literalBits; length++ {
		addWords(literals, &t.literals, length, literalEntries[:])
		addPairs(literals, &t.literals, length)
	}
	for length := 1; length <= distanceBits; length++ {
		addWords(distances, &t.distances, length, distanceEntries[:])
	}
	return true
}

// The lengths of the fixed codes (RFC 1951, 3.2.6).
var (
	fixedLiterals = slices.Concat(
		bytes.Repeat([]byte{8}, 144), bytes.Repeat([]byte{9}, 112), bytes.Repeat([]byte{7}, 24), bytes.Repeat([]byte{8}, 8))
	fixedDistances = bytes.Repeat([]byte{5}, 32)
)

// addWords doubles a table of the shorter words, and enters those of this length.
func addWords(entries []entry, c *code, length int, meanings []entry) {
	half := 1 << (length - 1)
	copy(entries[half:], entries[:half])
	for _, word := range c.ofLength(length) {
		if e := meanings[word.symbol]; e.next != 0 {
			entries[word.pattern] = e.after(length)
		}
	}
}

// addPairs enters each literal together with the symbol after it, where their codes add up to this length.
func addPairs(entries []entry, c *code, length int) {
	for firstLength := 1; firstLength < length; firstLength++ {
		firsts := c.ofLength(firstLength)
		if len(firsts) == 0 {
			continue
		}
		for _, second := range c.ofLength(length - firstLength) {
			pair := literalEntries[second.symbol].after(length)
			if pair.next == 0 {
				continue
			}
			if second.symbol < endOfBlock {
				pair.value <<= 8
			}
			pair.control += oneLiteral
			pattern := second.pattern << firstLength
			for _, first := range firsts {
				if first.symbol >= endOfBlock {
					break // the literals of each length come first
				}
				e := &entries[first.pattern|pattern]
				*e = pair
				e.value = pair.value | first.symbol
			}
		}
	}
}

// lookUpSlowly resolves a zero entry. Unless the code is a long one, the result's next is 0.
func (t *table) lookUpSlowly(word uint64, isDistance bool) (e entry, blockEnds bool) {
	c, meanings := &t.literals, literalEntries[:]
	if isDistance {
		c, meanings = &t.distances, distanceEntries[:]
	}
	symbol, length := c.decode(word)
	if length == 0 {
		return entry{}, false
	}
	return meanings[symbol].after(length), symbol == endOfBlock
}
