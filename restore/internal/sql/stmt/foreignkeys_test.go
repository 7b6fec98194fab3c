package stmt

import (
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func TestParseForeignKey(t *testing.T) {
	const head = `ALTER TABLE ONLY s."NOT VALID" ADD CONSTRAINT ";" FOREIGN KEY (a, b) REFERENCES s.u`
	for tail, want := range map[string]AddForeignKey{
		"(y, x);\n":                       {true, "x\x00y", head + "(y, x) NOT VALID;\n"},
		`(period, PERIOD "A") -- ; why`:   {true, "A\x00period", head + `(period, PERIOD "A") NOT VALID -- ; why`},
		"(x) ON DELETE SET NULL (a, b);":  {true, "x", head + "(x) ON DELETE SET NULL (a, b) NOT VALID;"},
		"(x) NOT DEFERRABLE;":             {true, "x", head + "(x) NOT DEFERRABLE NOT VALID;"},
		"(x) DEFERRABLE NOT VALID;":       {},
		"(x) NOT ENFORCED;":               {},
		";":                               {},
		"(x), ADD CHECK (true);":          {},
		"(x); ALTER TABLE t OWNER TO me;": {},
	} {
		got, ok := ParseForeignKey(sqltext.Dialect{}, head+tail)
		if ok != (want != AddForeignKey{}) || ok && got != want {
			t.Errorf("%q: got %+v, %v; want %+v", tail, got, ok, want)
		}
	}
}
