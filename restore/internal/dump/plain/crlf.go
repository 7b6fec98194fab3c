package plain

import (
	"bytes"
	"io"

	"golang.org/x/text/transform"
)

// Converted holds the stretches of a script in which a carriage return was put
// before every line feed, as Windows and terminals do.
//
// Only pg_dump's output can show that, because it is known to end its lines with
// a line feed alone, and only if no such line is left in it. Anywhere else a
// carriage return may belong to a value, and so it stays, as it does under psql.
type Converted []extent

type extent struct{ start, end int64 }

// Undo takes those carriage returns out of the text that was surveyed.
func (c Converted) Undo(text io.Reader) io.Reader {
	var parts []io.Reader
	var at int64
	for _, dump := range c {
		parts = append(parts, io.LimitReader(text, dump.start-at), transform.NewReader(io.LimitReader(text, dump.end-dump.start), dropCR{}))
		at = dump.end
	}
	return io.MultiReader(append(parts, text)...)
}

// dropCR turns each CRLF into LF.
type dropCR struct{ transform.NopResetter }

func (dropCR) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		if src[read] == '\r' && read+1 == len(src) && !atEOF {
			return written, read, transform.ErrShortSrc
		}
		if bytes.HasPrefix(src[read:], []byte("\r\n")) {
			read++
		}
		run := src[read:]
		if next := bytes.IndexByte(run[1:], '\r'); next >= 0 {
			run = run[:1+next]
		}
		copied := copy(dst[written:], run)
		written, read = written+copied, read+copied
		if copied < len(run) {
			return written, read, transform.ErrShortDst
		}
	}
	return written, read, nil
}
