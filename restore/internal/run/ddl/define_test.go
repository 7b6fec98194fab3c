package ddl

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/testkit/fakeserver"
	"github.com/pgrush/pgrush/restore/option"
)

func TestAnExpansionFallsBackOnTheArchivesStatement(t *testing.T) {
	expansion := &graph.Expansion{Finish: "finish", Substeps: []graph.Substep{{SQL: "one", Undo: "undo-one"}, {SQL: "two", Undo: "undo-two"}}}
	for name, c := range map[string]struct {
		built   int
		refused string
		want    string
	}{
		"all goes well":    {2, "nothing", "finish"},
		"the finish fails": {2, "finish", "finish undo-two undo-one ALTER"},
		"a part failed":    {1, "nothing", "undo-one ALTER"},
		"no part ran":      {0, "nothing", "ALTER"},
	} {
		server := &fakeserver.Server{Refuse: fakeserver.RefuseAll(c.refused, "42601")}
		r := server.NewRestore(t, "pg18-none.dump", option.Statements{})
		step := graph.Chain(graph.Define, r.Items(kind.Constraint), false).Steps[0]
		step.Expansion = expansion
		for substep := range c.built {
			r.Journal.Add(journal.Outcome{Key: journal.KeyOf(graph.ID{Action: graph.Build, DumpID: step.Item.DumpID, Substep: substep}), Item: step.Item, Complete: true})
		}
		runner := r.Leader(t, task.Autocommit{})
		setUp := len(server.Received())
		task := (&Definer{Generator: r.Generator, Journal: r.Journal, Notify: r.Notify}).Task(runner, step)
		err := runner.RunAlone(task)
		var sent []string
		for _, sql := range server.Received()[setUp:] {
			if word := strings.Fields(sql)[0]; word != "SET" {
				sent = append(sent, word)
			}
		}
		if got := strings.Join(sent, " "); err != nil || got != c.want || len(task.Outcome.Failures) > 0 {
			t.Errorf("%s: sent %q, want %q; error %v, failures %v", name, got, c.want, err, task.Outcome.Failures)
		}
	}
}

func TestLargeObjectsAreCreatedInOneStatement(t *testing.T) {
	create, own := task.SQL("create", sqlgen.Definition), task.SQL("own", sqlgen.Owner)
	statements := []task.Statement{create, create, own, own}
	group := func(list string) *selection.Item {
		return &selection.Item{Entry: &archive.Entry{Defn: list}, Kind: kind.BlobMetadata}
	}
	if got := condense(group("7\n8\n"), statements, true); len(got) != 1 || !strings.Contains(got[0].Request.SQL, "'{7,8}'") {
		t.Errorf("for their owner: %+v", got)
	}
	if got := condense(group("7\n8\n"), statements, false); len(got) != 3 || slices.ContainsFunc(got[1:], isDefinition) {
		t.Errorf("for another user: %+v", got)
	}
	if got := condense(group("7\n8'\n"), statements, true); got != nil {
		t.Errorf("a list that is not all numbers: %+v", got)
	}
}

func TestAMissingTablespaceFailsOnceForEachRunOfEntries(t *testing.T) {
	var items []*selection.Item
	for i, name := range []string{"good", "gone", "gone", "", "gone"} {
		items = append(items, &selection.Item{Entry: &archive.Entry{DumpID: i, Tablespace: archive.NullString{String: name, Valid: true}}})
	}
	want := Tablespaces{1: {"good", true}, 2: {"good", false}, 4: {"", true}}
	if got := PlanTablespaces(items, map[string]bool{"gone": true}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
