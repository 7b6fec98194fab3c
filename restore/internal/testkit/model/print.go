package model

import (
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
)

// shownShare is the part of the total, one in so many, from which a step gets a line of its own.
const shownShare = 200

// String gives the critical path, a step to a line: its start, its length and its name.
func (p Prediction) String() string {
	var text strings.Builder
	hidden := 0
	for _, span := range p.CriticalPath {
		length := span.End - span.Start
		if length < p.Total/shownShare {
			hidden++
			continue
		}
		fmt.Fprintf(&text, "%8.3f s  +%.3f s  %s\n", span.Start.Seconds(), length.Seconds(), span.name())
	}
	if hidden > 0 {
		fmt.Fprintf(&text, "  and %d short steps\n", hidden)
	}
	return text.String()
}

func (span *Span) name() string {
	step := span.Step
	name := fmt.Sprintf("%s %q", step.Item.Desc, step.Item.Tag)
	switch {
	case step.Action == graph.Build:
		return fmt.Sprintf("%s, part %d of %d", name, step.Part+1, len(step.Expansion.Parts))
	case span.Streams > 1:
		return fmt.Sprintf("%s, on %d connections", name, span.Streams)
	case step.Barrier:
		return name + ", a barrier"
	}
	return name
}
