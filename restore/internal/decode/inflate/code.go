package inflate

import "math/bits"

const maxCodeBits = 15

// codeword is a symbol and its bits, in the order in which they are read.
type codeword struct{ symbol, pattern uint16 }

// code is a canonical Huffman code.
type code struct {
	words [literalSymbols + 2]codeword // shortest first; the fixed code has two that mean nothing
	ends  [maxCodeBits + 1]int         // how many words have each length or less
}

func (c *code) upTo(length int) []codeword     { return c.words[:c.ends[length]] }
func (c *code) ofLength(length int) []codeword { return c.words[c.ends[length-1]:c.ends[length]] }

// assign gives a word to each symbol whose length is not 0. It reports whether
// the format allows the code: one that is complete, empty, or a single bit.
func (c *code) assign(lengths []uint8) bool {
	var counts, next [maxCodeBits + 1]int
	for _, length := range lengths {
		counts[length]++
	}
	unused := 1
	for length := 1; length <= maxCodeBits; length++ {
		next[length] = c.ends[length-1]
		c.ends[length] = next[length] + counts[length]
		unused = 2*unused - counts[length]
	}
	total := c.ends[maxCodeBits]
	if unused != 0 && (total > 1 || total != counts[1]) {
		return false
	}
	for symbol, length := range lengths {
		if length != 0 {
			c.words[next[length]].symbol = uint16(symbol)
			next[length]++
		}
	}
	number := uint16(0)
	for length := 1; length <= maxCodeBits; length++ {
		number *= 2
		for i := c.ends[length-1]; i < c.ends[length]; i++ {
			c.words[i].pattern = bits.Reverse16(number) >> (16 - length)
			number++
		}
	}
	return true
}

// decode returns the symbol at the start of word and the length of its code, which is 0 if there is none.
func (c *code) decode(word uint64) (symbol uint16, length int) {
	// The words of one length are consecutive numbers, when read from their first bit.
	number, first := int(bits.Reverse16(uint16(word))), 0
	for length := 1; length <= maxCodeBits; length++ {
		words := c.ofLength(length)
		if i := number>>(16-length) - first; i < len(words) {
			return words[i].symbol, length
		}
		first = 2 * (first + len(words))
	}
	return 0, 0
}
