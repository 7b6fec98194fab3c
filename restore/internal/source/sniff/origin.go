package sniff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
)

// Origin is where some bytes came from, so that advice can be a command to paste.
type Origin struct {
	Path      string             // empty unless the input has a local path
	Directory bool               // Path is that of a directory archive
	Wrappers  []*wrapper.Wrapper // already taken off, outermost first
}

// pipeline returns a shell pipeline that unwraps the input and passes it through filters.
func (o Origin) pipeline(filters ...string) string {
	var steps []string
	file := " " + o.shellName()
	for _, w := range o.Wrappers {
		step := w.Command + file
		if file == "" && w.Member != "" {
			step = cmp.Or(w.PipeCommand, w.Command) + " -"
		}
		if w.Member != "" {
			step += " " + shellWord(w.Member)
		}
		steps, file = append(steps, step), ""
	}
	filters = slices.Clone(filters)
	filters[0] += file
	steps = append(steps, filters...)
	return strings.Join(steps, " | ")
}

// shellName is the input's path as one word of a shell command.
func (o Origin) shellName() string { return shellWord(cmp.Or(o.Path, "FILE")) }

// shellWord keeps a path from being read as an option, too.
func shellWord(path string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:@%+,-"
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if strings.Trim(path, plain) == "" {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// Unpacking returns the command that takes one more wrapper off, and restores what is inside.
func (o Origin) Unpacking(inner *wrapper.Wrapper) string {
	o.Wrappers = append(slices.Clone(o.Wrappers), inner)
	return o.Restoring()
}

// Restoring returns the command that takes the wrappers off, and restores what is inside.
func (o Origin) Restoring() string { return o.pipeline("pgrush OPTIONS") }
