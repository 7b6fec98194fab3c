package sniff

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// PowerShell reads a program's output in the console's code page, whatever it
// is written in, and its ">" saves the result as Unicode. Putting such text back
// into that page gives sound text, which sound text itself almost never does.
// That shows the harm, but not always the page, so nothing is repaired.

// codePage is one of a console's, with a byte for each character.
type codePage struct {
	number int
	table  *charmap.Charmap
}

// consolePages are the defaults, the most common first.
var consolePages = []codePage{
	{437, charmap.CodePage437}, {850, charmap.CodePage850}, {852, charmap.CodePage852}, {866, charmap.CodePage866}, {855, charmap.CodePage855},
	{860, charmap.CodePage860}, {862, charmap.CodePage862}, {863, charmap.CodePage863}, {865, charmap.CodePage865}, {874, charmap.Windows874},
}

// windowsPages are those that chcp may choose. A database often holds text that an application has garbled through them.
var windowsPages = []codePage{
	{1252, charmap.Windows1252}, {1250, charmap.Windows1250}, {1251, charmap.Windows1251}, {1253, charmap.Windows1253}, {1254, charmap.Windows1254},
	{1255, charmap.Windows1255}, {1256, charmap.Windows1256}, {1257, charmap.Windows1257}, {1258, charmap.Windows1258},
}

// doubleBytePages lose bytes as they read UTF-8.
var doubleBytePages = []encoding.Encoding{japanese.ShiftJIS, simplifiedchinese.GBK, korean.EUCKR, traditionalchinese.Big5}

// CheckGarbling refuses a script that was read in the wrong code page as it was saved. start is its first
// bytes as they are stored, nonASCII a sample of its text beyond ASCII, and named the encodings that it sets.
func (o Origin) CheckGarbling(start, nonASCII []byte, named []sqltext.Encoding) error {
	if len(nonASCII) == 0 || !utf8.Valid(nonASCII) {
		return nil
	}
	text, marked := string(nonASCII), psql.HasMark(start)
	pages := consolePages
	if marked {
		pages = slices.Concat(consolePages, windowsPages)
	}
	var found []reading
	if !isLowerCaseWords(text) {
		found = readings(text, pages, utf8.Valid)
	}
	garbled := len(found) > 0
	if !garbled && marked && len(named) == 1 {
		found, garbled = readingsAs(text, named[0])
	}
	if garbled || marked && slices.ContainsFunc(doubleBytePages, func(page encoding.Encoding) bool { return wasMostlyUTF8(text, page) }) {
		return o.garbledError(start, found)
	}
	return nil
}

// isLowerCaseWords spares a few Russian words that are valid UTF-8 in code page 866.
func isLowerCaseWords(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r != ' ' && (r < 'а' || r > 'я') })
}

// reading is the bytes that a code page would have turned into some text.
type reading struct {
	page  int
	bytes []byte
	// lossy says that the page leaves some of the bytes undefined, so iconv cannot give them back.
	lossy bool
}

// readings returns the sound ones, with the first page for each.
func readings(text string, pages []codePage, sound func([]byte) bool) (found []reading) {
	for _, page := range pages {
		r, ok := page.putBack(text)
		if ok && sound(r.bytes) && !slices.ContainsFunc(found, func(other reading) bool { return bytes.Equal(other.bytes, r.bytes) }) {
			found = append(found, r)
		}
	}
	return found
}

func (p codePage) putBack(text string) (reading, bool) {
	r := reading{page: p.number}
	for _, char := range text {
		b, ok := p.table.EncodeRune(char)
		if !ok { // Windows reads an undefined byte as the control character of that number
			if b, r.lossy = byte(char), true; !unicode.IsControl(char) || p.table.DecodeByte(b) != utf8.RuneError {
				return r, false
			}
		}
		r.bytes = append(r.bytes, b)
	}
	return r, true
}

// readingsAs judges the text of a dump that pg_dump did not write in UTF-8.
func readingsAs(text string, named sqltext.Encoding) (found []reading, garbled bool) {
	_, spelled := named.FromUTF8(text)
	switch {
	case named.Is(sqltext.Encoding{}):
		spelled = !strings.ContainsRune(text, utf8.RuneError)
		named, _ = sqltext.LookupEncoding("WIN1252")
	case !named.Convertible():
		return nil, false
	}
	found = readings(text, consolePages, func(original []byte) bool {
		own := named.ToUTF8(string(original))
		return own != text && !strings.ContainsFunc(own, func(r rune) bool { return r != ' ' && !unicode.IsLetter(r) })
	})
	return found, len(found) > 0 || !spelled
}

// wasMostlyUTF8 counts the characters of three bytes, which are those of East Asia.
func wasMostlyUTF8(text string, page encoding.Encoding) bool {
	const size, fewest = 3, 2
	original, _ := encoding.ReplaceUnsupported(page.NewEncoder()).String(text) // which leaves no error
	var whole, all int
	for _, char := range original {
		switch {
		case char == utf8.RuneError:
			all++
		case char >= utf8.RuneSelf:
			all += utf8.RuneLen(char)
			if utf8.RuneLen(char) == size {
				whole++
			}
		}
	}
	return whole >= fewest && 2*size*whole > all
}

func (o Origin) garbledError(start []byte, found []reading) error {
	const cause = `the dump's text is garbled: it was read in a console's code page as it was saved, as PowerShell's ">" does; ` +
		`dump again with "pg_dump -f FILE" instead of redirecting its output; if the text is meant to be as it is, pass --encoding=UTF8`
	if len(found) == 0 || found[0].lossy {
		return diag.Damagef("%s", cause)
	}
	page := fmt.Sprintf("that console's code page was %d", found[0].page)
	if len(found) > 1 {
		var others []string
		for _, r := range found[1:] {
			others = append(others, fmt.Sprint(r.page))
		}
		page += " (chcp tells; it may also have been " + strings.Join(others, " or ") + ")"
	}
	filters := []string{fmt.Sprintf("iconv -f UTF-8 -t CP%d", found[0].page), "pgrush OPTIONS"}
	if psql.IsUTF16(start) {
		filters[0] = fmt.Sprintf("iconv -f UTF-16 -t CP%d", found[0].page)
	} else if psql.HasMark(start) {
		filters = append([]string{"tail -c +4"}, filters...)
	}
	return diag.Damagef("%s; if %s, this gives the text back: %s", cause, page, o.pipeline(filters...))
}
