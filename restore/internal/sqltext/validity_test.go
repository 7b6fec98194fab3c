package sqltext

import (
	"slices"
	"testing"
)

func TestInvalidLinesAreFoundWhereverPiecesEnd(t *testing.T) {
	for name, text := range map[string]string{
		"UTF8":   "plain\né€𝄞\ncaf\xe9\n\xf0\x9d\x84é \xff\n€\n\xe2\x82\n\\.\n",
		"EUC_JP": "plain\n\xa4\xa2\x8f\xb0\xa1\ncaf\xe9\n\xa4 \xa4 \n\xa4\xa2\n\x8f\xb0\n\\.\n",
	} {
		encoding, _ := LookupEncoding(name)
		for size := 1; size <= len(text); size++ {
			c := LineChecker{Encoding: encoding}
			for piece := range slices.Chunk([]byte(text), size) {
				c.Feed(piece)
			}
			if c.Invalid != 3 || c.First != 3 {
				t.Errorf("%s in pieces of %d: %d lines from %d, want 3 from 3", name, size, c.Invalid, c.First)
			}
		}
	}
}
