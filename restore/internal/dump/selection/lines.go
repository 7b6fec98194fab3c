package selection

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Users write three kinds of file about entries: an edited listing (-L), a filter (--filter) and masks (--mask-file).

// maxLineBytes is far above any real line, and stops a wrong file early.
const maxLineBytes = 1 << 20

// space is what C calls white space; other bytes may be part of a character.
const space = " \t\n\v\f\r"

// lines reads text as editors save it: with or without a byte order mark, in
// UTF-16, and with any line ending. Other encodings pass unconverted, since
// names compare byte for byte.
type lines struct {
	scanner *bufio.Scanner
	number  int
	err     error
}

func newLines(r io.Reader) *lines {
	in := bufio.NewReader(r)
	head, err := in.Peek(len("PGDMP"))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if string(head) == "PGDMP" {
		err = errors.New("this is an archive, not a text file")
	}
	l := &lines{scanner: bufio.NewScanner(decoded(in, head)), err: err}
	l.scanner.Buffer(nil, maxLineBytes)
	l.scanner.Split(splitLines)
	return l
}

func decoded(in *bufio.Reader, head []byte) io.Reader {
	if bytes.HasPrefix(head, []byte("\xef\xbb\xbf")) {
		_, _ = in.Discard(3) // peeked already
		return in
	}
	if len(head) < 2 {
		return in
	}
	// All such files start with an ASCII character, so UTF-16 shows even without a mark.
	var order unicode.Endianness
	switch {
	case head[0] == 0xff && head[1] == 0xfe, head[0] != 0 && head[1] == 0:
		order = unicode.LittleEndian
	case head[0] == 0xfe && head[1] == 0xff, head[0] == 0 && head[1] != 0:
		order = unicode.BigEndian
	default:
		return in
	}
	return transform.NewReader(in, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
}

// splitLines ends a line at LF, CRLF or a lone CR.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case end < 0, data[end] == '\r' && end+1 == len(data) && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	}
	return end + 1, data[:end], nil
}

// next returns false at the end of the text, or with err set.
func (l *lines) next() (string, bool) {
	if l.err != nil {
		return "", false
	}
	if !l.scanner.Scan() {
		if l.err = l.scanner.Err(); errors.Is(l.err, bufio.ErrTooLong) {
			l.err = fmt.Errorf("line %d is longer than 1 MiB: check that this is the right file", l.number+1)
		}
		return "", false
	}
	l.number++
	line := l.scanner.Text()
	if strings.IndexByte(line, 0) >= 0 {
		l.err = fmt.Errorf("line %d holds a zero byte: save the file as plain text, in UTF-8 or UTF-16", l.number)
		return "", false
	}
	return line, true
}

// ReadLines passes on the lines of a user's file that are neither blank nor comments, without the space around them.
func ReadLines(r io.Reader, use func(line string) error) error {
	text := newLines(r)
	for line, ok := text.next(); ok; line, ok = text.next() {
		if line = strings.Trim(line, space); line == "" || line[0] == '#' {
			continue
		}
		if err := use(line); err != nil {
			return fmt.Errorf("line %d: %w", text.number, err)
		}
	}
	return text.err
}
