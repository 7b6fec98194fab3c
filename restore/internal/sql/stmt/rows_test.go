package stmt

import (
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func TestParseCopy(t *testing.T) {
	c, ok := ParseCopy(plain, `COPY s."t FROM stdin;" (a, "x) FROM stdin;") FROM stdin;`+"\n", "own")
	if c.Table != (sqltext.Name{Schema: "s", Name: "t FROM stdin;"}) || len(c.Columns) != 2 || c.WithOIDs || c.Options || !ok {
		t.Errorf("got %+v, %v", c, ok)
	}
	if c, _ := ParseCopy(plain, "COPY t (a) WITH OIDS FROM stdin;\n", "s"); !c.WithOIDs {
		t.Error("WITH OIDS was not seen")
	}
}
