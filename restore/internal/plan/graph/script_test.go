package graph_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

var update = flag.Bool("update", false, "rewrite the plans in testdata")

// TestScripts plans each case in testdata. A case is lines that describe an
// archive and its target, then "----", then the plan, then a blank line.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		want, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var cases []string
		for text := range strings.SplitSeq(strings.ReplaceAll(string(want), "\r", ""), "\n\n") {
			given, _, _ := strings.Cut(text, "----\n")
			cases = append(cases, given+"----\n"+planOf(t, given))
		}
		got := strings.Join(cases, "\n")
		if *update {
			err = os.WriteFile(file, []byte(got), 0o600)
		} else if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r", ""), got); diff != "" {
			t.Errorf("%s (go test -update rewrites it):\n%s", file, diff)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// tableFacts are what "table NAME FACT [OTHER]" can say of the target.
var tableFacts = map[string]func(w *world, t, other *catalog.Table){
	"existed":     func(w *world, t, _ *catalog.Table) { delete(w.created, t.Name) },
	"user-code":   func(_ *world, t, _ *catalog.Table) { t.UserCode = true },
	"triggers":    func(_ *world, t, _ *catalog.Table) { t.Triggers = true },
	"extension":   func(_ *world, t, _ *catalog.Table) { t.Extension = true },
	"unique":      func(_ *world, t, _ *catalog.Table) { t.Unique = true },
	"foreign":     func(_ *world, t, _ *catalog.Table) { t.Kind = 'f' },
	"no-truncate": func(_ *world, t, _ *catalog.Table) { t.Truncatable = false },
	"fixed-query": func(_ *world, t, _ *catalog.Table) { t.QueryIsFixed = true },
	"check-c1":    func(_ *world, t, _ *catalog.Table) { t.Constraints = []string{"c1"} },
	"references": func(_ *world, t, other *catalog.Table) {
		t.References, other.Referenced = append(t.References, other), true
	},
	"partition-of": func(_ *world, t, root *catalog.Table) {
		root.Kind = catalog.Partitioned
		catalog.Inherit(t, root)
	},
}

func planOf(t *testing.T, given string) string {
	w, sizes := newWorld(), map[sqltext.Name]int64{}
	bytes := func(text string) int64 {
		n, err := humanize.ParseBytes(text)
		if err != nil {
			t.Fatal(err)
		}
		return int64(n)
	}
	for line := range strings.Lines(given) {
		switch words := strings.Fields(line); words[0] {
		case "#":
		case "jobs":
			w.policy.Jobs = int(bytes(words[1]))
		case "version":
			w.catalog.Major = int(bytes(words[1]))
		case "split":
			w.policy.Split = bytes(words[1])
		case "size":
			sizes[w.table(words[1]).Name] = bytes(words[2])
		case "table":
			other := words[1]
			if len(words) > 3 {
				other = words[3]
			}
			tableFacts[words[2]](w, w.table(words[1]), w.table(other))
		case "database":
			facts := map[string]*bool{"functions": &w.catalog.Functions, "event-triggers": &w.catalog.EventTriggers, "publications": &w.catalog.Publications}
			*facts[words[1]] = true
		default:
			w.add(strings.Split(line, ",")...)
		}
	}
	return describe(w, w.plan(t), sizes)
}

// describe gives a line for each step: what it is, what it waits for, what it claims, and how it loads.
func describe(w *world, g *graph.Graph, sizes map[sqltext.Name]int64) string {
	numbers, after := map[*graph.Step]int{}, map[*graph.Step][]int{}
	var plan strings.Builder
	for _, step := range g.Steps {
		passedOn := after[step]
		if step.Action != graph.Join {
			numbers[step] = len(numbers) + 1
			passedOn = []int{numbers[step]}
			fmt.Fprintf(&plan, "%d %s\n", numbers[step], describeStep(w, step, after[step], sizes[step.Item.Relation()]))
		}
		for _, next := range step.Next {
			after[next] = append(after[next], passedOn...)
		}
	}
	return plan.String()
}

func describeStep(w *world, step *graph.Step, after []int, size int64) string {
	substeps := []string{w.entries[step.Item.DumpID-1]}
	if step.Action == graph.Reload {
		substeps[0] += " again, if it failed a check"
	}
	if step.Action == graph.Build {
		substep := step.Expansion.Substeps[step.Substep]
		substeps[0] = fmt.Sprintf("%q", substep.SQL)
		if substep.Undo != "" {
			substeps[0] += fmt.Sprintf(", undone by %q", substep.Undo)
		}
	}
	slices.Sort(after)
	if len(after) > 0 {
		substeps = append(substeps, "after "+strings.Trim(fmt.Sprint(slices.Compact(after)), "[]"))
	}
	if step.Barrier {
		substeps = append(substeps, "barrier")
	}
	for _, claim := range step.Claims {
		substeps = append(substeps, fmt.Sprintf("%s lock %d", map[bool]string{true: "holds", false: "shares"}[claim.Exclusive], claim.Lock))
	}
	if size > 0 && step.Action == graph.Load {
		method, reason := w.policy.Choose(step.Load, graph.Estimate{Bytes: size, Unsent: size, IdleWorker: true})
		substeps = append(substeps, fmt.Sprintf("%s (%s)", method, reason))
	}
	return strings.Join(substeps, "; ")
}
