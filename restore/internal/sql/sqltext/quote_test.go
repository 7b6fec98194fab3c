package sqltext

import "testing"

func TestQuoting(t *testing.T) {
	for _, c := range []struct{ encoding, text, ident, literal string }{
		{"UTF8", "plain_1", "plain_1", "'plain_1'"},
		{"UTF8", "", `""`, "''"},
		{"UTF8", "1st", `"1st"`, "'1st'"},
		{"UTF8", "order", `"order"`, "'order'"},
		{"UTF8", `é"'\`, `"é""'\"`, `'é"''\\'`},
		{"UTF8", "\xe2'\"", "\"\xc0 '\"\"\"", "'\xc0 ''\"'"},
		{"SJIS", "\x95\\\\", "\"\x95\\\\\"", "'\x95\\\\\\'"},
		{"SJIS", "\x95", "\"\x8d \"", "'\x8d '"},
		{"GBK", "\x95'", "\"\x8d '\"", "'\x8d '''"},
		{"LATIN1", "\x95\\", "\"\x95\\\"", "'\x95\\\\'"},
	} {
		d := Dialect{Encoding: mustEncoding(t, c.encoding)}
		if ident, literal := d.Encoding.Ident(c.text), d.Literal(c.text); ident != c.ident || literal != c.literal {
			t.Errorf("%s %q: got %q and %q, want %q and %q", c.encoding, c.text, ident, literal, c.ident, c.literal)
		}
	}
}

func TestEncodings(t *testing.T) {
	for _, c := range []struct {
		encoding, text, utf8 string
		first                int
	}{
		{"UNICODE", "日本", "日本", 3},
		{"UTF8", "\xe6\x97", "\uFFFD", 2},
		{"LATIN1", "\xe9t\xe9", "été", 1},
		{"WIN1251", "\xe4\xe0", "да", 1},
		{"SJIS", "\x95\\\xb1", "表ｱ", 2},
		{"SJIS", "\xb1a", "ｱa", 1},
		{"EUC_JP", "\x8f\xb0\xa1a", "丂a", 3},
		{"GB18030", "\x81\x30\x81\x30a", "\u0080a", 4},
		{"SQL_ASCII", "é\xff", "é\uFFFD", 1},
	} {
		enc := mustEncoding(t, c.encoding)
		if text, first := enc.ToUTF8(c.text), enc.CharLen(c.text); text != c.utf8 || first != c.first {
			t.Errorf("%s %q: got %q and %d", c.encoding, c.text, text, first)
		}
	}
}
