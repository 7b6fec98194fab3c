package copytext

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestMarksEqualTheirPlainTwin(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for words := range 200 {
		text := make([]byte, words*maskBytes+words%7)
		_, _ = random.Read(text)
		text = text[words%7:] // at any alignment
		got, want := make([]uint64, words), make([]uint64, words)
		mark(got, text)
		if markPlainly(want, text); !slices.Equal(got, want) {
			t.Fatalf("%d words: got %x, want %x", words, got, want)
		}
	}
}

func TestFields(t *testing.T) {
	for row, want := range map[string]string{
		"a\tb\n":                     `["a" "b"] false`,
		"\t\\N\n":                    `["" ""] true`,
		`\\N\t` + "\t" + `\n` + "\n": `["\\N\t" "\n"] false`,
		// The server takes some of these, but COPY TO writes none.
		"a\n": "", "a\tb\tc\n": "", "a\tb": "", "a\tb\r\n": "", "a\t\x00\n": "", "a\t\\x61\n": "", "a\t\\141\n": "", "a\\\tb\n": "", "a\tb\\\n": "", "a\t\\.\n": "",
	} {
		for padding := range 2 * maskBytes {
			var f Fields
			fields, got := make([][]byte, 2), ""
			f.Reset([]byte(strings.Repeat("x", padding) + "\t\n" + row))
			if first := f.Next(fields); first && f.Next(fields) {
				got = fmt.Sprintf("%q %t", fields, fields[1] == nil)
			}
			if got != want {
				t.Fatalf("%q after %d bytes: got %s, want %s", row, padding, got, want)
			}
		}
	}
}
