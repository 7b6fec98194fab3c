package compare

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// rowWriter writes the rows that differ as lines of JSON. Its first error sticks.
type rowWriter struct {
	encoding sqltext.Encoding
	buffer   *bufio.Writer // nil if they are not wanted
	encoder  *json.Encoder
	err      error
}

// line is one row. A value is its text, as the server would write it, or null.
type line struct {
	Schema string  `json:"schema"`
	Table  string  `json:"table"`
	Change Verdict `json:"change"`
	Key    values  `json:"key,omitempty"`
	// Columns names those that have changed.
	Columns  []string `json:"columns,omitempty"`
	Dump     values   `json:"dump"`
	Database values   `json:"database"`
}

type values map[string]*string

func newRowWriter(c *comparison) *rowWriter {
	w := &rowWriter{encoding: c.snapshot.Encoding}
	if c.Differences != nil {
		w.buffer = bufio.NewWriter(c.Differences)
		w.encoder = json.NewEncoder(w.buffer)
		w.encoder.SetEscapeHTML(false)
	}
	return w
}

// write repeats the line for each copy of a row.
func (w *rowWriter) write(u *unit, verdict Verdict, count int64, dump, live []byte) {
	if w.buffer == nil {
		return
	}
	l := line{Schema: w.encoding.ToUTF8(u.name.Schema), Table: w.encoding.ToUTF8(u.name.Name), Change: verdict, Key: values{}}
	var dumpFields, liveFields [][]byte
	if verdict != Added {
		l.Dump, dumpFields = w.valuesOf(u, dump)
	}
	if verdict != Missing {
		l.Database, liveFields = w.valuesOf(u, live)
	}
	for place, column := range u.columns {
		name := w.encoding.ToUTF8(column.name)
		if slices.Contains(u.key, place) {
			l.Key[name] = cmp.Or(l.Dump[name], l.Database[name])
		}
		if verdict == Changed && !bytes.Equal(dumpFields[place], liveFields[place]) {
			l.Columns = append(l.Columns, name)
		}
	}
	for ; count > 0 && w.err == nil; count-- {
		w.err = w.encoder.Encode(l)
	}
}

func (w *rowWriter) valuesOf(u *unit, row []byte) (values, [][]byte) {
	all, fields := values{}, make([][]byte, len(u.columns))
	copytext.Split(fields, row, w.encoding)
	for place, field := range fields {
		text, isUTF8 := strings.CutPrefix(string(copytext.AppendValue(nil, field, w.encoding)), unconvertible)
		if !isUTF8 {
			text = w.encoding.ToUTF8(text)
		}
		name := w.encoding.ToUTF8(u.columns[place].name)
		if all[name] = &text; string(field) == copytext.Null {
			all[name] = nil
		}
	}
	return all, fields
}

func (w *rowWriter) flush() error {
	if w.buffer == nil {
		return nil
	}
	return cmp.Or(w.err, w.buffer.Flush())
}
