package psql

import (
	"bytes"
	"io"

	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// copyStatement completes a COPY. If it reads from the script, its data starts on the next line.
func (r *Reader) copyStatement(sql string, end int64) error {
	e := &r.element
	switch reads, binary := stmt.ReadsScript(r.Dialect(), sql); {
	case !reads:
		r.take(SQL, end)
		return nil
	case binary:
		return Refusef(e.Line, "binary COPY data cannot be part of a script: write it as text or CSV")
	}
	dataStart, err := r.window.lineEnd(end)
	if err != nil {
		return err
	}
	if !r.Dialect().Scan(string(r.window.text(end, dataStart))).Done() {
		return Refusef(e.Line, "more SQL follows COPY ... FROM stdin on the same line: move it behind the data")
	}
	e.Text, e.Verb, e.End, e.HasRows = []byte(sql), []byte(sql[:len(e.Verb)]), end, true
	r.window.release(dataStart)
	r.rows = &rowScanner{}
	return nil
}

// Rows lends the next piece of the data that follows a COPY, until the Reader's
// next call. The line with the end marker comes last, and then io.EOF.
func (r *Reader) Rows() ([]byte, error) {
	if r.err != nil {
		return nil, r.err
	}
	if r.rows == nil {
		return nil, io.EOF
	}
	w := &r.window
	if w.mark == w.end() {
		more, err := w.extend()
		switch {
		case err != nil:
			r.err = err
			return nil, err
		case !more && r.rows.matched < len(endMarker):
			r.err = Cut(r.element.Line, "inside the data of the COPY that starts here, which lacks a line of only \\.")
			return nil, r.err
		case !more: // only the marker's newline is missing
			r.rows = nil
			r.resume()
			return []byte{'\n'}, nil
		}
	}
	data := w.text(w.mark, w.end())
	length, lines, ended := r.rows.scan(data)
	w.mark, w.line = w.mark+int64(length), w.line+lines
	if ended {
		r.rows = nil
		r.resume()
	}
	return data[:length], nil
}

const endMarker = `\.`

// rowScanner looks for the line that holds only the end marker.
type rowScanner struct {
	// matched counts the bytes of the current line if they are the start of the
	// marker and a carriage return. Otherwise it is -1.
	matched int
}

// scan returns how much of p is COPY data, and the newlines in that. Going from
// newline to newline is several times faster than a search for the marker,
// since data is full of backslashes and the lines must be counted anyway.
func (s *rowScanner) scan(p []byte) (length int, lines int64, ended bool) {
	const marker = endMarker + "\r"
	matched := s.matched
	for at := 0; at < len(p); at++ {
		if matched >= 0 && matched < len(marker) && p[at] == marker[matched] {
			matched++
			continue
		}
		if matched >= len(endMarker) && p[at] == '\n' {
			return at + 1, lines + 1, true
		}
		rest := bytes.IndexByte(p[at:], '\n')
		if rest < 0 {
			matched = -1
			break
		}
		at, lines, matched = at+rest, lines+1, 0
	}
	s.matched = matched
	return len(p), lines, false
}
