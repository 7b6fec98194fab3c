package copytext

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Null is the field of a NULL.
const Null = `\N`

// Split cuts a row into as many fields as there is room for, and leaves them escaped. It fails if the row
// has another number, or puts a backslash before a tab or its end, which COPY TO never does.
func Split(fields [][]byte, row []byte, encoding sqltext.Encoding) (ok bool) {
	for i := range fields {
		end := bytes.IndexByte(row, '\t')
		if isLast := i == len(fields)-1; isLast != (end < 0) {
			return false
		} else if isLast {
			end = len(row)
		}
		if end > 0 && row[end-1] == '\\' && endsInsideEscape(row[:end], encoding) {
			return false
		}
		fields[i], row = row[:end], row[min(end+1, len(row)):]
	}
	return len(row) == 0
}

func endsInsideEscape(field []byte, encoding sqltext.Encoding) (inside bool) {
	for ; len(field) > 0; field = field[charLen(field, encoding):] {
		inside = !inside && field[0] == '\\'
	}
	return inside
}

func charLen(text []byte, encoding sqltext.Encoding) int {
	if text[0] < utf8.RuneSelf {
		return 1
	}
	return encoding.CharLen(string(text[:min(len(text), utf8.UTFMax)]))
}

// AppendRow appends fields as a row, without a line end.
func AppendRow(to []byte, fields [][]byte) []byte {
	for i, field := range fields {
		if i > 0 {
			to = append(to, '\t')
		}
		to = append(to, field...)
	}
	return to
}

// AppendValue appends what a field stands for, unless it is Null. It knows all escapes that COPY FROM does.
func AppendValue(to, field []byte, encoding sqltext.Encoding) []byte {
	for bytes.IndexByte(field, '\\') >= 0 {
		if field[0] == '\\' && len(field) > 1 {
			field = field[1:]
			if value, length := readEscape(field); length > 0 {
				to, field = append(to, value), field[length:]
				continue
			}
		}
		length := charLen(field, encoding)
		to, field = append(to, field[:length]...), field[length:]
	}
	return append(to, field...)
}

// readEscape reads on from a backslash. The length is 0 if the next character stands for itself.
func readEscape(text []byte) (value byte, length int) {
	digits, start := "01234567", 0
	switch {
	case escapes[text[0]] != 0:
		return escapes[text[0]], 1
	case text[0] == 'x':
		digits, start = "0123456789abcdef", 1
	}
	const longest = 3
	for at := start; at < min(len(text), longest); at++ {
		digit := strings.IndexRune(digits, unicode.ToLower(rune(text[at])))
		if digit < 0 {
			break
		}
		value, length = value*byte(len(digits))+byte(digit), at+1
	}
	return value, length
}

var escapeLetters = func() (letters [256]byte) {
	for letter, value := range escapes {
		if value != 0 {
			letters[value] = byte(letter)
		}
	}
	return letters
}()

// AppendField appends a value as COPY TO writes it. The value must be in an encoding that a database can have.
func AppendField(to, value []byte) []byte {
	for _, c := range value {
		if letter := escapeLetters[c]; letter != 0 {
			to = append(to, '\\', letter)
		} else {
			to = append(to, c)
		}
	}
	return to
}

// CountCharacters returns the length of a value.
func CountCharacters(value []byte, encoding sqltext.Encoding) (count int) {
	for ; len(value) > 0; count++ {
		value = value[charLen(value, encoding):]
	}
	return count
}
