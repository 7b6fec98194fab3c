package mask

import (
	"encoding/binary"
	"hash"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pgrush/pgrush/restore/internal/page/value"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
)

const (
	// A pseudonym is letters, of 4.7 bits each. From safeLength on, billions of values do not collide.
	safeLength, longestHash = 16, 24

	// Nobody can register these, so no mail is delivered.
	longDomain, shortDomain = "@example.invalid", "@x.test"

	longestEmail  = safeLength + len(longDomain)
	shortestEmail = 9 + len(shortDomain)
)

// namer makes the pseudonyms of one stream.
type namer struct {
	*rewriter
	mac          hash.Hash
	message, sum []byte
}

func (n *namer) appendPseudonym(to, text []byte, f *field) []byte {
	width, domain := n.widthFor(text, f), ""
	switch {
	case f.rule.action == toEmail:
		if domain = longDomain; width < longestEmail {
			domain = shortDomain
		}
		width = min(width-len(domain), safeLength)
	case width < safeLength && len(text) <= width && value.IsASCII(text):
		return copytext.AppendField(to, n.permute(text))
	}
	// Values that differ only in case get pseudonyms that do, which suits citext and an index on lower() as well as text.
	capitals := n.fold(text, width)
	sum := n.digest()
	capitals *= binary.BigEndian.Uint64(sum[longestHash:]) | 1 // an odd factor hides the pattern, and merges no two
	var word uint64
	for i := range width {
		if i%8 == 0 { // so few letters from each word that all are as likely
			word = binary.BigEndian.Uint64(sum[i:])
		}
		to, word = append(to, "aA"[capitals>>i&1]+byte(word%26)), word/26
	}
	return append(to, domain...)
}

func (n *namer) widthFor(text []byte, f *field) int {
	width := f.rule.action.longest()
	if narrow := n.widths[f.rule.action]; len(narrow) > 0 {
		if at, _ := slices.BinarySearch(narrow, copytext.CountCharacters(text, n.encoding)); at < len(narrow) {
			width = narrow[at]
		}
	}
	return min(width, f.limit)
}

// fold makes the message of a value: in lower case, and in UTF-8 as far as it can be. It returns which
// characters were capitals, in so many bits. Those of a longer value are divided by an odd number to fit.
func (n *namer) fold(text []byte, bits int) (capitals uint64) {
	if n.encoding.Convertible() && !value.IsASCII(text) {
		if converted := n.encoding.ToUTF8(string(text)); !strings.ContainsRune(converted, utf8.RuneError) {
			text = []byte(converted)
		}
	}
	n.message = n.message[:0]
	for modulus := max(uint64(1)<<bits, 4) - 3; len(text) > 0; {
		char, size := utf8.DecodeRune(text)
		if capitals *= 2; unicode.ToLower(char) == char {
			n.message = append(n.message, text[:size]...)
		} else {
			n.message, capitals = utf8.AppendRune(n.message, unicode.ToLower(char)), capitals+1
		}
		if text = text[size:]; capitals >= modulus {
			capitals -= modulus
		}
	}
	return capitals
}

func (n *namer) digest() []byte {
	n.mac.Reset()
	n.mac.Write(n.message)
	n.sum = n.mac.Sum(n.sum[:0])
	return n.sum
}

// A hash that is cut short would collide, and break a unique key. So a short value gets another
// of its length that no other value gets: its letters and digits change, and the rest stays.
const permuted = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// permute is a Feistel network. Each round shifts one half by the HMAC of the other, so it could be undone.
func (n *namer) permute(text []byte) []byte {
	const rounds = 8
	for round := range rounds {
		from, to := 0, len(text)/2
		if round%2 == 1 {
			from, to = to, len(text)
		}
		n.message = append(append(n.message[:0], text...), 0, byte(round)) // no value has a zero byte
		for i := from; i < to; i++ {
			if strings.IndexByte(permuted, text[i]) >= 0 {
				n.message[i] = permuted[0]
			}
		}
		sum := n.digest()
		for i := from; i < to; i++ {
			if place := strings.IndexByte(permuted, text[i]); place >= 0 {
				text[i] = permuted[(place+int(binary.BigEndian.Uint16(sum[2*i:])))%len(permuted)]
			}
		}
	}
	return text
}
