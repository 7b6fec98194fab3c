package summary

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/message"
	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/restore"
)

const (
	maxCauses = 8
	maxNames  = 3
)

// A noun names a kind of failed work in the summary, as in "3 grants". For a
// minor kind the summary names no entries.
type noun struct {
	one, many string
	minor     bool
}

var (
	loads      = noun{"load", "loads", false}
	statements = noun{"statement", "statements", false}
	drops      = noun{"drop", "drops", false}
	owners     = noun{"ownership change", "ownership changes", true}
	grants     = noun{"grant", "grants", true}
	comments   = noun{"comment", "comments", true}
)

func whatFailed(f restore.Failure) noun {
	switch {
	case f.Action == "load" && f.DataLost:
		return loads
	case f.Action == "drop":
		return drops
	case f.Action == "owner":
		return owners
	case strings.Contains(f.Entry.Type, "ACL"):
		return grants
	case f.Class == restore.ClassComment:
		return comments
	default:
		return statements
	}
}

// likeness is what the failures of a group have in common.
type likeness struct {
	class       restore.Class
	what        noun
	cause, cure string
}

type group struct {
	likeness likeness
	count    int
	names    []string // one more than is shown, if there are as many
}

// causes describes the failures that pass a test, a line for each cause. It keeps
// the order of first appearance, which puts causes before their effects.
func causes(failures []restore.Failure, wanted func(restore.Failure) bool) []string {
	var groups []*group
	byLikeness := map[likeness]*group{}
	for _, f := range failures {
		if !wanted(f) {
			continue
		}
		key := likeness{f.Class, whatFailed(f), f.Cause, f.Cure}
		g := byLikeness[key]
		if g == nil {
			// The cause may be the server's message, and that may quote the statement.
			masked := message.MaskFailure(f)
			g = &group{likeness: likeness{key.class, key.what, masked.Cause, masked.Cure}}
			byLikeness[key] = g
			groups = append(groups, g)
		}
		g.add(f)
	}
	var lines []string
	for _, g := range groups[:min(len(groups), maxCauses)] {
		lines = append(lines, g.String())
	}
	if more := len(groups) - maxCauses; more > 0 {
		lines = append(lines, "and "+text.Count(more, "more cause", "more causes"))
	}
	return lines
}

func (g *group) add(f restore.Failure) {
	g.count += 1 + f.More
	name := text.Name(f.Entry)
	if !g.likeness.what.minor && name != "" && len(g.names) <= maxNames && !slices.Contains(g.names, name) {
		g.names = append(g.names, name)
	}
}

func (g *group) String() string {
	s := text.Escape(g.likeness.cause) + ": " + text.Count(g.count, g.likeness.what.one, g.likeness.what.many) + " failed"
	if names := slices.Clone(g.names); len(names) > 0 {
		if len(names) > maxNames {
			names[maxNames] = "..."
		}
		s += " (" + strings.Join(names, ", ") + ")"
	}
	if g.likeness.cure != "" {
		s += "; " + text.Escape(g.likeness.cure)
	}
	return s
}

// Cures is what a run says of its errors where it shows no summary: a line for each cause that has a cure.
func Cures(r *restore.Report) []string {
	return causes(r.Errors, func(f restore.Failure) bool { return f.Cure != "" })
}
