package sqltext

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// layout is how an encoding builds characters from bytes above 0x7f.
type layout uint8

const (
	singleByte layout = iota
	utf8Layout
	euc
	eucTW
	mule
	// In the layouts from here on, a character's later bytes may look like ASCII.
	shiftJIS
	doubleByte
	gb18030
)

// Encoding is a PostgreSQL client encoding. The zero value is SQL_ASCII.
type Encoding struct {
	name    string
	layout  layout
	charset encoding.Encoding // nil if Go has no table for it
}

var encodings = []Encoding{
	{},
	{"UTF8", utf8Layout, nil},
	{"EUC_JP", euc, japanese.EUCJP},
	{"EUC_JIS_2004", euc, japanese.EUCJP},
	{"EUC_CN", euc, simplifiedchinese.GBK},
	{"EUC_KR", euc, korean.EUCKR},
	{"EUC_TW", eucTW, nil},
	{"JOHAB", doubleByte, nil},
	{"MULE_INTERNAL", mule, nil},
	{"SJIS", shiftJIS, japanese.ShiftJIS},
	{"SHIFT_JIS_2004", shiftJIS, japanese.ShiftJIS},
	{"BIG5", doubleByte, traditionalchinese.Big5},
	{"GBK", doubleByte, simplifiedchinese.GBK},
	{"UHC", doubleByte, korean.EUCKR},
	{"GB18030", gb18030, simplifiedchinese.GB18030},
	{"LATIN1", singleByte, charmap.ISO8859_1},
	{"LATIN2", singleByte, charmap.ISO8859_2},
	{"LATIN3", singleByte, charmap.ISO8859_3},
	{"LATIN4", singleByte, charmap.ISO8859_4},
	{"LATIN5", singleByte, charmap.ISO8859_9},
	{"LATIN6", singleByte, charmap.ISO8859_10},
	{"LATIN7", singleByte, charmap.ISO8859_13},
	{"LATIN8", singleByte, charmap.ISO8859_14},
	{"LATIN9", singleByte, charmap.ISO8859_15},
	{"LATIN10", singleByte, charmap.ISO8859_16},
	{"ISO_8859_5", singleByte, charmap.ISO8859_5},
	{"ISO_8859_6", singleByte, charmap.ISO8859_6},
	{"ISO_8859_7", singleByte, charmap.ISO8859_7},
	{"ISO_8859_8", singleByte, charmap.ISO8859_8},
	{"KOI8R", singleByte, charmap.KOI8R},
	{"KOI8U", singleByte, charmap.KOI8U},
	{"WIN866", singleByte, charmap.CodePage866},
	{"WIN874", singleByte, charmap.Windows874},
	{"WIN1250", singleByte, charmap.Windows1250},
	{"WIN1251", singleByte, charmap.Windows1251},
	{"WIN1252", singleByte, charmap.Windows1252},
	{"WIN1253", singleByte, charmap.Windows1253},
	{"WIN1254", singleByte, charmap.Windows1254},
	{"WIN1255", singleByte, charmap.Windows1255},
	{"WIN1256", singleByte, charmap.Windows1256},
	{"WIN1257", singleByte, charmap.Windows1257},
	{"WIN1258", singleByte, charmap.Windows1258},
}

// aliases are the other names that servers know, as cleanName leaves them. Old releases of pg_dump wrote the first few.
var aliases = map[string]string{
	"UNICODE": "UTF8", "KOI8": "KOI8R", "WIN": "WIN1251", "ALT": "WIN866", "TCVN": "WIN1258",
	"ISO88591": "LATIN1", "ISO88592": "LATIN2", "ISO88593": "LATIN3", "ISO88594": "LATIN4", "ISO88599": "LATIN5",
	"ISO885910": "LATIN6", "ISO885913": "LATIN7", "ISO885914": "LATIN8", "ISO885915": "LATIN9", "ISO885916": "LATIN10",
	"SHIFTJIS": "SJIS", "MSKANJI": "SJIS", "WIN932": "SJIS", "WIN936": "GBK", "WIN949": "UHC", "WIN950": "BIG5",
}

