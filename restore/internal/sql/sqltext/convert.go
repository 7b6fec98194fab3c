package sqltext

import (
	"strings"
	"unicode/utf8"
)

// FromUTF8 converts text that the user gave. ok is false if the encoding cannot spell it.
func (e Encoding) FromUTF8(s string) (converted string, ok bool) {
	switch {
	case e.name == "" || e.layout == utf8Layout || !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }):
		return s, true
	case e.charset == nil:
		return "", false
	}
	converted, err := e.charset.NewEncoder().String(s)
	return converted, err == nil
}
