package connect

import (
	"crypto/sha256"
	"slices"
	"unicode/utf8"

	"github.com/xdg-go/stringprep"
	"golang.org/x/text/unicode/norm"
)

// scramPassword returns what to give pgconn so that a SCRAM login derives the keys that libpq would.
//
// pgconn prepares a password with PRECIS, which is not SASLprep, and offers no
// way to turn that off. But it leaves alone a password with a control character,
// and SCRAM uses the password only as an HMAC key, to which a trailing zero byte
// makes no difference: HMAC pads a short key with zeros, and hashes a long one first.
func scramPassword(password string) string {
	key := saslprep(password)
	switch {
	case len(key) < sha256.BlockSize:
		return key + "\x00"
	case len(key) > sha256.BlockSize:
		digest := sha256.Sum256([]byte(key))
		return string(digest[:]) + "\x00"
	}
	// There is no room for the zero. PRECIS changes nothing that SASLprep has accepted.
	return key
}

// prohibited holds the tables of RFC 3454 whose characters SASLprep refuses.
var prohibited = []stringprep.Set{
	stringprep.TableA1, stringprep.TableC2_1, stringprep.TableC2_2, stringprep.TableC3, stringprep.TableC4,
	stringprep.TableC5, stringprep.TableC6, stringprep.TableC7, stringprep.TableC8, stringprep.TableC9,
}

// mongolianSoftHyphen is in the RFC's table of characters to drop, but not in the library's.
const mongolianSoftHyphen = '\u1806'

// saslprep prepares a password as PostgreSQL does. That differs from RFC 4013,
// and so from stringprep.SASLprep, in two ways: the checks come before
// normalization, and a password that fails them is used as it is.
func saslprep(password string) string {
	if !utf8.ValidString(password) {
		return password
	}
	var mapped []rune
	for _, r := range password {
		_, dropped := stringprep.TableB1.Map(r)
		switch {
		case stringprep.TableC1_2.Contains(r):
			mapped = append(mapped, ' ')
		case !dropped && r != mongolianSoftHyphen:
			mapped = append(mapped, r)
		}
	}
	refused := slices.ContainsFunc(prohibited, func(table stringprep.Set) bool { return slices.ContainsFunc(mapped, table.Contains) })
	if len(mapped) == 0 || refused || mixesDirections(mapped) {
		return password
	}
	return norm.NFKC.String(string(mapped))
}

// mixesDirections reports whether text with right-to-left letters also has
// left-to-right ones, or does not begin and end with a right-to-left one.
func mixesDirections(text []rune) bool {
	rightToLeft, leftToRight := stringprep.TableD1.Contains, stringprep.TableD2.Contains
	return slices.ContainsFunc(text, rightToLeft) &&
		(slices.ContainsFunc(text, leftToRight) || !rightToLeft(text[0]) || !rightToLeft(text[len(text)-1]))
}
