package mask

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"io"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// pieceBytes is how much masked text is handed on at once.
const pieceBytes = 64 << 10

// rewriter masks the rows of one entry. It never changes, so any number of streams may use it.
type rewriter struct {
	table    string // for messages
	encoding sqltext.Encoding
	fields   []field
	key      []byte
	widths   map[action][]int
}

// field is what becomes of one column.
type field struct {
	rule rule
	// constant is the COPY text for a rule that has no key.
	constant string
	// limit is the column's length. isPadded says that it fills its values up with spaces.
	limit    int
	isPadded bool
}

// stream holds back each row until it has seen all of it. In one that lacks a field, a real value may stand anywhere.
type stream struct {
	namer
	rows       *copytext.Rows
	row        [][]byte
	value, out []byte
	ended      bool
}

func (r *rewriter) open(data copytext.Source) *stream {
	return &stream{namer: namer{rewriter: r, mac: hmac.New(sha256.New, r.key)}, rows: copytext.NewRows(data), row: make([][]byte, len(r.fields))}
}

// Apply implements selection.RowMask.
func (r *rewriter) Apply(data copytext.Source) copytext.Source { return r.open(data) }

// Check implements selection.RowMask.
func (r *rewriter) Check(data copytext.Source) error {
	for s := r.open(data); ; {
		if err := s.readRow(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *stream) readRow() error {
	row, err := s.rows.Next()
	if err == nil && !copytext.Split(s.row, row, s.encoding) {
		return diag.Refusef("row %d of table %s is not %d fields as pg_dump writes them, so it cannot be masked; mend it, or get a sound copy of the dump",
			s.rows.Count(), s.table, len(s.row))
	}
	return err
}

func (s *stream) Next() ([]byte, error) {
	if s.ended {
		return nil, io.EOF
	}
	for s.out = sqltext.Reuse(s.out); len(s.out) < pieceBytes && !s.ended; {
		switch err := s.readRow(); {
		case errors.Is(err, io.EOF):
			s.out, s.ended = append(s.out, copytext.Trailer...), true
		case err != nil:
			return nil, err
		default:
			s.writeRow()
		}
	}
	return s.out, nil
}

func (s *stream) writeRow() {
	for i, text := range s.row {
		switch f := &s.fields[i]; {
		case f.rule.action == "", f.rule.isKeyed() && string(text) == copytext.Null:
			s.out = append(s.out, text...)
		case f.rule.isKeyed():
			if s.value = copytext.AppendValue(s.value[:0], text, s.encoding); f.isPadded {
				s.value = bytes.TrimRight(s.value, " ")
			}
			s.out = s.appendPseudonym(s.out, s.value, f)
		default:
			s.out = append(s.out, f.constant...)
		}
		s.out = append(s.out, '\t')
	}
	s.out[len(s.out)-1] = '\n'
}
