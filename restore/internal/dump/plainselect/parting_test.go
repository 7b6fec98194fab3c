package plainselect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func TestEditsBetweenManyTablesMakeFewParts(t *testing.T) {
	const tables = 1000
	var script strings.Builder
	script.WriteString("-- PostgreSQL database dump\n")
	for i := range tables {
		fmt.Fprintf(&script, "-- Data for Name: t%d; Type: TABLE DATA; Schema: public; Owner: -\nTRUNCATE public.t%[1]d;\nCOPY public.t%[1]d (n) FROM stdin;\n1\n\\.\n", i)
	}
	script.WriteString("-- Name: i; Type: INDEX; Schema: public; Owner: -\nCREATE INDEX i ON public.t1 (n);\n-- PostgreSQL database dump complete\n")
	a := inputtest.Open(t, input.Config{Path: inputtest.Save(t, "a.sql", []byte(script.String()))})
	d := inputtest.Must(source.Open(t.Context(), a, dump.Options{Notify: diag.Quiet}))(t)
	parts, items := 0, 0
	inputtest.Check(t, source.EachPart(t.Context(), d, func(part *dump.Part) error {
		parts, items = parts+1, items+len(part.Items)
		return nil
	}))
	if parts > 50 || items != 2*tables+1 {
		t.Errorf("%d entries in %d parts", items, parts)
	}
}
