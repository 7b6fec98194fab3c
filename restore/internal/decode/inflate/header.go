package inflate

import "math/bits"

// A dynamic block's header lists the lengths of its codes, and packs that list
// with a small code of its own, the precode (RFC 1951, 3.2.7).
const (
	precodeSymbols = 19
	precodeBits    = 7
	countBits      = 14 // the counts of literal, distance and precode symbols
)

var precodeOrder = [precodeSymbols]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}

// precodeSpace gives, for four lengths of three bits, how many of the precode's 128 patterns they take.
var precodeSpace = func() (space [1 << 12]uint16) {
	for i := range space {
		for lengths := i; lengths > 0; lengths >>= 3 {
			if length := lengths & 7; length > 0 {
				space[i] += 1 << (precodeBits - length)
			}
		}
	}
	return space
}()

// findBlock returns the first bit in [from, to) at which a valid header of a
// dynamic block starts, or else to. Other blocks have too little header to tell from noise.
func (p *parser) findBlock(from, to uint) uint {
	const step = 48
	for ; from < to; from += step {
		word := p.word(from)
		for starts := ^word & ^(word >> 1) & (word >> 2) & (1<<step - 1); starts != 0; starts &= starts - 1 {
			bit := from + uint(bits.TrailingZeros64(starts))
			if bit >= to || !isComplete(p.precodeLengths(bit+3)) {
				continue
			}
			if _, ok := p.readHeader(bit + 3); ok {
				return bit
			}
		}
	}
	return to
}

// precodeCount and precodeLengths read the header whose counts start at bit.
func (p *parser) precodeCount(bit uint) uint { return uint(p.word(bit)>>10&15) + 4 }

// precodeLengths has three bits for each length.
func (p *parser) precodeLengths(bit uint) uint64 {
	return p.word(bit+countBits) & (1<<(3*p.precodeCount(bit)) - 1)
}

// isComplete reports whether a precode uses every pattern exactly once. Noise seldom does.
func isComplete(lengths uint64) bool {
	const four = 1<<12 - 1
	return precodeSpace[lengths&four]+precodeSpace[lengths>>12&four]+precodeSpace[lengths>>24&four]+
		precodeSpace[lengths>>36&four]+precodeSpace[lengths>>48&four] == 1<<precodeBits
}

// readHeader sets the codes from the header whose counts start at bit, and returns its end.
func (p *parser) readHeader(bit uint) (end uint, ok bool) {
	counts := p.word(bit)
	literalCodes, distanceCodes := int(counts&31)+257, int(counts>>5&31)+1
	packed := p.precodeLengths(bit)
	if literalCodes > literalSymbols || distanceCodes > distanceSymbols || !isComplete(packed) {
		return 0, false
	}
	var all [literalSymbols + distanceSymbols]uint8
	lengths := all[:literalCodes+distanceCodes]
	end, ok = p.readLengths(bit+countBits+3*p.precodeCount(bit), newPrecode(packed), lengths)
	return end, ok && lengths[endOfBlock] != 0 && p.table.use(lengths[:literalCodes], lengths[literalCodes:])
}

// precode maps the next seven bits to a symbol and the length of its code.
type precode [1 << precodeBits]struct{ symbol, length uint8 }

func newPrecode(packed uint64) (table precode) {
	var lengths [precodeSymbols]uint8
	for i, symbol := range precodeOrder {
		lengths[symbol] = uint8(packed >> (3 * i) & 7)
	}
	var c code
	c.assign(lengths[:])
	for _, s := range c.upTo(precodeBits) {
		for i := int(s.pattern); i < len(table); i += 1 << lengths[s.symbol] {
			table[i].symbol, table[i].length = uint8(s.symbol), lengths[s.symbol]
		}
	}
	return table
}

// readLengths fills lengths, which must hold zeros.
func (p *parser) readLengths(bit uint, table precode, lengths []uint8) (end uint, ok bool) {
	const repeatLast, fewZeros, manyZeros = 16, 17, 18
	// The two codes have so many patterns between them. Noise soon asks for more.
	space := 2 << maxCodeBits
	for i := 0; i < len(lengths); {
		word := p.word(bit)
		next := table[word%uint64(len(table))]
		word >>= next.length
		bit += uint(next.length)
		length, count := next.symbol, 1
		switch next.symbol {
		case repeatLast:
			if i == 0 {
				return 0, false
			}
			length, count, bit = lengths[i-1], 3+int(word&3), bit+2
		case fewZeros:
			length, count, bit = 0, 3+int(word&7), bit+3
		case manyZeros:
			length, count, bit = 0, 11+int(word&127), bit+7
		}
		if length != 0 {
			space -= count << (maxCodeBits - length)
		}
		if i+count > len(lengths) || space < 0 {
			return 0, false
		}
		for j := 0; j < count && length != 0; j++ {
			lengths[i+j] = length
		}
		i += count
	}
	return bit, true
}
