package psql

import (
	"bytes"
	"errors"
	"io"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Source lends the next piece of a script until the next call, or returns io.EOF.
type Source func() ([]byte, error)

// maxStatementBytes is the most that a server accepts as one query.
const maxStatementBytes = 1 << 30

// window is the part of a script that is still needed: from the mark to the end
// of the latest piece. Only text that straddles pieces is copied.
type window struct {
	source Source
	piece  []byte
	base   int64 // where piece starts in the script

	mark int64
	line int64 // of the mark

	held     []byte // reaches up to piece, or into it
	heldFrom int64
}

// text lends a stretch of the window.
func (w *window) text(from, to int64) []byte {
	if from >= w.base {
		return w.piece[from-w.base : to-w.base]
	}
	if heldTo := w.heldFrom + int64(len(w.held)); to > heldTo {
		w.held = sqltext.Gather(w.held, w.piece[heldTo-w.base:to-w.base])
	}
	return w.held[from-w.heldFrom : to-w.heldFrom]
}

// release moves the mark forward.
func (w *window) release(to int64) {
	w.line += int64(bytes.Count(w.text(w.mark, to), []byte{'\n'}))
	w.mark = to
}

func (w *window) end() int64 { return w.base + int64(len(w.piece)) }

// extend adds the next piece, and reports whether there was one.
func (w *window) extend() (bool, error) {
	kept := w.text(w.mark, w.end())
	if len(kept) > maxStatementBytes {
		return false, Damagef(w.line, "a statement goes on for more than 1 GiB, which no server accepts; look there for a quotation that is not closed")
	}
	if w.mark != w.heldFrom || w.mark >= w.base {
		w.held, w.heldFrom = append(sqltext.Reuse(w.held), kept...), w.mark
	}
	w.base, w.piece = w.end(), nil
	for len(w.piece) == 0 && w.source != nil {
		piece, err := w.source()
		if errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			w.source = nil
		} else if err != nil {
			return false, err
		}
		w.piece = piece
	}
	return len(w.piece) > 0, nil
}

// lineEnd returns the offset after the first newline from an offset on, or the script's end.
func (w *window) lineEnd(from int64) (int64, error) {
	for {
		if i := bytes.IndexByte(w.text(from, w.end()), '\n'); i >= 0 {
			return from + int64(i) + 1, nil
		}
		from = w.end()
		if more, err := w.extend(); !more {
			return from, err
		}
	}
}
