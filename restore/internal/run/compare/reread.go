package compare

import (
	"bytes"
	"context"

	"github.com/pgrush/pgrush/restore/internal/page/value"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// rereader moves rows to the pile that is sorted by key. On the way it gives the dump's values the spelling that the server has for them.
type rereader struct {
	*comparison
	into *pile

	// These are some of the dump's rows, of one unit.
	unit   *unit
	values [][][]byte // nil is NULL
	counts []int64
	bytes  int

	fields   [][]byte
	row, key []byte
}

const (
	// batchBytes is about how much memory the rows of one batch take, with sliceBytes for each value.
	batchBytes, sliceBytes = 256 << 10, 24

	// unconvertible starts a value that the database's encoding cannot hold, and that follows in UTF-8. No other value has that byte.
	unconvertible = "\x00"
)

func (r *rereader) add(ctx context.Context, u *unit, count int64, row []byte) error {
	if u != r.unit || r.bytes >= batchBytes {
		if err := r.flush(ctx); err != nil {
			return err
		}
		r.unit, r.fields = u, make([][]byte, len(u.columns))
	}
	switch {
	case u.failure != "":
		return nil
	case count < 0:
		return r.pileUp(count, row)
	case !copytext.Split(r.fields, row, u.encoding):
		u.fail(errMalformed.Error())
		return nil
	}
	values, text := make([][]byte, len(r.fields)), make([]byte, 0, len(row))
	for i, field := range r.fields {
		if start := len(text); string(field) != copytext.Null {
			text = copytext.AppendValue(text, field, u.encoding)
			values[i] = text[start:]
		}
	}
	r.values, r.counts, r.bytes = append(r.values, values), append(r.counts, count), r.bytes+len(row)+sliceBytes*(1+len(values))
	return nil
}

// pileUp takes a row as the server would write it.
func (r *rereader) pileUp(count int64, row []byte) error {
	l := label{unit: uint32(r.unit.number), row: r.seeds.digestOf(row)}
	if l.key = l.row; r.unit.key != nil {
		copytext.Split(r.fields, row, r.snapshot.Encoding)
		r.key = r.key[:0]
		for _, place := range r.unit.key {
			r.key = append(append(r.key, r.fields[place]...), '\t')
		}
		l.key = r.seeds.digestOf(r.key)
	}
	return r.into.add(l, count, row)
}

func (r *rereader) flush(ctx context.Context) error {
	defer func() { r.values, r.counts, r.bytes = nil, nil, 0 }()
	if len(r.values) == 0 {
		return nil
	}
	u := r.unit
	for place := range u.columns {
		if err := r.reread(ctx, place); err != nil {
			return r.excuse(u, err)
		}
	}
	var field []byte
	for i, values := range r.values {
		r.row = sqltext.Reuse(r.row)
		for place, text := range values {
			if field = append(field[:0], copytext.Null...); text != nil {
				field = copytext.AppendField(field[:0], text)
			}
			r.row = append(u.columns[place].append(r.row, field), '\t')
		}
		if err := r.pileUp(r.counts[i], r.row[:max(len(r.row)-1, 0)]); err != nil {
			return err
		}
	}
	return nil
}

// reread replaces the values of one column. One that is no value of its type stays as it is, and so equals none.
func (r *rereader) reread(ctx context.Context, place int) error {
	from, col := r.unit.encoding, &r.unit.columns[place]
	if r.converts(from) {
		isForeign := func(text []byte) bool { return !value.IsASCII(text) }
		err := r.replace(place, isForeign, func(texts [][]byte) ([][]byte, error) {
			converted, err := r.snapshot.Convert(ctx, texts, from)
			for i := range converted {
				if converted[i] == nil {
					converted[i] = []byte(unconvertible + from.ToUTF8(string(texts[i])))
				}
			}
			return converted, err
		})
		if err != nil {
			return err
		}
	}
	needsServer := func(text []byte) bool {
		respelled := false
		if col.respell != nil {
			r.key, respelled = col.respell(r.key[:0], text)
		}
		return col.readAs != "" && !respelled && !bytes.HasPrefix(text, []byte(unconvertible))
	}
	return r.replace(place, needsServer, func(texts [][]byte) ([][]byte, error) { return r.snapshot.ReadAs(ctx, texts, col.readAs) })
}

// replace asks about those values of a column that pass a test, and takes the answers that are not nil.
func (r *rereader) replace(place int, test func([]byte) bool, ask func([][]byte) ([][]byte, error)) error {
	var rows []int
	var texts [][]byte
	for i, values := range r.values {
		if values[place] != nil && test(values[place]) {
			rows, texts = append(rows, i), append(texts, values[place])
		}
	}
	if len(texts) == 0 {
		return nil
	}
	answers, err := ask(texts)
	for i, answer := range answers {
		if answer != nil {
			r.values[rows[i]][place] = answer
		}
	}
	return err
}
