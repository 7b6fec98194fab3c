package progress

import (
	"fmt"
	"strings"
	"time"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/restore"
)

// view is a snapshot and the rate at which its bytes are growing.
type view struct {
	restore.Progress
	bytesPerSecond int64
}

// fraction is the share of the whole run that is done, or negative if that is
// unknown. Time is the best measure, since index builds read no bytes.
func (v view) fraction() float64 {
	switch {
	case v.Remaining > 0:
		return v.Elapsed.Seconds() / (v.Elapsed + v.Remaining).Seconds()
	case v.Phase == restore.PhaseFinishing:
		return 1
	case v.TotalBytes > 0 && v.Bytes < v.TotalBytes:
		return float64(v.Bytes) / float64(v.TotalBytes)
	default:
		return -1
	}
}

func percent(fraction float64) string {
	if fraction >= 0 {
		return fmt.Sprintf("%d%%", int(min(fraction, 1)*100))
	}
	return ""
}

func (v view) clock() string {
	if v.Remaining <= 0 {
		return text.Clock(v.Elapsed)
	}
	return text.Clock(v.Elapsed) + ", " + text.Clock(max(v.Remaining, time.Second)) + " left"
}

// facts lists the figures, most useful first.
func (v view) facts() []string {
	var facts []string
	if v.TotalBytes > 0 {
		facts = append(facts, text.Bytes(v.Bytes)+" of "+text.Bytes(v.TotalBytes))
	} else if v.Bytes > 0 {
		facts = append(facts, text.Bytes(v.Bytes))
	}
	if v.bytesPerSecond > 0 {
		facts = append(facts, text.Bytes(v.bytesPerSecond)+"/s")
	}
	if v.Limit != "" {
		facts = append(facts, "limit: "+string(v.Limit))
	}
	if v.Rows > 0 {
		facts = append(facts, text.Count(v.Rows, "row", "rows"))
	}
	if v.TotalEntries > 0 {
		facts = append(facts, text.Number(v.Entries)+"/"+text.Number(v.TotalEntries)+" entries")
	}
	return facts
}

// plain is the one line that a log gets.
func (v view) plain() string {
	head := strings.TrimSpace(string(v.Phase) + " " + percent(v.fraction()))
	return "pgrush: " + strings.Join(append([]string{head, v.clock()}, v.facts()...), ", ") + "\n"
}

// frame lays the view out in at most height lines of at most width columns.
func (v view) frame(width, height int) []string {
	lines := append([]string{v.headline(width)}, text.Pack(v.facts(), "  ", width)...)
	lines = append(lines, v.workerLines(width, height-len(lines))...)
	lines = lines[:min(len(lines), max(height, 1))]
	for i, line := range lines {
		lines[i] = text.Truncate(strings.TrimRight(line, " "), width)
	}
	return lines
}

func (v view) headline(width int) string {
	const minBar, maxBar = 6, 40
	phase, fraction := fmt.Sprintf("%-9s ", v.Phase), v.fraction()
	if fraction < 0 {
		return phase + v.clock()
	}
	tail := fmt.Sprintf("%4s  %s", percent(fraction), v.clock())
	cells := min(width-len(phase)-len(tail)-len("[] "), maxBar)
	if cells < minBar {
		return phase + tail
	}
	full := int(min(fraction, 1) * float64(cells))
	return phase + "[" + strings.Repeat("=", full) + strings.Repeat(" ", cells-full) + "] " + tail
}

// workerLines gives every worker a line if there is room, and otherwise as
// many of the busy ones as fit.
func (v view) workerLines(width, room int) []string {
	crowded := len(v.Workers) > room
	var lines []string
	hiddenBusy := 0
	for i, w := range v.Workers {
		idle := w.Entry == (restore.EntryRef{})
		switch {
		case crowded && idle:
		case crowded && len(lines) >= room-1:
			hiddenBusy++
		default:
			label := fmt.Sprintf("%*d ", len(fmt.Sprint(len(v.Workers)))+1, i+1)
			lines = append(lines, label+workerLine(w, width-len(label)))
		}
	}
	if crowded {
		lines = append(lines, fmt.Sprintf(" and %d more, %d busy", len(v.Workers)-len(lines), hiddenBusy))
	}
	return lines
}

func workerLine(w restore.WorkerProgress, width int) string {
	const stepColumns, maxLine = 22, 100
	if w.Entry == (restore.EntryRef{}) {
		return "idle"
	}
	name := text.DataName(w.Entry)
	tail := fmt.Sprintf(" %4s %5s", percent(w.Fraction), text.Clock(w.Elapsed))
	if width >= 3*stepColumns {
		// The server words a phase as "building index: scanning table".
		step := strings.TrimPrefix(w.Step, "building index: ")
		tail = "  " + text.Fit(text.Escape(step), stepColumns) + tail
	} else if text.Width(name+tail) > width {
		name = text.Escape(w.Entry.Name)
	}
	return text.Fit(name, min(width, maxLine)-text.Width(tail)) + tail
}
