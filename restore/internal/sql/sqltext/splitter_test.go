package sqltext

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func mustEncoding(t *testing.T, name string) Encoding {
	t.Helper()
	enc, ok := LookupEncoding(name)
	if !ok {
		t.Fatalf("unknown encoding %s", name)
	}
	return enc
}

func newSplitter(e Encoding, standard bool) *Splitter {
	return Dialect{Encoding: e, StandardStrings: standard}.NewSplitter()
}

func split(t *testing.T, s *Splitter, data string, pieceBytes int) (statements []string, rest string) {
	t.Helper()
	for piece := range slices.Chunk([]byte(data), pieceBytes) {
		if err := s.Feed(piece, func(statement []byte) error {
			statements = append(statements, string(statement))
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		clear(piece) // it was only lent
	}
	return statements, string(s.Rest())
}

func TestSplitter(t *testing.T) {
	for _, c := range []struct {
		name, encoding string
		standard       bool
		statements     []string
	}{
		{"quotes", "UTF8", true, []string{`INSERT INTO "a;'""" VALUES ('b;"''', 1);`, "INSERT\n\t('\n;\n');"}},
		{"standard backslash", "UTF8", true, []string{`('\');`, `('x');`}},
		{"escaping backslash", "UTF8", false, []string{`('\';');`, `('\\');`, `("\");`, `('x');`}},
		{"SJIS second byte", "SJIS", false, []string{"('\x95\\');", "('\x95\\\\\\');", "('\xb1\\';');", "('\x95\x95\\';');"}},
		{"GB18030", "GB18030", false, []string{"('\x81\x30\x81\x30\\';\xd5\\');", "(1);"}},
		{"LATIN1 has no second byte", "LATIN1", false, []string{"('\x95\\';');"}},
	} {
		data := strings.Join(c.statements, "\n") + "\n\n\n"
		for size := 1; size <= len(data); size++ {
			got, rest := split(t, newSplitter(mustEncoding(t, c.encoding), c.standard), data, size)
			if !slices.Equal(got, c.statements) || rest != "" {
				t.Fatalf("%s, pieces of %d: got %q and %q", c.name, size, got, rest)
			}
		}
	}
}

func TestSplitterKeepsACutStatement(t *testing.T) {
	if _, rest := split(t, newSplitter(Encoding{}, true), "a;\nb (';\n", 3); rest != "b (';" {
		t.Errorf("rest is %q", rest)
	}
}

func TestSplitterStopsAtAnError(t *testing.T) {
	calls := 0
	err := newSplitter(Encoding{}, true).Feed([]byte("a;b;"), func([]byte) error { calls++; return io.ErrClosedPipe })
	if calls != 1 || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("%d calls, error %v", calls, err)
	}
}

func TestSplitterDoesNotAllocate(t *testing.T) {
	s := newSplitter(Encoding{}, true)
	piece := []byte("end');\n" + strings.Repeat("INSERT INTO t VALUES ('x');\n", 100) + "INSERT INTO t VALUES ('start")
	emit := func([]byte) error { return nil }
	_ = s.Feed([]byte("('"), emit)
	if n := testing.AllocsPerRun(10, func() { _ = s.Feed(piece, emit) }); n != 0 {
		t.Errorf("%v allocations a piece", n)
	}
}

func FuzzSplitter(f *testing.F) {
	f.Add("INSERT INTO \"a;\" VALUES ('b;''');\n\nx;", uint8(1), true)
	f.Add("('\x95\\');\n('\\';');('", uint8(2), false)
	f.Fuzz(func(t *testing.T, data string, size uint8, standard bool) {
		sjis := mustEncoding(t, "SJIS")
		whole, rest := split(t, newSplitter(sjis, standard), data, len(data)+1)
		cut, cutRest := split(t, newSplitter(sjis, standard), data, int(size)+1)
		if !slices.Equal(whole, cut) || rest != cutRest {
			t.Fatalf("whole: %q, %q; in pieces: %q, %q", whole, rest, cut, cutRest)
		}
		for _, statement := range whole {
			var found bool
			if data, found = strings.CutPrefix(strings.TrimLeft(data, "\n"), statement); !found {
				t.Fatalf("%q is not next in the data", statement)
			}
		}
		if strings.TrimSpace(data) != rest {
			t.Fatalf("%q is left, but Rest is %q", data, rest)
		}
	})
}
