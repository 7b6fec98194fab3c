// Package summary words the outcome of a restore, a verification, a comparison or a dry run.
package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/restore"
)

const (
	maxSlowest = 5
	// minSlowSeconds is the least time that puts an entry on the list of the slowest.
	minSlowSeconds = 0.5
)

// Restore is the closing summary of a restore, wrapped to width columns.
func Restore(r *restore.Report, width int) string {
	var b strings.Builder
	outcome := "Restored " + Done(r)
	switch r.Status {
	case restore.StatusErrors:
		outcome = fmt.Sprintf("Finished %s (%s with errors)", text.Count(len(r.Entries), "entry", "entries"), text.Number(len(r.Entries)-succeeded(r)))
	case restore.StatusFailed, restore.StatusInterrupted:
		outcome = "Stopped after " + Done(r)
	}
	line := fmt.Sprintf("%s and %s in %s with %s.", outcome, text.Count(r.Rows, "row", "rows"), text.Seconds(r.Seconds), text.Count(r.Jobs, "job", "jobs"))
	if r.EarlierRows > 0 {
		line += fmt.Sprintf(" Earlier runs loaded %s, which makes %s.", text.Count(r.EarlierRows, "row", "rows"), text.Number(r.Rows+r.EarlierRows))
	}
	wrap(&b, "", "", width, line)
	writeSlowest(&b, r.Entries, width)
	for _, s := range sections {
		writeSection(&b, s.title, s.lines(r), width)
	}
	return b.String()
}

func succeeded(r *restore.Report) (n int) {
	for _, e := range r.Entries {
		if !e.Failed {
			n++
		}
	}
	return n
}

// Done says how many entries succeeded, as in "12 of 40 entries".
func Done(r *restore.Report) string {
	done := succeeded(r)
	if done >= r.Selected {
		return text.Count(done, "entry", "entries")
	}
	return text.Number(done) + " of " + text.Count(r.Selected, "entry", "entries")
}

func writeSlowest(b *strings.Builder, entries []restore.EntryReport, width int) {
	var slow []restore.EntryReport
	for _, e := range entries {
		if e.Seconds >= minSlowSeconds {
			slow = append(slow, e)
		}
	}
	if len(slow) == 0 {
		return
	}
	slices.SortStableFunc(slow, func(a, b restore.EntryReport) int { return cmp.Compare(b.Seconds, a.Seconds) })
	b.WriteString("Slowest:\n")
	for _, e := range slow[:min(len(slow), maxSlowest)] {
		line := fmt.Sprintf("%8s  %s", text.Seconds(e.Seconds), text.Entry(e.EntryRef))
		if rows := " (" + text.Count(e.Rows, "row", "rows") + ", " + e.Method + ")"; e.Rows > 0 && text.Width(line+rows) <= width {
			line += rows
		}
		b.WriteString(text.Truncate(line, width) + "\n")
	}
}

func writeSection(b *strings.Builder, title string, lines []string, width int) {
	first, indent := "", ""
	if title != "" && len(lines) > 0 {
		b.WriteString(title + "\n")
		first, indent = "  ", "    "
	}
	for _, line := range lines {
		wrap(b, first, indent, width, line)
	}
}

func wrap(b *strings.Builder, first, indent string, width int, s string) {
	for _, line := range text.Wrap(s, width-len(indent)) {
		b.WriteString(first + line + "\n")
		first = indent
	}
}
