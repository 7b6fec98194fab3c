package selection_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
)

// shopTOC numbers its entries from 1.
func shopTOC() *archive.TOC {
	toc := &archive.TOC{}
	add := func(section archive.Section, desc, schema, tag string, dependencies ...int) {
		e := &archive.Entry{
			DumpID: len(toc.Entries) + 1, Section: section, Desc: desc, Tag: tag, Dependencies: dependencies,
			Namespace: archive.NullString{String: schema, Valid: schema != ""}, HadDumper: desc == "TABLE DATA",
		}
		if !e.HadDumper {
			e.Defn = "sql"
		}
		toc.Entries = append(toc.Entries, e)
	}
	add(archive.PreData, "DATABASE", "", "db")
	add(archive.PreData, "SCHEMA", "", "shop")
	add(archive.PreData, "TABLE", "shop", "Orders", 2)
	add(archive.SectionNone, "ACL", "shop", `TABLE "Orders"`, 3)
	add(archive.PreData, "FUNCTION", "shop", "price(integer, text)", 2)
	add(archive.Data, "TABLE DATA", "shop", "Orders", 3)
	add(archive.PostData, "EVENT TRIGGER", "", "watch")
	add(archive.PostData, "INDEX", "shop", "by_day", 3)
	add(archive.PostData, "TRIGGER", "shop", "Orders audit", 3)

	add(archive.PreData, "SCHEMA", "", selection.LedgerSchema)
	add(archive.SectionNone, "COMMENT", "", "SCHEMA "+selection.LedgerSchema, 10)
	add(archive.SectionNone, "ACL", "", `SCHEMA "`+selection.LedgerSchema+`"`, 10)
	add(archive.PreData, "TABLE", selection.LedgerSchema, "done", 10)
	add(archive.Data, "TABLE DATA", selection.LedgerSchema, "done", 13)
	add(archive.Data, "STATISTICS DATA", selection.LedgerSchema, "done", 13)
	return toc
}

func TestSelectOrder(t *testing.T) {
	for name, c := range map[string]struct {
		opts       selection.Options
		want       []int
		schemaless bool
	}{
		"passes, and no ledger":    {selection.Options{}, []int{2, 3, 5, 6, 8, 9, 4, 7}, false},
		"ledger asked for":         {selection.Options{Schemas: []string{selection.LedgerSchema}}, nil, true},
		"data section":             {selection.Options{Sections: []archive.Section{archive.Data}}, []int{6}, true},
		"table brings its ACL":     {selection.Options{Tables: []string{"Orders"}}, []int{3, 6, 4}, false},
		"ACL listed before parent": {selection.Options{Tables: []string{"Orders"}, UseList: true, List: []int{4, 6, 3}}, []int{6, 3}, false},
		"create beats the list":    {selection.Options{Create: true, UseList: true, List: []int{8, 13}}, []int{1, 8}, false},
	} {
		sel, err := selection.Select(shopTOC(), c.opts)
		if err != nil {
			t.Fatal(err)
		}
		var got []int
		for _, it := range sel.Ordered() {
			got = append(got, it.DumpID)
		}
		if !slices.Equal(got, c.want) || sel.Schemaless != c.schemaless {
			t.Errorf("%s: got %v, schemaless %t", name, got, sel.Schemaless)
		}
	}
}

func TestSelectStrictNames(t *testing.T) {
	if _, err := selection.Select(shopTOC(), selection.Options{StrictNames: true, Tables: []string{"Orders", "Orders"}}); err != nil {
		t.Errorf("a repeated name: %v", err)
	}
	sel, err := selection.Select(shopTOC(), selection.Options{StrictNames: true, Indexes: []string{"i"}, Tables: []string{"t"}})
	if !errors.As(err, new(*selection.NotFoundError)) || err.Error() != `table "t" not found` || len(sel.Unmatched) != 2 {
		t.Errorf("got %v", err)
	}
}

func TestSuggest(t *testing.T) {
	sel, err := selection.Select(shopTOC(), selection.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		kind       selection.NameKind
		name, want string
	}{
		{selection.TableName, "shop.Orders", "use -n shop -t Orders"},
		{selection.TableName, `"shop"."orders"`, "use -n shop -t Orders"},
		{selection.TableName, "orders", "did you mean -t Orders?"},
		{selection.TableName, "Ordres", "did you mean -t Orders?"},
		{selection.TableName, "Ord*", "takes no pattern"},
		{selection.TableName, "Orders", "the other options leave it out"},
		{selection.TableName, "invoices", "-l lists"},
		{selection.TableName, "done", "-l lists"},
		{selection.SchemaName, "shops", "did you mean -n shop?"},
		{selection.IndexName, "byday", "did you mean -I by_day?"},
		{selection.FunctionName, "price", "did you mean -P 'price(integer, text)'?"},
		{selection.FunctionName, "price(int,text)", "did you mean -P 'price(integer, text)'?"},
		{selection.TriggerName, "audit", "did you mean -T 'Orders audit'?"},
	} {
		if got := sel.Suggest(selection.Name{Kind: c.kind, Text: c.name}, strings.Clone); !strings.Contains(got, c.want) {
			t.Errorf("%s %s: got %q, want %q", c.kind, c.name, got, c.want)
		}
	}
}

// PostgreSQL 19 dumps the contents of a statistics object as an entry of its own.
func TestExtendedStatisticsData(t *testing.T) {
	toc := shopTOC()
	entry := &archive.Entry{
		DumpID: 100, Section: archive.PostData, Desc: "EXTENDED STATISTICS DATA", Tag: "Orders", Dependencies: []int{3},
		Namespace: archive.NullString{String: "shop", Valid: true}, Defn: "SELECT * FROM pg_catalog.pg_restore_extended_stats();",
	}
	toc.Entries = append(toc.Entries, entry)
	for name, c := range map[string]struct {
		opts selection.Options
		want bool
	}{
		"default":           {selection.Options{}, true},
		"--statistics-only": {selection.Options{NoSchema: true, NoData: true}, true},
		"--no-statistics":   {selection.Options{NoStatistics: true}, false},
		"-n of its schema":  {selection.Options{Schemas: []string{"shop"}}, true},
		"-n of another":     {selection.Options{Schemas: []string{"other"}}, false},
		"-N":                {selection.Options{ExcludeSchemas: []string{"shop"}}, false},
		"-t":                {selection.Options{Tables: []string{"Orders"}}, false},
	} {
		sel, err := selection.Select(toc, c.opts)
		if err != nil {
			t.Fatal(err)
		}
		if it := sel.ByID(entry.DumpID); it.Statistics != c.want || it.Schema || it.Data || it.Pass != selection.MainPass {
			t.Errorf("%s: got %+v", name, it)
		}
	}
}
