package compare

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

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
	Columns []string `json:"columns,omitempty"`
	// Hex names those whose values are given as the digits of their bytes, because one of them is not text.
	Hex      []string `json:"hex,omitempty"`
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
	var dumpValues, liveValues []*string
	if verdict != Added {
		l.Dump, dumpValues = values{}, w.split(u, dump)
	}
	if verdict != Missing {
		l.Database, liveValues = values{}, w.split(u, live)
	}
	for place, column := range u.columns {
		name, before, after := w.encoding.ToUTF8(column.name), valueAt(dumpValues, place), valueAt(liveValues, place)
		inHex := w.isGarbled(before) || w.isGarbled(after)
		if inHex {
			l.Hex = append(l.Hex, name)
		}
		if l.Dump != nil {
			l.Dump[name] = w.spell(before, inHex)
		}
		if l.Database != nil {
			l.Database[name] = w.spell(after, inHex)
		}
		if slices.Contains(u.key, place) {
			l.Key[name] = cmp.Or(l.Dump[name], l.Database[name])
		}
		if verdict == Changed && before != after && (before == nil || after == nil || *before != *after) {
			l.Columns = append(l.Columns, name)
		}
	}
	for ; count > 0 && w.err == nil; count-- {
		w.err = w.encoder.Encode(l)
	}
}

// split returns a row's values as they are stored. NULL is nil.
func (w *rowWriter) split(u *unit, row []byte) []*string {
	all, fields := make([]*string, len(u.columns)), make([][]byte, len(u.columns))
	copytext.Split(fields, row, w.encoding)
	for place, field := range fields {
		if string(field) != copytext.Null {
			all[place] = new(string(copytext.AppendValue(nil, field, w.encoding)))
		}
	}
	return all
}

func valueAt(row []*string, place int) *string {
	if row == nil {
		return nil
	}
	return row[place]
}

// isGarbled reports whether UTF-8 would lose some of a value, as it may in a SQL_ASCII database.
func (w *rowWriter) isGarbled(stored *string) bool {
	if stored == nil || strings.HasPrefix(*stored, unconvertible) {
		return false
	}
	text := w.encoding.ToUTF8(*stored)
	return text != *stored && strings.Contains(text, string(utf8.RuneError))
}

func (w *rowWriter) spell(stored *string, inHex bool) *string {
	if stored == nil {
		return nil
	}
	text, isUTF8 := strings.CutPrefix(*stored, unconvertible)
	if inHex {
		text = hex.EncodeToString([]byte(text))
	} else if !isUTF8 {
		text = w.encoding.ToUTF8(text)
	}
	return &text
}

func (w *rowWriter) flush() error {
	if w.buffer == nil {
		return nil
	}
	return cmp.Or(w.err, w.buffer.Flush())
}
