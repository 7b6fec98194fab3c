package sqltext

import (
	"bytes"
	"unicode/utf8"
)

// lexState is where in a token the Lexer stands.
type lexState uint8

const (
	betweenTokens lexState = iota
	inWord
	inNumber
	afterHyphen // which may start a line comment
	afterSlash  // which may start a block comment
	inQuotes
	afterQuote // which closes the quotation unless it is doubled
	inDollarTag
	inDollarString
	inLineComment
	inBlockComment
)

// Lexer finds the tokens of a text that arrives in pieces, cut anywhere. It
// keeps none of the text, so a token may be of any length.
//
// Feed a piece, and call Next until it returns End. After the last piece,
// Finish returns the token that was still open.
type Lexer struct {
	// Dialect may be changed between tokens, as a SET statement changes it.
	Dialect Dialect

	piece []byte
	at    int   // in piece
	base  int64 // where piece starts in the text

	state lexState
	kind  TokenKind // of the open token
	first byte
	start int64

	quote       byte // the mark that ends the open quotation
	backslashes bool // in it, a backslash escapes the next byte
	escaped     bool // the next byte follows such a backslash
	midChar     bool // the next byte is the second of a character
	// A string on a later line goes on from the last, and so takes over its escapes.
	afterEscapes, newLine bool

	delimiter []byte // of the open dollar quote, with both dollar signs
	matched   int    // bytes of it that the text ends in

	depth    int  // of block comments
	previous byte // in a block comment, unless it was part of a /* or */
}

// Feed gives the Lexer the next piece, which it reads until the next Feed.
// Whatever it had not read of the previous piece is passed over.
func (l *Lexer) Feed(piece []byte) {
	l.base += int64(len(l.piece))
	l.piece, l.at = piece, 0
}

// Restart forgets any open token, and reads on from a piece that starts at offset in the text.
func (l *Lexer) Restart(piece []byte, offset int64) {
	*l = Lexer{Dialect: l.Dialect, piece: piece, base: offset, delimiter: l.delimiter}
}

// Offset returns how much of the text has been read.
func (l *Lexer) Offset() int64 { return l.base + int64(l.at) }

// Next returns the next token that ends in the current piece, or End.
func (l *Lexer) Next() Token {
	for l.at < len(l.piece) {
		if l.step() {
			l.state = betweenTokens
			return Token{Kind: l.kind, First: l.first, Start: l.start, End: l.Offset()}
		}
	}
	return Token{Start: l.Offset(), End: l.Offset()}
}

// Skim is Next for a caller that follows only the structure of statements. It
// returns every parenthesis, semicolon, backslash, quotation and comment, but
// passes over most other tokens, and is several times faster for it.
func (l *Lexer) Skim() Token {
	if l.state == betweenTokens && !l.afterEscapes {
		from := l.at
		if !l.skipWhile(fillerByte) || classes[l.piece[l.at]]&structureByte == 0 {
			// What comes next may go on from a word, as in E'...' or a$b.
			for l.at > from && classes[l.piece[l.at-1]]&nameByte != 0 {
				l.at--
			}
		}
	}
	return l.Next()
}

// Finish returns the token that the end of the text cut off, or End.
func (l *Lexer) Finish() Token {
	token := Token{Kind: l.kind, First: l.first, Start: l.start}
	switch l.state {
	case betweenTokens:
		token = Token{Start: l.Offset()}
	case inQuotes, inDollarString, inBlockComment:
		token.Unclosed = true
	}
	l.state, token.End = betweenTokens, l.Offset()
	return token
}

// step reads on in the current state, and reports whether a token has ended.
// Like the methods that it calls, it needs at least one unread byte.
func (l *Lexer) step() bool {
	switch l.state {
	case betweenTokens:
		return l.begin()
	case inWord:
		return l.word()
	case inNumber:
		return l.skipWhile(nameByte)
	case afterHyphen:
		isComment := l.enterOn('-', inLineComment, LineComment)
		l.afterEscapes = l.afterEscapes && isComment
		return !isComment
	case afterSlash:
		l.depth, l.previous = 1, 0
		return !l.enterOn('*', inBlockComment, BlockComment)
	case inQuotes:
		l.quoted()
		return false
	case afterQuote:
		ended := !l.enterOn(l.quote, inQuotes, l.kind)
		l.afterEscapes, l.newLine = ended && l.backslashes && l.Dialect.StandardStrings, false
		return ended
	case inDollarTag:
		return l.dollarTag()
	case inDollarString:
		return l.dollarString()
	case inLineComment:
		return l.skipWhile(lineByte)
	default:
		return l.blockComment()
	}
}

