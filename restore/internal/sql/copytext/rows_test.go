package copytext

import (
	"io"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

type piecesOf struct {
	text string
	size int
}

func (p *piecesOf) Next() ([]byte, error) {
	if p.text == "" {
		return nil, io.EOF
	}
	piece := p.text[:min(p.size, len(p.text))]
	p.text = p.text[len(piece):]
	return []byte(piece), nil
}

func TestRowsInPiecesOfAnySize(t *testing.T) {
	for text, want := range map[string]string{
		"a\tb\n\nlong row\r\n\\.\n\n\n": "a\tb||long row|EOF",
		"\\.\r\n":                       "EOF",
		"a\nb":                          "a|" + errNoMarker.Error(),
		"a\n\\.\n\nb\n":                 "a|data follows an end marker after row 1",
		"\\.\nb":                        "data follows an end marker after row 0",
	} {
		for size := 1; size <= len(text); size++ {
			rows, got := NewRows(&piecesOf{text, size}), ""
			row, err := rows.Next()
			for ; err == nil; row, err = rows.Next() {
				got += string(row) + "|"
			}
			if got += err.Error(); got != want {
				t.Errorf("%q in pieces of %d: got %q, want %q", text, size, got, want)
			}
		}
	}
}

func TestSplitTakesOnlyWhatCopyToWrites(t *testing.T) {
	shiftJIS, _ := sqltext.LookupEncoding("SJIS")
	for row, want := range map[string]bool{
		"a\tb": true, "\t": true, "a\\\\\t\\N": true, "\x95\\\t\x95\\": true,
		"a": false, "a\tb\t": false, "a\\\tb": false, "a\tb\\\\\\": false, "\x95\\\\\tb": false,
	} {
		fields := make([][]byte, 2)
		if got := Split(fields, []byte(row), shiftJIS); got != want || got && string(AppendRow(nil, fields)) != row {
			t.Errorf("%q: got %t, %q", row, got, fields)
		}
	}
	if !Split(nil, nil, shiftJIS) || Split(nil, []byte("a"), shiftJIS) {
		t.Error("a table without columns has only empty rows")
	}
}

func TestValuesAndFields(t *testing.T) {
	shiftJIS, _ := sqltext.LookupEncoding("SJIS")
	for field, want := range map[string]string{`a\tb\\N`: "a\tb\\N", `\101\x42\x4a4\0611\xg\q`: "ABJ411xgq", "\x95\\n\\n": "\x95\\n\n"} {
		if got := AppendValue(nil, []byte(field), shiftJIS); string(got) != want {
			t.Errorf("%q: got %q, want %q", field, got, want)
		}
	}
	if got := AppendField(nil, []byte("\b\f\n\r\t\v\\\x01é")); string(got) != `\b\f\n\r\t\v\\`+"\x01é" {
		t.Errorf("got %q", got)
	}
}
