package sqltext

import (
	"bytes"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// Tokens returns the tokens of a whole text, comments included.
func (d Dialect) Tokens(sql string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		lexer := Lexer{Dialect: d}
		lexer.Feed([]byte(sql))
		for token := lexer.nextOfLast(); token.Kind != End && yield(token); {
			token = lexer.nextOfLast()
		}
	}
}

// Mentions reports whether a statement has one of some words outside its strings and comments,
// in any case and with or without quotes. It copies nothing, so it suits every INSERT of a script.
func (d Dialect) Mentions(sql []byte, words ...string) bool {
	lexer := Lexer{Dialect: d}
	lexer.Feed(sql)
	for token := lexer.nextOfLast(); token.Kind != End; token = lexer.nextOfLast() {
		if token.Kind != Word && token.Kind != QuotedName {
			continue
		}
		name := bytes.Trim(sql[token.Start:token.End], `"`)
		for _, word := range words {
			if len(name) == len(word) && bytes.EqualFold(name, []byte(word)) {
				return true
			}
		}
	}
	return false
}

// nextOfLast is Next for the last piece of a text.
func (l *Lexer) nextOfLast() Token {
	if token := l.Next(); token.Kind != End {
		return token
	}
	return l.Finish()
}

// Scanner stands on one token of a text, and passes over comments. Its
// methods consume what they recognise.
type Scanner struct {
	sql      string
	lexer    Lexer
	token    Token
	consumed int
}

// Scan returns a Scanner on the first token of sql.
func (d Dialect) Scan(sql string) *Scanner {
	s := new(Scanner) // this function is small enough to be inlined, so most scanners stay on the stack
	s.start(d, sql)
	return s
}

func (s *Scanner) start(d Dialect, sql string) {
	s.sql, s.lexer.Dialect = sql, d
	s.lexer.Feed(unsafe.Slice(unsafe.StringData(sql), len(sql))) // the lexer only reads
	s.Advance()
}

// Token returns the current token.
func (s *Scanner) Token() Token { return s.token }

// Text returns the current token as it is written.
func (s *Scanner) Text() string { return s.sql[s.token.Start:s.token.End] }

// Span is a run of bytes in some SQL.
type Span struct{ Start, End int }

// Span returns the place of the current token.
func (s *Scanner) Span() Span { return Span{int(s.token.Start), int(s.token.End)} }

// SQL returns the whole text.
func (s *Scanner) SQL() string { return s.sql }

// Dialect returns how the text is written.
func (s *Scanner) Dialect() Dialect { return s.lexer.Dialect }

// Consumed returns where the previous token ended.
func (s *Scanner) Consumed() int { return s.consumed }

// Done reports whether no token is left.
func (s *Scanner) Done() bool { return s.token.Kind == End }

// Advance consumes the current token.
func (s *Scanner) Advance() {
	s.consumed = int(s.token.End)
	s.token = s.lexer.nextOfLast()
	for s.token.IsComment() {
		s.token = s.lexer.nextOfLast()
	}
}

// At reports whether the current token is a symbol, or a keyword in any case.
func (s *Scanner) At(text string) bool {
	own := s.Text()
	return len(own) == len(text) && strings.EqualFold(own, text)
}

// Accept consumes the given keywords and symbols if they all come next.
func (s *Scanner) Accept(texts ...string) bool {
	if !s.At(texts[0]) {
		return false
	}
	if len(texts) == 1 {
		s.Advance()
		return true
	}
	saved := *s
	for _, text := range texts {
		if !s.At(text) {
			*s = saved
			return false
		}
		s.Advance()
	}
	return true
}

// Seek consumes the current statement up to and including the given tokens,
// outside parentheses. If it lacks them, Seek stops on its semicolon.
func (s *Scanner) Seek(texts ...string) bool {
	for !s.Done() {
		if s.Accept(texts...) {
			return true
		}
		if s.At(";") {
			return false
		}
		s.Skip()
	}
	return false
}

// Find is Seek that also looks into parentheses and later statements.
func (s *Scanner) Find(texts ...string) bool {
	for ; !s.Done(); s.Advance() {
		if s.Accept(texts...) {
			return true
		}
	}
	return false
}

// Skip consumes a parenthesis, or else one token.
func (s *Scanner) Skip() {
	if _, isGroup := s.Group(); !isGroup {
		s.Advance()
	}
}

// SkipTo stops on one of some keywords or symbols, outside parentheses and brackets.
func (s *Scanner) SkipTo(texts ...string) {
	for depth := 0; !s.Done() && (depth > 0 || !s.AtAny(texts...)); s.Advance() {
		if s.token.Is('(') || s.token.Is('[') {
			depth++
		} else if s.token.Is(')') || s.token.Is(']') {
			depth--
		}
	}
}

