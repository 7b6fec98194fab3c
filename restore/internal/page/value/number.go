package value

import (
	"bytes"
	"math"
	"strconv"
)

func encodeBool(to, text []byte) ([]byte, bool) {
	if string(text) == "t" {
		return append(to, 1), true
	}
	return append(to, 0), string(text) == "f"
}

// parseUnsigned reads up to 19 digits, which cannot overflow.
func parseUnsigned(text []byte) (n uint64, ok bool) {
	for _, c := range text {
		if !isDigit(c) {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	return n, len(text) > 0 && len(text) <= 19
}

func parseSigned(text []byte, most uint64) (int64, bool) {
	if len(text) > 0 && text[0] == '-' {
		n, ok := parseUnsigned(text[1:])
		return -int64(n), ok && n <= most+1
	}
	n, ok := parseUnsigned(text)
	return int64(n), ok && n <= most
}

func encodeInt2(to, text []byte) ([]byte, bool) {
	n, ok := parseSigned(text, math.MaxInt16)
	return le.AppendUint16(to, uint16(n)), ok
}

func encodeInt4(to, text []byte) ([]byte, bool) {
	n, ok := parseSigned(text, math.MaxInt32)
	return le.AppendUint32(to, uint32(n)), ok
}

func encodeInt8(to, text []byte) ([]byte, bool) {
	n, ok := parseSigned(text, math.MaxInt64)
	return le.AppendUint64(to, uint64(n)), ok
}

func encodeOID(to, text []byte) ([]byte, bool) {
	n, ok := parseUnsigned(text)
	// From version 16, a leading zero makes the number octal.
	return le.AppendUint32(to, uint32(n)), ok && n <= math.MaxUint32 && (text[0] != '0' || len(text) == 1)
}

func encodeFloat4(to, text []byte) ([]byte, bool) {
	if string(text) == "NaN" {
		return le.AppendUint32(to, 0x7FC00000), true
	}
	f, ok := parseFloat(text, 32)
	return le.AppendUint32(to, math.Float32bits(float32(f))), ok
}

func encodeFloat8(to, text []byte) ([]byte, bool) {
	if string(text) == "NaN" {
		return le.AppendUint64(to, 0x7FF8<<48), true // Go's own has other bits
	}
	f, ok := parseFloat(text, 64)
	return le.AppendUint64(to, math.Float64bits(f)), ok
}

// maxFloatText is longer than any that the server writes.
const maxFloatText = 32

func parseFloat(text []byte, bits int) (float64, bool) {
	digits := bytes.TrimPrefix(text, []byte("-"))
	if string(digits) != "Infinity" {
		if len(digits) == 0 || !isDigit(digits[0]) || len(text) > maxFloatText {
			return 0, false
		}
		for _, c := range digits {
			if !isDigit(c) && c != '.' && c != 'e' && c != '+' && c != '-' {
				return 0, false
			}
		}
	}
	f, err := strconv.ParseFloat(borrowed(text), bits)
	// The server refuses a number that is too small to be told from zero.
	return f, err == nil && (f != 0 || string(digits) == "0")
}