// cleanName leaves what a server compares of an encoding's name.
func cleanName(name string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return unicode.ToUpper(r)
		}
		return -1
	}, name)
}

// LookupEncoding finds an encoding by a name that servers know, such as UTF8, utf-8 or Windows-1252.
func LookupEncoding(name string) (Encoding, bool) {
	name = strings.Replace(cleanName(name), "WINDOWS", "WIN", 1)
	name = cmp.Or(aliases[name], name)
	for _, e := range encodings {
		if cleanName(e.Name()) == name {
			return e, true
		}
	}
	return Encoding{}, false
}

// Is reports whether two encodings are the same.
func (e Encoding) Is(other Encoding) bool { return e.name == other.name }

// Convertible reports whether ToUTF8 and FromUTF8 have a table for the encoding.
func (e Encoding) Convertible() bool { return e.charset != nil }

// CheckRestating fails if a dump that pg_dump wrote in this encoding cannot be read in another.
func (e Encoding) CheckRestating(stated Encoding) error {
	if e.name != "" || !stated.embedsASCII() {
		return nil
	}
	return fmt.Errorf("a SQL_ASCII dump cannot be read as %[1]s, because pg_dump has escaped the bytes inside its characters that look like a backslash; "+
		"leave out --encoding, restore into a database with ENCODING 'SQL_ASCII', and convert the text there with convert_from(..., '%[1]s')", stated.name)
}

// Name returns the server's name for the encoding.
func (e Encoding) Name() string {
	if e.name == "" {
		return "SQL_ASCII"
	}
	return e.name
}

// IsClientOnly reports whether no database can have the encoding.
func (e Encoding) IsClientOnly() bool { return e.embedsASCII() || e.name == "JOHAB" }

// embedsASCII reports whether a byte inside a character can equal a backslash.
func (e Encoding) embedsASCII() bool { return e.layout >= shiftJIS }

// CharLen returns the number of bytes in the first character of s, at most len(s).
func (e Encoding) CharLen(s string) int {
	if s == "" {
		return 0
	}
	n := e.leadLen(s[0])
	if e.layout == gb18030 && n == 2 && len(s) > 1 && s[1] >= '0' && s[1] <= '9' {
		n = 4
	}
	return min(n, len(s))
}

// leadLen returns the length that a first byte announces. A four-byte GB18030
// character counts as two pairs.
func (e Encoding) leadLen(c byte) int {
	if c < utf8.RuneSelf || e.layout == singleByte {
		return 1
	}
	switch l := e.layout; {
	case l == utf8Layout && (c < 0xc0 || c >= 0xf8),
		l == shiftJIS && c >= 0xa1 && c <= 0xdf,
		l == mule && (c == 0x80 || c == 0x8e || c == 0x8f || c > 0x9d):
		return 1
	case l == utf8Layout && c >= 0xf0, l == eucTW && c == 0x8e, l == mule && c >= 0x9c:
		return 4
	case l == utf8Layout && c >= 0xe0, (l == euc || l == eucTW) && c == 0x8f, l == mule && c >= 0x90:
		return 3
	}
	return 2
}

// firstChar is CharLen with a check. A broken character has length 1.
func (e Encoding) firstChar(s string) (n int, valid bool) {
	if e.layout == utf8Layout {
		r, n := utf8.DecodeRuneInString(s)
		return n, r != utf8.RuneError || n > 1
	}
	n = e.CharLen(s)
	if n < e.leadLen(s[0]) || e.layout == gb18030 && n == 3 {
		return 1, false
	}
	lowest := byte(utf8.RuneSelf)
	if e.embedsASCII() {
		lowest = '0'
	}
	for i := 1; i < n; i++ {
		if s[i] < lowest {
			return 1, false
		}
	}
	return n, true
}

func (e Encoding) invalidChar() string {
	if e.layout == utf8Layout {
		return "\xc0 "
	}
	return "\x8d "
}

// ToUTF8 converts text for messages and reports. Whatever cannot be converted becomes U+FFFD.
func (e Encoding) ToUTF8(s string) string {
	if e.charset != nil && strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		if converted, err := e.charset.NewDecoder().String(s); err == nil {
			return converted
		}
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}
