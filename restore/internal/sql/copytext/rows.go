package copytext

import (
	"bytes"
	"errors"
	"io"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Trailer is how pg_dump ends a table's data.
const Trailer = endMarker + "\n\n\n"

// Rows reads one table's data row by row. Its memory is that of the longest row.
type Rows struct {
	source  Source
	pending []byte // the rest of what the source lent
	partial []byte // the start of a row that earlier pieces held
	count   int64
}

// NewRows returns Rows that read from source.
func NewRows(source Source) *Rows { return &Rows{source: source} }

// Count returns how many rows Next has returned.
func (r *Rows) Count() int64 { return r.count }

// Next lends a row without its line end, until the next call. It returns io.EOF once the source has ended after the end marker.
func (r *Rows) Next() ([]byte, error) {
	line, err := r.line()
	switch {
	case errors.Is(err, io.EOF):
		return nil, errNoMarker
	case err != nil:
		return nil, err
	case string(line) != endMarker:
		r.count++
		return line, nil
	}
	// Only the source's own end shows that its checksum has passed.
	for line = nil; err == nil && len(line) == 0; {
		line, err = r.line()
	}
	if err == nil || len(r.partial) > 0 {
		return nil, diag.Damagef("data follows an end marker after row %d", r.count)
	}
	return nil, err
}

func (r *Rows) line() ([]byte, error) {
	for {
		end := bytes.IndexByte(r.pending, '\n')
		if end < 0 {
			var err error
			r.partial = sqltext.Gather(r.partial, r.pending)
			if r.pending, err = r.source.Next(); err != nil {
				return nil, err
			}
			continue
		}
		line := r.pending[:end]
		if r.pending = r.pending[end+1:]; len(r.partial) > 0 {
			line = sqltext.Gather(r.partial, line)
			r.partial = sqltext.Reuse(line)
		}
		if last := len(line) - 1; last >= 0 && line[last] == '\r' {
			line = line[:last]
		}
		return line, nil
	}
}
