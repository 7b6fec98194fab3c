package inflate

import (
	"encoding/binary"
	"math/bits"
)

const (
	// segmentStride is the distance between segments. It is some ten of zlib's blocks,
	// so that the search for the first takes a small part of the time.
	segmentStride = 256 << 10
	// segmentOverlap is the longest block that is sure to lie whole in some segment.
	segmentOverlap = 128 << 10
	// inputSlack lets a header or a word be read past the end of the input, and be checked afterwards.
	inputSlack = 1 << 10

	// Hexadecimal digits give two literals for each compressed byte, and
	// pgbench's rows most of a match. A segment that has more than fits ends early.
	maxLiterals = 768 << 10
	maxMatches  = 256 << 10
	// copySlack lets a short copy be rounded up to a fixed size.
	copySlack = 64

	segmentMemory = segmentStride + segmentOverlap + maxLiterals + 8*maxMatches + 32<<10

	// maxGuesses bounds the work on input that is full of false headers.
	maxGuesses = 4
)

// The first three bits of a block that is not the last.
const (
	storedBlock  = 0b000
	fixedBlock   = 0b010
	dynamicBlock = 0b100
)

// mark is a place in a parser's input, and how much was parsed before it.
type mark struct{ bit, literals, fields uint }

func (m mark) matches() uint { return m.fields / 2 }

// parser turns blocks into literals and matches. Its arrays are of fixed size
// and part of it, so that the hot loop needs one register for them all.
type parser struct {
	table table
	input [segmentStride + segmentOverlap + inputSlack]byte
	limit uint // the bits of input that hold data

	literals [maxLiterals + copySlack]byte
	// Match i follows literals[:literalsBefore[i]]. The entries for its length and
	// its distance gave fields[2*i] and fields[2*i+1].
	literalsBefore [maxMatches]uint32
	fields         [2 * maxMatches]uint16

	// Whole blocks run from the bit start to end. There are none if the two are equal.
	start uint
	end   mark
}

// word returns at least 57 bits of the input from a bit on.
func (p *parser) word(bit uint) uint64 {
	return binary.LittleEndian.Uint64(p.input[bit/8:bit/8+8]) >> (bit % 8)
}

// parse looks for a block in the first searchSize of size bytes. It parses from
// there up to the block that the next segment, stride bytes on, should find.
func (p *parser) parse(size, searchSize, stride int) {
	p.limit = uint(size) * 8
	searchEnd := uint(min(size, searchSize)) * 8
	from := uint(0)
	for range maxGuesses {
		p.start = p.findBlock(from, searchEnd)
		p.end = mark{bit: p.start}
		if p.start == searchEnd {
			return
		}
		p.parseBlocks(uint(stride) * 8)
		if p.end.bit > p.start {
			return
		}
		from = p.start + 1
	}
}

// parseBlocks stops early before a block that is final, damaged, cut off or too large.
func (p *parser) parseBlocks(nextSegment uint) {
	for {
		kind := p.word(p.end.bit) & 0b111
		if kind == dynamicBlock && p.end.bit >= nextSegment {
			return
		}
		at, ok := p.parseBlock(kind, p.end)
		if !ok || at.bit > p.limit {
			return
		}
		p.end = at
	}
}

func (p *parser) parseBlock(kind uint64, at mark) (_ mark, ok bool) {
	at.bit += 3
	switch kind {
	case storedBlock:
		return p.parseStored(at)
	case fixedBlock:
		p.table.use(fixedLiterals, fixedDistances)
	case dynamicBlock:
		at.bit, ok = p.readHeader(at.bit)
		if !ok {
			return at, false
		}
	default:
		return at, false
	}
	return p.parseSymbols(at)
}

func (p *parser) parseStored(at mark) (_ mark, ok bool) {
	header := (at.bit + 7) / 8
	size := binary.LittleEndian.Uint16(p.input[header:])
	from, to := header+4, header+4+uint(size)
	if binary.LittleEndian.Uint16(p.input[header+2:]) != ^size || to*8 > p.limit || at.literals+uint(size) > maxLiterals {
		return at, false
	}
	copy(p.literals[at.literals:], p.input[from:to])
	return mark{to * 8, at.literals + uint(size), at.fields}, true
}

// parseSymbols reads up to the end of a block.
func (p *parser) parseSymbols(at mark) (_ mark, ok bool) {
	e := &p.table.entries[p.word(at.bit)&literalsNext]
	var long entry
	for {
		at = p.takeSteps(at, e)
		if at.bit > p.limit || at.literals >= maxLiterals || at.matches() >= maxMatches {
			return at, false
		}
		var blockEnds bool
		long, blockEnds = p.table.lookUpSlowly(p.word(at.bit), at.fields%2 == 1)
		if long.next == 0 {
			at.bit += uint(long.size)
			return at, blockEnds
		}
		e = &long
	}
}

// takeSteps follows the table from e, up to a zero entry or the end of an array.
//
// A processor cannot predict whether a literal or a match comes next, so the loop
// does not branch on it. Each step stores its value both as literals and as a
// field, and the entry says which of the two counts advances.
func (p *parser) takeSteps(at mark, e *entry) mark {
	bit, literals, fields := at.bit, at.literals, at.fields
	limit := min(p.limit, 8*(segmentStride+segmentOverlap))
	// Each limit is tested where it is needed. Tested together, they leave the compiler short of registers.
	for bit <= limit && e.size != 0 {
		word, control := p.word(bit), uint(e.control)
		value := e.value + uint16(bits.RotateLeft32(uint32(word), int(control)))&e.extraMask
		if literals >= maxLiterals {
			break
		}
		binary.LittleEndian.PutUint16(p.literals[literals:literals+2], value)
		literals += control / oneLiteral
		if fields >= 2*maxMatches {
			break
		}
		p.literalsBefore[fields/2], p.fields[fields] = uint32(literals), value
		size, next := uint(e.size), uint(e.next)
		bit += size
		fields = (fields+1)&^1 + next/distanceStart // odd while a distance is due
		e = &p.table.entries[(uint(word>>(size&63))|distanceStart)&next%tableSize]
	}
	return mark{bit, literals, fields}
}

func (p *parser) length(match uint) uint   { return uint(p.fields[2*match])>>8 + minLength }
func (p *parser) distance(match uint) uint { return uint(p.fields[2*match+1]) }
