package copytext

import (
	"bytes"
	"math/bits"
	"slices"
)

// maskBytes is how much text one word of marks covers.
const maskBytes = 64

// markPlainly sets a bit for each byte that may mean something to COPY: the backslash, and all up to
// the carriage return. It is the twin of the vector code, and text has maskBytes for each mark.
func markPlainly(marks []uint64, text []byte) {
	for i := range marks {
		var mark uint64
		for bit, c := range (*[maskBytes]byte)(text[i*maskBytes:]) {
			if c <= '\r' || c == '\\' {
				mark |= 1 << bit
			}
		}
		marks[i] = mark
	}
}

// Fields takes rows apart. It reads only what COPY TO writes, although COPY FROM takes more.
type Fields struct {
	text []byte
	at   int // the start of the next row

	marks []uint64
	word  int    // of marks
	mark  uint64 // what is left of that word

	unescaped []byte
}

// Reset starts on some rows.
func (f *Fields) Reset(text []byte) {
	whole := len(text) / maskBytes
	f.marks = slices.Grow(f.marks[:0], whole+1)[:whole+1]
	mark(f.marks[:whole], text)
	var tail [maskBytes]byte
	n := copy(tail[:], text[whole*maskBytes:])
	markPlainly(f.marks[whole:], tail[:])
	f.marks[whole] &= 1<<n - 1
	f.text, f.at, f.word, f.mark = text, 0, 0, f.marks[0]
}

// Offset is where the next row starts.
func (f *Fields) Offset() int { return f.at }

// Next fills fields with the next row's values, until the next call. NULL is nil. If the
// row has another number of them, or is spelled in another way, nothing more can be read.
func (f *Fields) Next(fields [][]byte) (ok bool) {
	text, start, count, escaped := f.text, f.at, 0, false
	word, mark := f.word, f.mark
	f.unescaped = f.unescaped[:0]
	for {
		for mark == 0 {
			if word++; word == len(f.marks) {
				return false
			}
			mark = f.marks[word]
		}
		at := word*maskBytes + bits.TrailingZeros64(mark)
		mark &= mark - 1
		switch c := text[at]; c {
		case '\t', '\n':
			if count == len(fields) {
				return false
			}
			if fields[count] = text[start:at]; escaped {
				if fields[count], ok = f.unescape(text[start:at]); !ok {
					return false
				}
			}
			if start, count, escaped = at+1, count+1, false; c == '\n' {
				f.at, f.word, f.mark = start, word, mark
				return count == len(fields)
			}
		case '\\':
			escaped = true
		case 0, '\r':
			return false
		}
	}
}

var escapes = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', '\\': '\\'}

func (f *Fields) unescape(field []byte) (value []byte, ok bool) {
	if string(field) == Null {
		return nil, true
	}
	out := f.unescaped
	for {
		at := bytes.IndexByte(field, '\\')
		if at < 0 {
			break
		}
		if at+1 == len(field) || escapes[field[at+1]] == 0 {
			return nil, false
		}
		out = append(append(out, field[:at]...), escapes[field[at+1]])
		field = field[at+2:]
	}
	out = append(out, field...)
	value, f.unescaped = out[len(f.unescaped):], out
	return value, true
}

// EndsInCarriageReturn reports whether COPY would end the first row at one.
func EndsInCarriageReturn(rows []byte) bool {
	for i := 0; i < len(rows); i++ {
		switch rows[i] {
		case '\\':
			i++
		case '\r', '\n':
			return rows[i] == '\r'
		}
	}
	return false
}
