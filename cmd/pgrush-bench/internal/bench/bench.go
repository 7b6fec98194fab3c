// Package bench times pgrush beside pg_restore, and prints the figures as Markdown tables.
//
// A suite is a table, and each of its cases measures one row. A case races
// contenders: commands that take turns, and whose results must be equal. Programs
// are driven only as processes, so a figure includes everything that a user
// would wait for.
//
// Each suite is a file named suite_NAME.go, which registers itself.
// suite_buffered.go is a short example.
//
// What the figures mean, beyond the method in docs/performance.md:
//
//   - A cold archive is evicted from the page cache. A hypervisor's cache stays warm.
//   - CPU time is the client's. Peak memory is that of its largest process. Linux counts
//     the benchmark's own size into a child's peak, so "≤" marks one that may be ours.
//   - The CPU floor is the server's and pgrush's CPU time, divided by the cores. When it
//     nears the whole time, only less work can make a restore faster.
//   - The disk suites run in this process, so they use the x/sys ring driver.
//
// Waking the WAL writer with an empty commit every 10 ms was measured with --against. At
// -j2 it was 0.99 to 1.04 times as fast, which is not worth its transaction ids and log lines.
package bench

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

// Suite is one table.
type Suite struct {
	Name    string
	Title   string
	columns []string // the first holds each case's label
	cases   []benchCase
	charted bool // its ratios to pg_restore appear in the chart
	anyPeer bool // another pgrush can take pg_restore's place

	runs map[string]int // by case, where the command line gave a count
}

type benchCase struct {
	name    string // selects it, as suite/name
	label   string
	needs   []workload.Archive
	measure func(context.Context, *Session) (row, error)
}

var registered = map[string]func() Suite{}

// register adds a suite. Call it from an init function.
func register(suite func() Suite) { registered[suite().Name] = suite }

// All lists the suites by name, which is the order in which they run.
func All() []Suite {
	var suites []Suite
	for _, name := range slices.Sorted(maps.Keys(registered)) {
		suites = append(suites, registered[name]())
	}
	return suites
}

// Rows lists the names of the suite's rows.
func (b Suite) Rows() []string {
	names := make([]string, len(b.cases))
	for i, c := range b.cases {
		names[i] = c.name
	}
	return names
}

// Select keeps the suites and rows that are chosen, as "locate" or "locate/gzip".
// A choice may end in a run count, as in "locate:5". No choices keeps all.
func Select(choices []string) ([]Suite, error) {
	if len(choices) == 0 {
		return All(), nil
	}
	chosen, err := parseChoices(choices)
	if err != nil {
		return nil, err
	}
	unknown := maps.Clone(chosen)
	var selected []Suite
	for _, suite := range All() {
		all := suite.cases
		suite.cases, suite.runs = nil, map[string]int{}
		for _, c := range all {
			for _, name := range []string{suite.Name + "/" + c.name, suite.Name} {
				delete(unknown, name)
				runs, isChosen := chosen[name]
				if _, added := suite.runs[c.name]; isChosen && !added {
					suite.cases, suite.runs[c.name] = append(suite.cases, c), runs
				}
			}
		}
		if len(suite.cases) > 0 {
			selected = append(selected, suite)
		}
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("no suite or row is named %q; \"pgrush-bench list\" gives the names", strings.Join(slices.Sorted(maps.Keys(unknown)), ","))
	}
	return selected, nil
}

// parseChoices maps each name to its run count, or to 0 if it has none.
func parseChoices(choices []string) (map[string]int, error) {
	chosen := map[string]int{}
	for _, choice := range choices {
		name, count, hasCount := strings.Cut(choice, ":")
		runs, err := strconv.Atoi(count)
		if hasCount && (err != nil || runs < 1) {
			return nil, fmt.Errorf("the run count in %q must be a number from 1", choice)
		}
		chosen[name] = runs
	}
	return chosen, nil
}

// Archives lists what the suites read, with repeats.
func Archives(suites []Suite) []workload.Archive {
	var archives []workload.Archive
	for _, suite := range suites {
		for _, c := range suite.cases {
			archives = append(archives, c.needs...)
		}
	}
	return archives
}
