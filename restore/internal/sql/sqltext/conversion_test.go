package sqltext

import "testing"

func TestUnstorableTextIsFoundWhereverItIsCut(t *testing.T) {
	for _, c := range []struct {
		from, to, text string
		line           int64 // or -1
	}{
		{"SQL_ASCII", "UTF8", "é\n東京😀\n", -1},
		{"SQL_ASCII", "UTF8", "é\n東京\ncaf\xe9\n\xff\n", 2},
		{"SQL_ASCII", "SQL_ASCII", "caf\xe9\n", -1},
		{"SQL_ASCII", "LATIN1", "caf\xe9\n", -1},
		{"SQL_ASCII", "EUC_JP", "\xc5\xec\n\xc5 \n", 1},
		{"LATIN1", "UTF8", "caf\xe9\n", -1},
		{"SJIS", "UTF8", "\x95\\\n", -1},
		{"UTF8", "SQL_ASCII", "caf\xe9\n", 0},
		{"UTF8", "LATIN2", "Łódź\u0085\nñ\n", 1},
	} {
		from, _ := LookupEncoding(c.from)
		to, _ := LookupEncoding(c.to)
		for size := 1; size <= len(c.text); size++ {
			checker, line := TextChecker{Conversion: Conversion{from, to}}, int64(-1)
			for i := 0; i < len(c.text); i += size {
				checker.Feed([]byte(c.text[i:min(i+size, len(c.text))]))
			}
			if checker.Found != nil {
				line = checker.Found.Line
			}
			if line != c.line {
				t.Errorf("%+v in pieces of %d: got line %d", c, size, line)
			}
		}
	}
}
