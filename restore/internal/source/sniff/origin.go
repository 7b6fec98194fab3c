package sniff

import (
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
	for _, w := range o.Wrappers {
		steps = append(steps, w.Command)
	}
	steps = append(steps, filters...)
	steps[0] += " " + o.shellName()
	return strings.Join(steps, " | ")
}

// shellName is the input's path as one word of a shell command.
func (o Origin) shellName() string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:@%+,-"
	path := o.Path
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	switch {
	case path == "":
		return "FILE"
	case strings.Trim(path, plain) == "":
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