// Group consumes a parenthesis and returns it whole.
func (s *Scanner) Group() (string, bool) {
	if !s.At("(") {
		return "", false
	}
	start := s.token.Start
	for depth := 0; !s.Done(); {
		if s.token.Is('(') {
			depth++
		} else if s.token.Is(')') {
			depth--
		}
		s.Advance()
		if depth == 0 {
			return s.sql[start:s.consumed], true
		}
	}
	return "", false
}

// Identifier consumes a name, and returns it as the server stores it: without
// its quotes, or else in lower case.
func (s *Scanner) Identifier() (string, bool) {
	token, text := s.token, s.Text()
	switch {
	case token.Kind == Word:
		s.Advance()
		return s.lexer.Dialect.lower(text), true
	case token.Kind == QuotedName && !token.Unclosed:
		s.Advance()
		return strings.ReplaceAll(text[1:len(text)-1], `""`, `"`), true
	}
	return "", false
}

// lower folds the ASCII letters of a bare name.
func (d Dialect) lower(word string) string {
	if !strings.ContainsFunc(word, func(r rune) bool { return 'A' <= r && r <= 'Z' }) {
		return word
	}
	folded := []byte(word)
	for i := 0; i < len(folded); i++ {
		if c := folded[i]; 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		} else if c >= utf8.RuneSelf && d.hidesNextByte(c) {
			i++
		}
	}
	return string(folded)
}

// Literal consumes a string constant and returns its value. It knows the
// escapes that Dialect.Literal writes, and refuses a string with any other.
func (s *Scanner) Literal() (string, bool) {
	if s.token.Kind != String || s.token.Unclosed {
		return "", false
	}
	d := s.lexer.Dialect
	prefix, text, _ := strings.Cut(s.Text(), "'")
	backslashes := prefix != "" || !d.StandardStrings
	var value []byte
	for i := 0; i < len(text)-1; i++ {
		c := text[i]
		value = append(value, c)
		switch {
		case c == '\'' || c == '\\' && backslashes:
			if text[i+1] != c {
				return "", false
			}
			i++
		case c >= utf8.RuneSelf && d.hidesNextByte(c) && text[i+1] >= '0':
			i++
			value = append(value, text[i])
		}
	}
	s.Advance()
	return string(value), true
}

// Contents returns what the current token holds, or "" if it is no string. It consumes nothing.
// Unlike Literal it takes any string, and leaves the escapes that do not part words as they are.
func (s *Scanner) Contents() string {
	switch s.token.Kind {
	case DollarString:
		tag, body, _ := strings.Cut(s.Text()[1:], "$")
		return strings.TrimSuffix(body, "$"+tag+"$")
	case String:
		ahead := *s
		if value, ok := ahead.Literal(); ok {
			return value
		}
		_, body, _ := strings.Cut(s.Text(), "'")
		return unescaper.Replace(strings.TrimSuffix(body, "'"))
	}
	return ""
}

var unescaper = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `''`, `'`, `\n`, "\n", `\r`, "\r", `\t`, "\t")

// Value consumes one token. It returns a string or a name without its quotes, and anything else as it is written.
func (s *Scanner) Value() string {
	value, ok := s.Literal()
	if !ok {
		value, ok = s.Identifier()
	}
	if !ok {
		value = s.Text()
		s.Advance()
	}
	return value
}

// Operator consumes the symbols of an operator, if any.
func (s *Scanner) Operator() string {
	var name strings.Builder
	for ; s.token.Kind == Symbol && strings.IndexByte("+-*/<>=~!@#%^&|`?", s.token.First) >= 0; s.Advance() {
		name.WriteByte(s.token.First)
	}
	return name.String()
}

// Name is a relation's name, without quotes.
type Name struct{ Schema, Name string }

// Name consumes a name that may have a schema. Without one it is in the schema
// given, since old dumps leave out an entry's own.
func (s *Scanner) Name(schema string) (Name, bool) {
	first, ok := s.Identifier()
	if !ok || !s.Accept(".") {
		return Name{schema, first}, ok
	}
	second, ok := s.Identifier()
	return Name{first, second}, ok
}

// Columns reads a parenthesis of plain column names; ok is false if it holds anything else.
func (d Dialect) Columns(group string) (names []string, ok bool) {
	s := d.Scan(group)
	for more := s.Accept("("); more; more = s.Accept(",") {
		name, ok := s.Identifier()
		if !ok {
			return nil, false
		}
		names = append(names, name)
	}
	return names, s.Accept(")")
}

// AtAny reports whether the current token is one of some keywords or symbols.
func (s *Scanner) AtAny(texts ...string) bool { return slices.ContainsFunc(texts, s.At) }

// AtKeyword reports whether the current token is a word that cannot be a bare name everywhere.
func (s *Scanner) AtKeyword() bool {
	return s.token.Kind == Word && keywords[s.lexer.Dialect.lower(s.Text())]
}
