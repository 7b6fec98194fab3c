package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/restore"
)

const notCompared = "not-compared"

// Comparison says what differs and what was not compared, wrapped to width columns.
func Comparison(r *restore.Report, width int) string {
	var b strings.Builder
	c := r.Comparison
	writeRowDifferences(&b, c)
	var others, gaps []string
	for _, o := range c.Objects {
		line := text.Escape(o.Type + " " + strings.Join(slices.DeleteFunc([]string{o.Schema, o.Table, o.Name}, func(s string) bool { return s == "" }), "."))
		if o.Result == notCompared {
			gaps = append(gaps, line+": "+text.Escape(o.Detail))
			continue
		}
		if line += " is " + o.Result; o.Detail != "" {
			line += ": " + text.Escape(o.Detail)
		}
		others = append(others, line)
	}
	equal := 0
	for _, t := range c.Tables {
		switch t.Result {
		case notCompared:
			gaps = append(gaps, text.Escape("table "+t.Schema+"."+t.Name+": "+t.Detail))
		case "equal":
			equal++
		}
	}
	if objects := c.LargeObjects; objects != nil && objects.Result == notCompared {
		gaps = append(gaps, "large objects: "+text.Escape(objects.Detail))
	}
	writeSection(&b, "Definitions and sequences that differ:", others, width)
	writeSection(&b, "NOT COMPARED:", gaps, width)
	if len(c.Commands)+len(c.Cautions) > 0 {
		b.WriteString("To put back what is missing:\n")
	}
	for _, command := range c.Commands {
		b.WriteString("  " + text.Escape(command) + "\n")
	}
	for _, caution := range c.Cautions {
		wrap(&b, "  ", "    ", width, text.Escape(caution))
	}
	verdict := map[string]string{"equal": "No difference found.", "different": "The database differs from the dump.", "incomplete": "The comparison is incomplete."}[c.Result]
	wrap(&b, "", "", width, fmt.Sprintf("%s The rows of %s of %s are equal; %s were read from the dump in %s.",
		verdict, text.Number(equal), text.Count(len(c.Tables), "table", "tables"), text.Count(r.Rows, "row", "rows"), text.Seconds(r.Seconds)))
	wrap(&b, "", "", width, "A comparison does not look at "+text.Escape(strings.Join(c.Ignored, ", "))+".")
	return b.String()
}

func writeRowDifferences(b *strings.Builder, c *restore.Comparison) {
	const columns = "%13s %13s %13s  %s\n"
	write := func(t restore.TableComparison, name string) {
		if t.Result != "different" {
			return
		}
		if b.Len() == 0 {
			fmt.Fprintf(b, columns, "MISSING", "ADDED", "CHANGED", "ROWS OF")
		}
		if len(t.Key) == 0 {
			name += " (no key, so a changed row is missing and added)"
		}
		fmt.Fprintf(b, columns, text.Number(t.Missing), text.Number(t.Added), text.Number(t.Changed), text.Escape(name))
	}
	for _, t := range c.Tables {
		write(t, t.Schema+"."+t.Name)
	}
	if objects := c.LargeObjects; objects != nil {
		write(*objects, "large objects ("+objects.Detail+")")
	}
}
