// Package text prepares names and numbers for a terminal.
package text

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Escape spells out whatever a terminal would act on instead of showing:
// control characters, direction overrides and bytes that are not UTF-8.
func Escape(s string) string { return escape(s, false) }

// EscapeLines is Escape for text whose newlines and tabs are its layout.
func EscapeLines(s string) string { return escape(s, true) }

func escape(s string, keepLayout bool) string {
	var b strings.Builder
	b.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r >= ' ' && r <= '~', keepLayout && (r == '\n' || r == '\t'):
			b.WriteByte(s[0])
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\r':
			b.WriteString(`\r`)
		case r == '\t':
			b.WriteString(`\t`)
		case size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// Writer applies EscapeLines to a stream whose writes may split a character.
type Writer struct {
	To      io.Writer
	partial string
}

func (w *Writer) Write(p []byte) (int, error) {
	s := w.partial + string(p)
	end := len(s)
	for i := max(0, len(s)-utf8.UTFMax+1); i < len(s); i++ {
		if !utf8.FullRuneInString(s[i:]) {
			end = i
			break
		}
	}
	w.partial = s[end:]
	if _, err := io.WriteString(w.To, EscapeLines(s[:end])); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Close writes what was held back of an unfinished character.
func (w *Writer) Close() error {
	_, err := io.WriteString(w.To, EscapeLines(w.partial))
	w.partial = ""
	return err
}

// Width is the number of columns that escaped text takes.
func Width(s string) int { return uniseg.StringWidth(s) }

// Truncate cuts escaped text to at most width columns, marking the cut.
func Truncate(s string, width int) string {
	if Width(s) <= width {
		return s
	}
	mark := ".."[:max(0, min(2, width))]
	room, rest, state := width-len(mark), s, -1
	for rest != "" {
		_, next, columns, nextState := uniseg.FirstGraphemeClusterInString(rest, state)
		room -= columns
		if room < 0 {
			break
		}
		rest, state = next, nextState
	}
	return s[:len(s)-len(rest)] + mark
}

// Fit truncates or pads escaped text to exactly width columns.
func Fit(s string, width int) string {
	s = Truncate(s, width)
	return s + strings.Repeat(" ", max(0, width-Width(s)))
}

// Wrap breaks escaped text at spaces into lines of at most width columns.
// A longer word gets a line to itself.
func Wrap(s string, width int) []string { return Pack(strings.Fields(s), " ", width) }

// Pack puts as many words on each line as fit, with a gap between them.
func Pack(words []string, gap string, width int) []string {
	var lines []string
	for _, word := range words {
		if last := len(lines) - 1; last >= 0 && Width(lines[last])+Width(gap)+Width(word) <= width {
			lines[last] += gap + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
