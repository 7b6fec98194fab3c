package sqlgen

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/option"
)

func generate(t *testing.T, version archive.Version, opts option.Statements, entries ...*archive.Entry) (*Generator, *selection.Selection) {
	t.Helper()
	toc := &archive.TOC{Header: archive.Header{Version: version}, Entries: entries}
	sel, err := selection.Select(toc, selection.Options{})
	if err != nil {
		t.Fatal(err)
	}
	g, err := New(toc, sel, opts)
	if err != nil {
		t.Fatal(err)
	}
	return g, sel
}

func wantSQL(t *testing.T, statements []Statement, want ...string) {
	t.Helper()
	var got []string
	for _, s := range statements {
		got = append(got, s.SQL)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestLoadsViaRoot(t *testing.T) {
	g, _ := generate(t, archive.Version1_16, option.Statements{})
	for _, c := range []struct {
		defn, copyStmt string
		want           bool
	}{
		{"", "COPY s.leaf (a) FROM stdin;\n", false},
		{"", "COPY leaf (a) FROM stdin;\n", false},
		{"", `COPY "s"."leaf"  FROM stdin;`, false},
		{"", "", false},
		{"", "COPY s.leaf_root (a) FROM stdin;\n", true},
		{"", "COPY other.leaf (a) FROM stdin;\n", true},
		{"-- load via partition root s.root", "", true},
	} {
		e := &archive.Entry{Tag: "leaf", Namespace: archive.NullString{String: "s", Valid: true}, Defn: c.defn, CopyStmt: c.copyStmt}
		if got := g.LoadsViaRoot(e); got != c.want {
			t.Errorf("%q %q: got %t", c.defn, c.copyStmt, got)
		}
	}
}

func TestGroupGrantsKeepTheirGrantor(t *testing.T) {
	g, sel := generate(t, archive.Version1_16, option.Statements{},
		&archive.Entry{DumpID: 1, Desc: "BLOB METADATA", Defn: "7\n18\n"},
		&archive.Entry{DumpID: 2, Desc: "ACL", Tag: "LARGE OBJECTS 7..18", Dependencies: []int{1},
			Defn: "SET SESSION AUTHORIZATION \"LARGE OBJECT 1;\";\nGRANT SELECT ON LARGE OBJECT 7 TO b;\nRESET SESSION AUTHORIZATION;\n"},
		&archive.Entry{DumpID: 3, Desc: "ACL", Tag: "LARGE OBJECTS 1..2", Defn: "GRANT;"})
	statements, err := g.Create(&State{}, sel.ByID(2))
	if err != nil {
		t.Fatal(err)
	}
	wantSQL(t, statements, `SET SESSION AUTHORIZATION "LARGE OBJECT 1;";`,
		"GRANT SELECT ON LARGE OBJECT 7 TO b;", "GRANT SELECT ON LARGE OBJECT 18 TO b;", "RESET SESSION AUTHORIZATION;")
	if _, err := g.Create(&State{}, sel.ByID(3)); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("an ACL without its group gives %v", err)
	}
}

func TestOldArchivesCreateLargeObjectsInTheLoad(t *testing.T) {
	old, _ := generate(t, archive.Version1_11, option.Statements{Clean: true})
	wantSQL(t, old.BeforeLargeObject(4000000000), unlinkIfExists+"4000000000';\n", "SELECT pg_catalog.lo_create('4000000000');")
	later, _ := generate(t, archive.Version1_12, option.Statements{Clean: true})
	wantSQL(t, later.BeforeLargeObject(1))
}

func TestDropWarnsWhenIfExistsHasNoPlace(t *testing.T) {
	g, sel := generate(t, archive.Version1_16, option.Statements{Clean: true, IfExists: true},
		&archive.Entry{DumpID: 1, Desc: "NOVELTY", Defn: "x", DropStmt: "DISCARD x;\n"})
	drop := g.Drop(&State{}, sel.ByID(1))
	wantSQL(t, drop, "DISCARD x;\n")
	if !strings.Contains(drop[0].Warning, "IF EXISTS") {
		t.Errorf("warning is %q", drop[0].Warning)
	}
}
