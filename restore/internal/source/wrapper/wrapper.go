// Package wrapper is the table of what may surround a dump, such as the compression of shop.sql.zst.
// A wrapper is known by its first bytes, never by the file's name. A new one is a row in table.
package wrapper

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/decode/inflate"
)

// Wrapper is one layer around a dump.
type Wrapper struct {
	Name string
	// Command takes it off in a shell, for advice that can be pasted.
	Command string
	// Checksummed says that it always shows whether its content is whole.
	Checksummed bool
	// Open returns what is inside. Its errors come from Read, and it must be closed.
	Open func(context.Context, Tools, io.Reader) Content

	// magics are the ways in which it can start.
	magics []string
}

// Content is the inside of a wrapper.
type Content interface {
	io.Reader
	Close()
}

// Tools are what a run has for opening wrappers.
type Tools struct {
	Inflate *inflate.Pool // may be nil
}

// MagicSize is how many bytes Match needs.
const MagicSize = 6

// Match returns the wrapper that starts with these bytes, or nil.
func Match(start []byte) *Wrapper {
	for _, w := range table {
		if slices.ContainsFunc(w.magics, func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }) {
			return w
		}
	}
	return nil
}
