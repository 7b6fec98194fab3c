package sqltext

import (
	"strings"
	"unicode/utf8"
)

// Dialect is how SQL text is written.
type Dialect struct {
	Encoding Encoding
	// StandardStrings says that a backslash in a plain string stands for itself.
	StandardStrings bool
}

// hidesNextByte reports whether c starts a character whose second byte may look like ASCII.
func (d *Dialect) hidesNextByte(c byte) bool {
	return d.Encoding.embedsASCII() && d.Encoding.leadLen(c) > 1
}

// TokenKind is the class of a Token.
type TokenKind uint8

// The kinds of token. White space is none.
const (
	End          TokenKind = iota // no token: the text has run out
	Word                          // a keyword or a bare name
	Number                        // digits, and any letters that follow them
	QuotedName                    // "name"
	String                        // 'text' or E'text'
	DollarString                  // $tag$text$tag$
	LineComment                   // from -- up to the line's end
	BlockComment                  // /* text */, which may nest
	Symbol                        // any other byte, alone
)

// Token is a run of the text. Start and End count bytes from the text's beginning.
type Token struct {
	Kind TokenKind
	// First is the token's first byte, which is all of a Symbol.
	First byte
	// Unclosed says that the text ended inside a quotation or a block comment.
	Unclosed   bool
	Start, End int64
}

// Is reports whether the token is the given symbol.
func (t Token) Is(symbol byte) bool { return t.Kind == Symbol && t.First == symbol }

// IsComment reports whether the token is a comment of either kind.
func (t Token) IsComment() bool { return t.Kind == LineComment || t.Kind == BlockComment }

// byteClass is a set of the roles that a byte can play.
type byteClass uint8

const (
	spaceByte byteClass = 1 << iota
	digitByte
	letterByte // can start a name
	dollarByte
	lineByte      // does not end a line
	structureByte // a symbol that Skim returns
	fillerByte    // neither that, nor the start of a quotation, a comment or a character beyond ASCII

	nameByte = letterByte | digitByte
)

var classes = func() (classes [256]byteClass) {
	for c := range classes {
		switch {
		case c == ' ' || '\t' <= c && c <= '\r':
			classes[c] = spaceByte
		case '0' <= c && c <= '9':
			classes[c] = digitByte
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', c == '_', c >= utf8.RuneSelf:
			classes[c] = letterByte
		case c == '$':
			classes[c] = dollarByte
		}
		if strings.ContainsRune(`();\`, rune(c)) {
			classes[c] |= structureByte
		} else if c < utf8.RuneSelf && !strings.ContainsRune(`'"$-/`, rune(c)) {
			classes[c] |= fillerByte
		}
		if c != '\n' && c != '\r' {
			classes[c] |= lineByte
		}
	}
	return classes
}()
