package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// event is one line of "go test -json".
type event struct {
	Action, Package, Test, Output string
}

type testID struct{ pkg, name string }

// tally prints the output that matters, and counts tests and subtests.
// A test that runs again under other build tags counts once.
type tally struct {
	out     io.Writer
	verbose bool
	running map[testID][]string // the output of each test so far
	passed  map[testID]bool
	failed  map[testID]bool
	skipped map[testID]string // the reason
}

func newTally(out io.Writer, verbose bool) *tally {
	return &tally{
		out: out, verbose: verbose, running: map[testID][]string{},
		passed: map[testID]bool{}, failed: map[testID]bool{}, skipped: map[testID]string{},
	}
}

func (t *tally) read(events io.Reader) error {
	lines := bufio.NewReader(events)
	for {
		line, err := lines.ReadBytes('\n')
		var e event
		if json.Unmarshal(line, &e) != nil {
			e = event{Output: string(line)}
		}
		t.add(e)
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (t *tally) add(e event) {
	if e.Test == "" {
		t.addPackageEvent(e)
		return
	}
	id := testID{e.Package, e.Test}
	switch e.Action {
	case "output":
		if t.verbose {
			fmt.Fprint(t.out, e.Output)
		}
		if !strings.HasPrefix(e.Output, "=== ") {
			t.running[id] = append(t.running[id], e.Output)
		}
		return
	case "pass":
		t.passed[id] = true
	case "skip":
		t.skipped[id] = skipReason(t.running[id])
	case "fail":
		t.failed[id] = true
		t.printOutput(id)
	default:
		return
	}
	delete(t.running, id)
}

func (t *tally) addPackageEvent(e event) {
	if e.Action == "fail" {
		// After a panic or a timeout, the evidence is in tests that never ended.
		for id := range t.running {
			if id.pkg == e.Package {
				t.printOutput(id)
				delete(t.running, id)
			}
		}
	}
	if e.Output != "PASS\n" && !strings.HasSuffix(e.Output, "[no test files]\n") {
		fmt.Fprint(t.out, e.Output)
	}
}

func (t *tally) printOutput(id testID) {
	if !t.verbose {
		fmt.Fprint(t.out, strings.Join(t.running[id], ""))
	}
}

var loggedLine = regexp.MustCompile(`^\s+\S+\.go:\d+: (.*)`)

// skipReason returns a test's last message, up to its first colon.
func skipReason(output []string) string {
	for _, line := range slices.Backward(output) {
		if match := loggedLine.FindStringSubmatch(line); match != nil {
			reason, _, _ := strings.Cut(match[1], ": ")
			return reason
		}
	}
	return "no reason given"
}

// lastLine sums up all runs. They can fail without a failed test, as when a package does not compile.
func (t *tally) lastLine(succeeded bool) string {
	verdict := "PASS"
	if !succeeded {
		verdict = "FAIL"
	}
	line := fmt.Sprintf("%s: %d tests passed, %d failed, %d skipped", verdict, len(t.passed), len(t.failed), len(t.skipped))
	counts := map[string]int{}
	for _, reason := range t.skipped {
		counts[reason]++
	}
	reasons := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	for i, reason := range reasons {
		reasons[i] = fmt.Sprintf("%d: %s", counts[reason], reason)
	}
	if len(reasons) > 0 {
		line += " (" + strings.Join(reasons, "; ") + ")"
	}
	return line
}
