package value

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"net/netip"
	"unicode/utf8"
)

func encodeText(to, text []byte) ([]byte, bool) { return append(to, text...), true }

// boundedText is for varchar(n), and for char(n), whose text has been padded already.
func boundedText(modifier int, exact, multibyte bool) Encoder {
	if modifier < LongHeader {
		return encodeText
	}
	limit := modifier - LongHeader
	return func(to, text []byte) ([]byte, bool) {
		length := len(text)
		if multibyte && (exact || length > limit) && !IsASCII(text) {
			length = utf8.RuneCount(text)
		}
		return append(to, text...), length == limit || length < limit && !exact
	}
}

// IsASCII reports whether no byte has its high bit set.
func IsASCII(text []byte) bool {
	var all uint64
	for ; len(text) >= 8; text = text[8:] {
		all |= le.Uint64(text)
	}
	for _, c := range text {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}

func encodeBytea(to, text []byte) ([]byte, bool) {
	digits, isHex := bytes.CutPrefix(text, []byte(`\x`))
	to, err := hex.AppendDecode(to, digits)
	return to, isHex && err == nil
}

func encodeUUID(to, text []byte) ([]byte, bool) {
	if len(text) != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return to, false
	}
	var digits [32]byte
	copy(digits[:], text[:8])
	copy(digits[8:], text[9:13])
	copy(digits[12:], text[14:18])
	copy(digits[16:], text[19:23])
	copy(digits[20:], text[24:])
	to, err := hex.AppendDecode(to, digits[:])
	return to, err == nil
}

// encodeInet writes the family, the length of the mask, and the address.
func encodeInet(to, text []byte) ([]byte, bool) {
	const familyOf4, familyOf6 = 2, 3
	host, mask, hasMask := bytes.Cut(text, []byte("/"))
	address, err := netip.ParseAddr(borrowed(host))
	if err != nil || address.Zone() != "" {
		return to, false
	}
	bits, ok := uint64(address.BitLen()), true
	if hasMask {
		bits, ok = parseUnsigned(mask)
		ok = ok && bits <= uint64(address.BitLen()) && (mask[0] != '0' || len(mask) == 1)
	}
	if address.Is4() {
		four := address.As4()
		return append(append(to, familyOf4, byte(bits)), four[:]...), ok
	}
	var canonical [48]byte
	sixteen := address.As16()
	// The server writes an address that starts with 96 zero bits in a form of its own.
	isDotted := bytes.HasPrefix(host, []byte("::")) && bytes.Count(host, []byte(":")) == 2
	return append(append(to, familyOf6, byte(bits)), sixteen[:]...), ok && (isDotted || bytes.Equal(address.AppendTo(canonical[:0]), host))
}

// maxDepth keeps a nested value well within the server's stack.
const maxDepth = 100

func encodeJSON(to, text []byte) ([]byte, bool) {
	return append(to, text...), json.Valid(text) && (len(text) <= 2*maxDepth || depthOf(text) <= maxDepth)
}

// depthOf takes valid JSON.
func depthOf(text []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth--
		}
	}
	return deepest
}
