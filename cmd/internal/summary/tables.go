package summary

import (
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/restore"
)

// Verification lists each data entry's rows or damage, and gives the verdict.
func Verification(r *restore.Report) string {
	var b strings.Builder
	if len(r.Entries) > 0 {
		fmt.Fprintf(&b, "%15s  %s\n", "ROWS", "DATA")
	}
	damaged := 0
	for _, e := range r.Entries {
		rows := text.Number(e.Rows)
		if e.Failed {
			rows = "DAMAGED"
			damaged++
		}
		fmt.Fprintf(&b, "%15s  %s\n", rows, text.DataName(e.EntryRef))
	}
	entries := text.Count(len(r.Entries), "data entry", "data entries")
	switch {
	case r.Status == restore.StatusOK:
		fmt.Fprintf(&b, "No damage found in %s with %s.\n", entries, text.Count(r.Rows, "row", "rows"))
	case r.Status == restore.StatusErrors && damaged == 0:
		fmt.Fprintf(&b, "Damage found in the script, after %s.\n", entries)
	case r.Status == restore.StatusErrors:
		fmt.Fprintf(&b, "Damage found in %s of %s.\n", text.Number(damaged), entries)
	}
	return b.String()
}

// Plan describes what a restore would do.
func Plan(p *restore.Plan) string {
	var b strings.Builder
	var total int64
	unsized := ""
	for _, t := range p.Tables {
		total += max(t.Bytes, 0)
		if t.Bytes < 0 {
			unsized = "at least "
		}
	}
	target := "not checked; add -d to look for what would fail or do harm"
	if p.Checked {
		target = "checked for what would fail or do harm"
	} else if p.Server != "" {
		target = "a new data directory, by " + p.Server
	}
	for _, field := range [][2]string{
		{"Archive", p.Archive},
		{"Locating", p.Locate},
		{"Reading", p.Backend},
		{"Jobs", text.Number(p.Jobs)},
		{"Entries", fmt.Sprintf("%s, of which %s with data (%s%s as stored)", text.Number(p.Entries), text.Number(len(p.Tables)), unsized, text.Bytes(total))},
		{"Space", space(p)},
		{"Done", earlierWork(p)},
		{"Target", target},
	} {
		if field[1] != "" {
			fmt.Fprintf(&b, "%-10s%s\n", field[0]+":", text.Escape(field[1]))
		}
	}
	if len(p.Tables) > 0 {
		fmt.Fprintf(&b, "\n%9s  %-13s  %s\n", "SIZE", "METHOD", "DATA")
	}
	for _, t := range p.Tables {
		size := "unknown"
		if t.Bytes >= 0 {
			size = text.Bytes(t.Bytes)
		}
		b.WriteString(planLine(size, t))
	}
	if len(p.Indexes) > 0 {
		fmt.Fprintf(&b, "\n%9s  %-13s  %s\n", "", "METHOD", "INDEX OR KEY")
	}
	for _, index := range p.Indexes {
		b.WriteString(planLine("", index))
	}
	b.WriteString("\nNothing was changed.\n")
	return b.String()
}

func planLine(size string, t restore.TablePlan) string {
	line := fmt.Sprintf("%9s  %-13s  %s", size, t.Method, text.DataName(t.Entry))
	if t.Reason != "" {
		line += " (" + text.Escape(t.Reason) + ")"
	}
	return line + "\n"
}

// earlierWork returns "" unless the plan continues from a ledger.
func earlierWork(p *restore.Plan) string {
	if p.Done == 0 {
		return ""
	}
	return fmt.Sprintf("%s with %s, by earlier runs; %s left", text.Count(p.Done, "entry", "entries"),
		text.Count(p.EarlierRows, "row", "rows"), text.Count(p.Entries-p.Done, "entry is", "entries are"))
}
