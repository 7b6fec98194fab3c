package sqltext

import "bytes"

// Splitter cuts a stream of SQL at each semicolon that is a token, as
// pg_restore cuts a table's INSERT statements.
type Splitter struct {
	lexer       Lexer
	lines, line int64  // before the next statement, and before the latest
	partial     []byte // the start of a statement that an earlier piece left open
}

// NewSplitter returns a Splitter for one stream.
func (d Dialect) NewSplitter() *Splitter { return &Splitter{lexer: Lexer{Dialect: d}} }

// Feed takes the next piece of the stream, cut anywhere, and calls emit with
// each statement that it completes, semicolon included. A statement is lent
// only for that call. Feed stops at emit's first error and returns it.
func (s *Splitter) Feed(piece []byte, emit func(statement []byte) error) error {
	s.lexer.Feed(piece)
	start := 0
	for token := s.lexer.Skim(); token.Kind != End; token = s.lexer.Skim() {
		if !token.Is(';') {
			continue
		}
		statement := piece[start:s.lexer.at]
		if len(s.partial) > 0 {
			statement = Gather(s.partial, statement)
			s.partial = Reuse(statement)
		}
		s.count(statement)
		if err := emit(bytes.TrimLeft(statement, "\n")); err != nil {
			return err
		}
		start = s.lexer.at
	}
	s.partial = Gather(s.partial, piece[start:])
	return nil
}

// count notes where a statement's first token is.
func (s *Splitter) count(statement []byte) {
	lexer := Lexer{Dialect: s.lexer.Dialect}
	lexer.Feed(statement)
	first := lexer.Next()
	for first.IsComment() {
		first = lexer.Next()
	}
	newline := []byte{'\n'}
	s.line = s.lines + int64(bytes.Count(statement[:first.Start], newline))
	s.lines = s.line + int64(bytes.Count(statement[first.Start:], newline))
}

// Line returns how many lines of the stream precede the statement that was emitted last.
func (s *Splitter) Line() int64 { return s.line }

// Rest returns what follows the last whole statement, without surrounding
// space. At the end of a sound stream it is empty.
func (s *Splitter) Rest() []byte { return bytes.TrimSpace(s.partial) }
