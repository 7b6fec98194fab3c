package sqltext

import (
	"slices"
	"strings"
	"testing"
)

var plain = Dialect{StandardStrings: true}

func lexInPieces(d Dialect, sql string, size int, next func(*Lexer) Token) (tokens []Token) {
	lexer := Lexer{Dialect: d}
	for piece := range slices.Chunk([]byte(sql), size) {
		lexer.Feed(piece)
		for token := next(&lexer); token.Kind != End; token = next(&lexer) {
			tokens = append(tokens, token)
		}
		clear(piece) // it was only lent
	}
	if last := lexer.Finish(); last.Kind != End {
		tokens = append(tokens, last)
	}
	return tokens
}

func checkSkim(t *testing.T, d Dialect, sql string, size int) {
	t.Helper()
	filler := func(token Token) bool {
		return token.Kind == Word || token.Kind == Number || token.Kind == Symbol && classes[token.First]&structureByte == 0
	}
	got := slices.DeleteFunc(lexInPieces(d, sql, size, (*Lexer).Skim), filler)
	if want := slices.DeleteFunc(slices.Collect(d.Tokens(sql)), filler); !slices.Equal(got, want) {
		t.Fatalf("%q in pieces of %d: skimming finds %v, want %v", sql, size, got, want)
	}
}

func TestTokens(t *testing.T) {
	sjis := Dialect{Encoding: mustEncoding(t, "SJIS")}
	letters := [...]string{Word: "w", Number: "n", QuotedName: "q", String: "s", DollarString: "d", LineComment: "l", BlockComment: "b", Symbol: "y"}
	for _, c := range []struct {
		dialect   Dialect
		sql, want string
	}{
		{plain, `a1$b."c""; d"(1e5-2/3);`, `w:a1$b y:. q:"c""; d" y:( n:1e5 y:- n:2 y:/ n:3 y:) y:;`},
		{plain, `'a\' 'b''c' E'\';' e'\\' ae'\'`, `s:'a\' s:'b''c' s:E'\';' s:e'\\' w:ae s:'\'`},
		{Dialect{}, `'a\';' "b\"`, `s:'a\';' q:"b\"`},
		{plain, `$$a;'$$ $x$ $$ $y$x$ $1 $z 1$$$$ a$$`, `d:$$a;'$$ d:$x$ $$ $y$x$ y:$ n:1 w:$z n:1 d:$$$$ w:a$$`},
		{plain, "a--b'\r\n/*/ /* ' */ ;**/c+/**/--", "w:a l:--b' b:/*/ /* ' */ ;**/ w:c y:+ b:/**/ l:--"},
		{sjis, "\x95\\ '\x95\\' '\xb1\\'' '\\\x95\\' $\x95\\$;$\x95\\$", "w:\x95\\ s:'\x95\\' s:'\xb1\\'' s:'\\\x95\\' d:$\x95\\$;$\x95\\$"},
		{plain, "\x95\\", "w:\x95 y:\\"},
		{plain, `'a''`, `unclosed s:'a''`},
		{plain, `$a$ $a`, `unclosed d:$a$ $a`},
		{plain, `/* /* */`, `unclosed b:/* /* */`},
	} {
		for size := 1; size <= len(c.sql); size++ {
			checkSkim(t, c.dialect, c.sql, size)
			var got []string
			for _, token := range lexInPieces(c.dialect, c.sql, size, (*Lexer).Next) {
				if token.Unclosed {
					got = append(got, "unclosed")
				}
				got = append(got, letters[token.Kind]+":"+c.sql[token.Start:token.End])
			}
			if strings.Join(got, " ") != c.want {
				t.Fatalf("%q in pieces of %d: got %q", c.sql, size, got)
			}
		}
	}
}

func TestScannerReadsWhatWasQuoted(t *testing.T) {
	for _, d := range []Dialect{{Encoding: mustEncoding(t, "SJIS")}, {Encoding: mustEncoding(t, "LATIN1"), StandardStrings: true}} {
		for _, text := range []string{"plain", "Order", `a"'\;--`, "\x95\\\\", "\x95A"} {
			s := d.Scan("/* ; */ " + d.Encoding.Ident(text) + " " + d.Literal(text) + " MiXed")
			name, _ := s.Identifier()
			value, _ := s.Literal()
			folded, _ := s.Identifier()
			if name != text || value != text || folded != "mixed" || !s.Done() {
				t.Errorf("%s %q: got %q, %q and %q", d.Encoding.Name(), text, name, value, folded)
			}
		}
	}
}

func FuzzLexer(f *testing.F) {
	f.Add("a $x$ $$x$ E'\\'' /* /* */ */ -- x\n\x95\\;", uint8(0), true)
	f.Fuzz(func(t *testing.T, sql string, size uint8, standard bool) {
		d := Dialect{Encoding: mustEncoding(t, "SJIS"), StandardStrings: standard}
		if whole, cut := slices.Collect(d.Tokens(sql)), lexInPieces(d, sql, int(size)+1, (*Lexer).Next); !slices.Equal(whole, cut) {
			t.Fatalf("whole: %v; in pieces: %v", whole, cut)
		}
		checkSkim(t, d, sql, int(size)+1)
	})
}

func BenchmarkSplitter(b *testing.B) {
	piece := []byte(strings.Repeat("INSERT INTO public.orders VALUES (157723, 'a customer''s name', NULL, '2024-01-01 10:00:00+00', 19.99);\n", 1000))
	s := plain.NewSplitter()
	b.SetBytes(int64(len(piece)))
	for b.Loop() {
		_ = s.Feed(piece, func([]byte) error { return nil })
	}
}
