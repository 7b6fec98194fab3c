package subset

import (
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, schema, name string
		want                  bool
	}{
		{"visits*", "any", "visits_1", true}, {"visits*", "any", "old_visits", false}, {"VISITS", "s", "visits", true}, {"Twin", "s", "Twin", false},
		{`"Tw"IN`, "s", "Twin", true}, {"s.t?", "s", "t表", true}, {"s.t?", "ss", "t1", false}, {"*.t", "s", "t", true},
		{`"a.b ""c"""."*"`, `a.b "c"`, "*", true}, {`"*"`, "s", "t", false}, {"a|b", "s", "b", true}, {"a|b", "s", "ab", false},
		{"t[0-9]+", "s", "t42", true}, {"a$b", "s", "a$b", true}, {"line*", "s", "line\ntwo", true}, {`"é"`, "s", "é", true},
	} {
		p, err := ParsePattern(c.pattern, true)
		if err != nil || p.Match(c.schema, c.name) != c.want || p.Matched != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
	for pattern, inSchema := range map[string]bool{"": true, "s.": true, "d.s.t": true, `"open`: true, "(": true, "a)|(b": true, "s.extension": false} {
		if _, err := ParsePattern(pattern, inSchema); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func TestDollarQuotedIsOneToken(t *testing.T) {
	for _, text := range []string{"", "$q$", "x$q", "$q$ $q1$ $q2", "$"} {
		quoted := dollarQuoted(text)
		if token := (sqltext.Dialect{}).Scan(quoted).Token(); token.Unclosed || int(token.End) != len(quoted) {
			t.Errorf("%s ends at %d", quoted, token.End)
		}
	}
}

func TestTolerantDrop(t *testing.T) {
	const tolerant = `ALTER TABLE IF EXISTS ONLY s."DROP CONSTRAINT" DROP CONSTRAINT IF EXISTS k;`
	for sql, want := range map[string]string{
		`ALTER TABLE ONLY s."DROP CONSTRAINT" DROP CONSTRAINT k;`: tolerant,
		tolerant: tolerant,
		"ALTER TABLE t ADD CONSTRAINT k CHECK (true);": "ALTER TABLE t ADD CONSTRAINT k CHECK (true);",
	} {
		if got := tolerantDrop(sqltext.Dialect{}, sql); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
