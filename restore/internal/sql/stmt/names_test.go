package stmt

import (
	"fmt"
	"slices"
	"testing"
)

func TestMentions(t *testing.T) {
	const sql = `CREATE TABLE a."B" (c d.e DEFAULT nextval('f."g''"'::regclass) /* h.i */ CHECK (c OPERATOR(j.=>) 'k.l' || $$m.n$$), o p.q.r) INHERITS (s.t)`
	var got []string
	for m := range Mentions(plain, sql) {
		got = append(got, fmt.Sprint(m.Name, m.Quoted, m.Clause, " ", sql[m.Span.Start:m.Span.End]))
	}
	want := []string{`{a B} a."B"`, "{d e} d.e", `{f g'}regclassNEXTVAL 'f."g''"'`, "{j =>}OPERATOR j.=>", "{p q} p.q", "{s t}INHERITS s.t"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWordsAreFoundInStringsWithEscapes(t *testing.T) {
	got := slices.Collect(Words(plain, `DO $$ f(E'a\nB' <> 'c') $$`))
	if want := []string{"do", "f", "a", "b", "<>", "c"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
