package mask

import (
	"bytes"
	"encoding/binary"
	"hash"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// A pseudonym is the HMAC of a value, in digits and letters. Equal values must get equal ones in
// columns of any length. So it is as long as the narrowest masked column that could hold the value,
// wherever the value stands. One narrow column then shortens only the pseudonyms of short values.

const (
	longestHash = 24 // 124 bits

	// Nobody can register these, so no mail is delivered.
	longDomain, shortDomain = "@example.invalid", "@x.invalid"

	longestMailbox = 16 // 82 bits
	longestEmail   = longestMailbox + len(longDomain)
	shortestEmail  = 8 + len(shortDomain)
)

func (a action) longest() int {
	if a == toEmail {
		return longestEmail
	}
	return longestHash
}

// widths holds, in rising order, the lengths of the masked columns that are too short for a rule's longest result.
type widths struct {
	byAction map[action][]int
	settled  bool
}

// settle comes before any rows are masked.
func (w *widths) settle() map[action][]int {
	w.settled = true
	return w.byAction
}

func (db *Database) noteWidth(table sqltext.Name, c column, m Mask) error {
	w, action := &db.widths, m.rule.action
	at, known := slices.BinarySearch(w.byAction[action], c.limit())
	switch {
	case known || !m.rule.isKeyed() || !c.isText() || c.limit() >= action.longest():
	case w.settled:
		return db.misfit(table, m, "it is shorter than those whose rows came before its definition", "restore from an archive, or from an uncompressed file")
	default:
		w.byAction[action] = slices.Insert(w.byAction[action], at, c.limit())
	}
	return nil
}

// namer makes the pseudonyms of one stream.
type namer struct {
	*rewriter
	mac hash.Hash
	sum []byte
}

func (n *namer) appendPseudonym(to, value []byte, f *field) []byte {
	width, domain := n.widthFor(value, f), ""
	if f.rule.action == toEmail {
		if domain = longDomain; width < longestEmail {
			domain = shortDomain
		}
		width = min(width-len(domain), longestMailbox)
	}
	// Values that differ only in case get pseudonyms that do, which suits citext and an index on lower() as well as text.
	folded := value
	if utf8.Valid(value) && bytes.ContainsFunc(value, unicode.IsUpper) {
		folded = bytes.ToLower(value)
	}
	start := len(to)
	to = appendDigits(to, n.digest(folded), width)
	if !bytes.Equal(folded, value) {
		raiseSome(to[start:], binary.BigEndian.Uint64(n.digest(value)))
	}
	return append(to, domain...)
}

func (n *namer) digest(value []byte) []byte {
	n.mac.Reset()
	n.mac.Write(value)
	n.sum = n.mac.Sum(n.sum[:0])
	return n.sum
}

func (n *namer) widthFor(value []byte, f *field) int {
	width := f.rule.action.longest()
	if narrow := n.widths[f.rule.action]; len(narrow) > 0 {
		if at, _ := slices.BinarySearch(narrow, copytext.CountCharacters(value, n.encoding)); at < len(narrow) {
			width = narrow[at]
		}
	}
	return min(width, f.limit)
}

// appendDigits writes up to 32 digits in base 36. It takes so few from each word of the sum that all are as likely.
func appendDigits(to, sum []byte, count int) []byte {
	const digits, perWord = "0123456789abcdefghijklmnopqrstuvwxyz", 8
	var word uint64
	for i := range count {
		if i%perWord == 0 {
			word = binary.BigEndian.Uint64(sum[i:])
		}
		to, word = append(to, digits[word%uint64(len(digits))]), word/uint64(len(digits))
	}
	return to
}

// raiseSome turns the first letter into a capital, and the others by one bit each.
func raiseSome(text []byte, bits uint64) {
	bits |= 1
	for i, c := range text {
		if c >= 'a' {
			text[i], bits = c-byte(bits&1)*('a'-'A'), bits>>1
		}
	}
}
