package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/option"
)

// world is an archive without recorded dependencies, and the target after pre-data.
type world struct {
	toc     archive.TOC
	catalog catalog.Catalog
	created map[sqltext.Name]bool
	policy  graph.Policy
	entries []string // as given to add
}

func newWorld() *world {
	return &world{catalog: catalog.Catalog{Major: 18, Tables: map[sqltext.Name]*catalog.Table{}}, created: map[sqltext.Name]bool{}, policy: graph.Policy{Jobs: 4}}
}

func (w *world) table(name string) *catalog.Table {
	key := sqltext.Name{Schema: "s", Name: name}
	if w.catalog.Tables[key] == nil {
		w.catalog.Add(&catalog.Table{Name: key, Kind: catalog.Ordinary, Truncatable: true, Columns: 1})
		w.created[key] = true
	}
	return w.catalog.Tables[key]
}

// add takes entries as "load t", "load t root", "index t", "key t", "fk t u" and so on.
func (w *world) add(entries ...string) {
	for _, entry := range entries {
		words := strings.Fields(entry)
		t, other := words[1], words[len(words)-1]
		w.table(t)
		w.table(other)
		id := len(w.toc.Entries) + 1
		e := &archive.Entry{DumpID: id, Tag: t, Namespace: archive.NullString{String: "s", Valid: true}, Section: archive.PostData}
		alter := fmt.Sprintf("ALTER TABLE ONLY s.%s ADD CONSTRAINT c%d ", t, id)
		if w.table(t).Kind == catalog.Partitioned && words[0] == "fk" {
			alter = strings.Replace(alter, "ONLY ", "", 1)
		}
		switch words[0] {
		case "load":
			e.Desc, e.Section, e.HadDumper, e.CopyStmt = "TABLE DATA", archive.Data, true, "COPY s."+other+" (a) FROM stdin;\n"
		case "stats":
			e.Desc, e.Section, e.Defn = "STATISTICS DATA", archive.Data, "SELECT;"
		case "index":
			e.Desc, e.Defn = "INDEX", fmt.Sprintf("CREATE INDEX i%d ON s.%s USING btree (b);", id, t)
		case "unique":
			e.Desc, e.Defn = "INDEX", fmt.Sprintf("CREATE UNIQUE INDEX i%d ON s.%s USING btree (a);", id, t)
		case "computed":
			e.Desc, e.Defn = "INDEX", fmt.Sprintf("CREATE INDEX i%d ON s.%s USING btree (s.f(a));", id, t)
		case "key":
			e.Desc, e.Defn = "CONSTRAINT", alter+"PRIMARY KEY (a);"
		case "fk":
			e.Desc, e.Defn = "FK CONSTRAINT", alter+"FOREIGN KEY (a) REFERENCES s."+other+"(a);"
		case "not-valid":
			e.Desc, e.Defn = "FK CONSTRAINT", alter+"FOREIGN KEY (a) REFERENCES s."+other+"(a) NOT VALID;"
		case "index-only":
			e.Desc, e.Defn = "INDEX", fmt.Sprintf("CREATE INDEX i%d ON ONLY s.%s USING btree (b);", id, t)
		case "refresh":
			e.Desc, e.Defn = "MATERIALIZED VIEW DATA", "REFRESH MATERIALIZED VIEW s."+t+";"
		case "revoke":
			e.Desc, e.Section, e.Tag, e.Defn = "ACL", archive.SectionNone, "TABLE "+t, "REVOKE ALL ON s."+t+" FROM me;"
		case "domain":
			e.Desc, e.Defn = "CHECK CONSTRAINT", "ALTER DOMAIN s.d ADD CONSTRAINT c CHECK (true);"
		case "grant":
			e.Desc, e.Section, e.Defn = "ACL", archive.SectionNone, "GRANT ALL ON s."+t+" TO PUBLIC;"
		}
		w.toc.Entries, w.entries = append(w.toc.Entries, e), append(w.entries, strings.Join(words, " "))
	}
}

func (w *world) plan(tb testing.TB) *graph.Graph {
	tb.Helper()
	sel, err := selection.Select(&w.toc, selection.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	gen, err := sqlgen.New(&w.toc, sel, option.Statements{})
	if err != nil {
		tb.Fatal(err)
	}
	return graph.New(graph.Input{Items: sel.Ordered(), Selection: sel, Generator: gen, Catalog: &w.catalog, Created: w.created, LockSlots: 1000, Policy: w.policy})
}

func TestTheLongestChainRanksFirst(t *testing.T) {
	w := newWorld()
	w.add("load t", "load u", "index u", "index u", "fk u u")
	ranks := w.plan(t).Rank(func(it *selection.Item) int64 { return map[string]int64{"t": 120 << 20, "u": 100 << 20}[it.Tag] })
	if ranks[1] <= ranks[0] {
		t.Errorf("the smaller table has more work behind it, yet the ranks are %v", ranks)
	}
}

func TestBriefStepsRankFirstAndIndexesBeforeValidations(t *testing.T) {
	w := newWorld()
	w.add("load t", "load u", "index t", "fk t u")
	const index, add, validate = 2, 3, 4
	ranks := w.plan(t).Rank(func(*selection.Item) int64 { return 100 << 20 })
	if ranks[add] <= ranks[0] || ranks[index] <= ranks[validate] {
		t.Errorf("the ranks are %v", ranks)
	}
}

func TestOnlyALargeTablesKeyHasSubstepsToRun(t *testing.T) {
	w := newWorld()
	w.add("load small", "load large", "load u", "fk small u", "fk large u")
	g := w.plan(t)
	for _, load := range g.Loads() {
		load.Filled(map[string]int64{"small": 1<<20 - 1, "large": 1 << 20, "u": 1 << 30}[load.Item.Tag])
	}
	var working []string
	for _, step := range g.Steps {
		if step.Action == graph.Build && step.HasWork() {
			working = append(working, step.Item.Tag)
		}
	}
	if got := strings.Join(working, " "); got != "large large" {
		t.Errorf("the parts with work are those of %q", got)
	}
}

// BenchmarkPlan selects, builds and ranks.
func BenchmarkPlan(b *testing.B) {
	for _, entries := range []int{20_000, 200_000, 400_000} {
		b.Run(fmt.Sprint(entries), func(b *testing.B) {
			w := newWorld()
			for _, kind := range []string{"load t%d", "key t%d", "index t%d", "fk t%d t0"} {
				for i := range entries / 4 {
					w.add(fmt.Sprintf(kind, i))
				}
			}
			for b.Loop() {
				w.plan(b).Rank(func(*selection.Item) int64 { return 1 << 20 })
			}
		})
	}
}
