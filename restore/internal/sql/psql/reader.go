package psql

import (
	"bytes"
	"io"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// ElementKind is the class of an Element.
type ElementKind uint8

// The kinds of element.
const (
	SQL       ElementKind = iota + 1 // one statement
	Comment                          // a line comment between statements
	Backslash                        // one of psql's own commands
)

// Element is the next thing in a script.
type Element struct {
	Kind ElementKind
	// Text is lent until the Reader's next call. A statement's includes its semicolon.
	Text       []byte
	Line       int64
	Start, End int64

	// Verb is a statement's first token, and part of Text.
	Verb []byte
	// Unterminated says that the script ends where the statement's semicolon should be.
	Unterminated bool
	// Compound says that the statement has more semicolons, in parentheses or in a routine's body.
	Compound bool
	// Nested says that a parenthesis holds another, as a call or a subquery among values does.
	Nested bool
	// HasRows says that the statement is a COPY whose data follows.
	HasRows bool
	// Setting is what the statement or command sets, if that is all it does.
	Setting *Setting
	Command Command

	copied string
}

// String returns a copy of Text. A statement may be long, so it is made only once.
func (e *Element) String() string {
	if e.copied == "" {
		e.copied = string(e.Text)
	}
	return e.copied
}

// Is reports whether the element is a statement that starts with a keyword.
func (e *Element) Is(verb string) bool {
	return e.Kind == SQL && len(e.Verb) == len(verb) && bytes.EqualFold(e.Verb, []byte(verb))
}

// DefaultDialect is how a script is read until it says otherwise.
func DefaultDialect() sqltext.Dialect {
	utf8, _ := sqltext.LookupEncoding("UTF8")
	return sqltext.Dialect{Encoding: utf8, StandardStrings: true}
}

// Reader reads the elements of a script. Its first error sticks.
type Reader struct {
	window  window
	lexer   sqltext.Lexer
	element Element
	rows    *rowScanner // while COPY data is unread
	err     error

	hadStatement bool

	restrictKey  string // while only \unrestrict is allowed
	restrictLine int64
	// FirstKey is the first key of \restrict, which pg_dump draws anew for each dump.
	FirstKey string
}

// NewReader returns a Reader for text that starts at the given line of its script.
func NewReader(source Source, dialect sqltext.Dialect, line int64) *Reader {
	return &Reader{window: window{source: source, line: line}, lexer: sqltext.Lexer{Dialect: dialect}}
}

// Dialect returns how the script is written from here on.
func (r *Reader) Dialect() sqltext.Dialect { return r.lexer.Dialect }

// SetDialect overrides what the script has said of its text.
func (r *Reader) SetDialect(d sqltext.Dialect) { r.lexer.Dialect = d }

// Restricted returns the line of a \restrict that awaits its \unrestrict, or 0.
func (r *Reader) Restricted() int64 { return r.restrictLine }

// Position returns the offset and the line up to which the script has been read.
func (r *Reader) Position() (offset, line int64) { return r.window.mark, r.window.line }

// Next lends the next element until the next call, or returns io.EOF. It skips unread COPY data.
func (r *Reader) Next() (*Element, error) {
	for r.err == nil && r.rows != nil {
		_, _ = r.Rows() // its error sticks
	}
	if r.err == nil {
		r.err = r.read()
	}
	if r.err != nil {
		return nil, r.err
	}
	return &r.element, nil
}

func (r *Reader) read() error {
	for {
		token, err := r.token(false)
		if err != nil {
			return err
		}
		r.window.release(token.Start)
		r.element = Element{Line: r.window.line, Start: token.Start}
		switch {
		case token.Kind == sqltext.End:
			return io.EOF
		case token.Unclosed:
			return Cut(r.element.Line, "inside a quotation or comment that starts here")
		case token.Kind == sqltext.LineComment:
			r.take(Comment, token.End)
			return nil
		case token.Is('\\'):
			return r.command(token)
		case token.Kind != sqltext.BlockComment && !token.Is(';'):
			return r.statement(token)
		}
	}
}

// token returns the next token, or End at the end of the script.
func (r *Reader) token(skim bool) (sqltext.Token, error) {
	for {
		var token sqltext.Token
		if skim {
			token = r.lexer.Skim()
		} else {
			token = r.lexer.Next()
		}
		if token.Kind != sqltext.End {
			return token, nil
		}
		more, err := r.window.extend()
		r.lexer.Feed(r.window.piece)
		if !more {
			return r.lexer.Finish(), err
		}
	}
}

// take completes the element, which starts at the mark.
func (r *Reader) take(kind ElementKind, end int64) {
	e := &r.element
	e.Kind, e.End, e.Text = kind, end, r.window.text(e.Start, end)
	r.window.release(end)
}

// resume lets the lexer go on from the mark, after text that is not SQL.
func (r *Reader) resume() {
	w := &r.window
	r.lexer.Restart(w.text(w.mark, w.end()), w.mark)
}

func (r *Reader) statement(first sqltext.Token) error {
	e := &r.element
	var body routineBody
	depth := 0
	for token := first; ; {
		switch {
		case token.Unclosed, token.Kind == sqltext.End && depth > 0:
			return Cut(e.Line, "inside the statement that starts here, where a quotation or parenthesis is still open")
		case token.Kind == sqltext.End:
			e.Unterminated = true
			return r.endStatement(first, token.End)
		case token.Kind == sqltext.Word && !body.ruledOut:
			body.see(r.window.text(token.Start, token.End), depth)
		case token.Is('('):
			depth++
			e.Nested = e.Nested || depth > 1
		case token.Is(')'):
			depth = max(depth-1, 0)
		case token.Is('\\'):
			return r.commandInStatement(token)
		case token.Is(';') && depth == 0 && body.depth == 0:
			return r.endStatement(first, token.End)
		case token.Is(';'):
			e.Compound = true
		}
		var err error
		if token, err = r.token(body.ruledOut); err != nil {
			return err
		}
	}
}

func (r *Reader) endStatement(first sqltext.Token, end int64) error {
	e := &r.element
	text := r.window.text(e.Start, end)
	if bytes.IndexByte(text, 0) >= 0 {
		return Damagef(e.Line, "the statement that starts here holds a zero byte, so the file is damaged or is not SQL")
	}
	e.Kind, e.Verb, r.hadStatement = SQL, text[:first.End-first.Start], true
	switch {
	case e.Is("COPY"):
		return r.copyStatement(string(text), end)
	case e.Is("SET"), e.Is("RESET"), e.Is("SELECT") && len(text) <= maxSettingBytes:
		r.apply(settingOf(r.Dialect(), string(text)))
	}
	r.take(SQL, end)
	return nil
}

// apply attaches a setting to the element, and follows it if it changes how text is read.
func (r *Reader) apply(setting *Setting) {
	if setting != nil {
		setting.Line, r.element.Setting = r.element.Line, setting
		r.lexer.Dialect = setting.ApplyTo(r.Dialect())
	}
}

// routineBody follows BEGIN ATOMIC ... END in CREATE FUNCTION and CREATE
// PROCEDURE, whose semicolons do not end the statement.
type routineBody struct {
	words     int
	isRoutine bool
	ruledOut  bool
	// afterBegin says that the last word was BEGIN, which by itself may be a name.
	afterBegin bool
	depth      int
}

func (b *routineBody) see(word []byte, parentheses int) {
	is := func(keyword string) bool { return len(word) == len(keyword) && bytes.EqualFold(word, []byte(keyword)) }
	if !b.isRoutine {
		opening := [...]string{"CREATE", "OR", "REPLACE"}
		b.isRoutine = (b.words == 1 || b.words == len(opening)) && (is("FUNCTION") || is("PROCEDURE"))
		b.ruledOut = !b.isRoutine && (b.words == len(opening) || !is(opening[b.words]))
		b.words++
		return
	}
	switch {
	case parentheses > 0:
	case is("ATOMIC") && b.afterBegin && b.depth == 0, is("CASE") && b.depth > 0:
		b.depth++
	case is("END") && b.depth > 0:
		b.depth--
	}
	b.afterBegin = parentheses == 0 && is("BEGIN")
}