// skipWhile passes over bytes of a class, and reports whether it met another.
func (l *Lexer) skipWhile(class byteClass) bool {
	piece, at := l.piece, l.at
	for at < len(piece) && classes[piece[at]]&class != 0 {
		at++
	}
	l.at = at
	return at < len(piece)
}

// enterOn takes the next byte and changes state, if that byte is c.
func (l *Lexer) enterOn(c byte, state lexState, kind TokenKind) bool {
	if l.piece[l.at] != c {
		return false
	}
	l.at++
	l.state, l.kind = state, kind
	return true
}

func (l *Lexer) begin() bool {
	from := l.at
	found := l.skipWhile(spaceByte)
	l.newLine = l.afterEscapes && (l.newLine || bytes.ContainsAny(l.piece[from:l.at], "\r\n"))
	if !found {
		return false
	}
	c := l.piece[l.at]
	l.afterEscapes = l.afterEscapes && c == '-'
	l.kind, l.first, l.start = Symbol, c, l.Offset()
	if classes[c]&letterByte != 0 {
		l.state, l.kind = inWord, Word
		return l.word()
	}
	l.at++
	switch {
	case classes[c]&digitByte != 0:
		l.state, l.kind = inNumber, Number
		return l.skipWhile(nameByte)
	case c == '\'':
		l.openQuotes(String, c, !l.Dialect.StandardStrings || l.newLine)
	case c == '"':
		l.openQuotes(QuotedName, c, false)
	case c == '-':
		l.state = afterHyphen
	case c == '/':
		l.state = afterSlash
	case c == '$':
		l.state, l.delimiter = inDollarTag, append(l.delimiter[:0], c)
	default:
		return true
	}
	return false
}

// insideChar reports whether c, the next byte, belongs to a character of
// several bytes. No encoding puts a byte below '0' inside a character.
func (l *Lexer) insideChar(c byte) bool {
	if l.midChar {
		l.midChar = false
		return c >= '0'
	}
	if c < utf8.RuneSelf {
		return false
	}
	l.midChar = l.Dialect.hidesNextByte(c)
	return true
}

func (l *Lexer) word() bool {
	for ; l.at < len(l.piece); l.at++ {
		c := l.piece[l.at]
		if l.insideChar(c) || classes[c]&(nameByte|dollarByte) != 0 {
			continue
		}
		loneE := l.Offset() == l.start+1 && (l.first == 'E' || l.first == 'e')
		if c != '\'' || !loneE {
			return true
		}
		l.at++
		l.openQuotes(String, c, true)
		break
	}
	return false
}

func (l *Lexer) openQuotes(kind TokenKind, mark byte, backslashes bool) {
	l.state, l.kind, l.quote, l.backslashes = inQuotes, kind, mark, backslashes
}

func (l *Lexer) quoted() {
	if !l.backslashes {
		if l.skipPast(l.quote) {
			l.state = afterQuote
		}
		return
	}
	for l.at < len(l.piece) {
		c, escaped := l.piece[l.at], l.escaped
		l.at, l.escaped = l.at+1, false
		switch {
		case l.insideChar(c), escaped:
		case c == '\\':
			l.escaped = true
		case c == l.quote:
			l.state = afterQuote
			return
		}
	}
}

// skipPast reads up to and including the next c, and reports whether the piece has one.
func (l *Lexer) skipPast(c byte) bool {
	i := bytes.IndexByte(l.piece[l.at:], c)
	if i < 0 {
		l.at = len(l.piece)
		return false
	}
	l.at += i + 1
	return true
}

// dollarTag reads on from a dollar sign. If no second one closes the tag, as
// in $1, the sign is a Symbol, or with letters after it a Word.
func (l *Lexer) dollarTag() bool {
	c := l.piece[l.at]
	switch {
	case c == '$':
		l.state, l.kind, l.matched, l.midChar = inDollarString, DollarString, 0, false
	case l.insideChar(c), classes[c]&letterByte != 0, classes[c]&digitByte != 0 && len(l.delimiter) > 1:
		l.kind = Word
	default:
		return true
	}
	l.delimiter = append(l.delimiter, c)
	l.at++
	return false
}

func (l *Lexer) dollarString() bool {
	switch {
	case l.matched == 0:
		if l.skipPast('$') {
			l.matched = 1
		}
	case l.piece[l.at] == l.delimiter[l.matched]:
		l.at++
		l.matched++
	default:
		l.matched = 0
	}
	return l.matched == len(l.delimiter)
}

func (l *Lexer) blockComment() bool {
	for l.at < len(l.piece) && l.depth > 0 {
		c := l.piece[l.at]
		l.at++
		switch {
		case l.previous == '/' && c == '*':
			l.depth, l.previous = l.depth+1, 0
		case l.previous == '*' && c == '/':
			l.depth, l.previous = l.depth-1, 0
		default:
			l.previous = c
		}
	}
	return l.depth == 0
}
