// Package wrapper is the table of what may surround a dump, such as the compression of shop.sql.zst
// or the encryption of shop.dump.age. A wrapper is known by its first bytes, never by the file's name.
// A new one is a row in table.
package wrapper

import (
	"context"
	"io"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/decode/inflate"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
)

// Wrapper is one layer around a dump.
type Wrapper struct {
	Name string
	// Command takes it off in a shell, for advice that can be pasted. The file's name follows it, and then any Member.
	Command, Member string
	// PipeCommand stands in for a Command that cannot read a pipe.
	PipeCommand string
	// Checksummed says that it always shows whether its content is whole.
	Checksummed bool
	// ChecksLate says that a wrong byte may show only at the end.
	ChecksLate bool
	Encrypts   bool
	// Open returns what is inside. Its errors come from Read, and it must be closed.
	Open func(context.Context, Tools, io.Reader) Content
	// OpenFile, if set, returns the same so that it can be read anywhere. The context covers all reading.
	OpenFile func(context.Context, Tools, *readahead.File) (readahead.Source, error)

	matches func(start []byte) bool
}

// Content is the inside of a wrapper.
type Content interface {
	io.Reader
	Close()
}

// Tools are what a run has for opening wrappers.
type Tools struct {
	Inflate *inflate.Pool // may be nil
	Keys    *Keys         // may be nil
	// Memory is what OpenFile's reads may hold at once.
	Memory int64
}

// Decode returns a decoder for a wrapper's stream.
func (t Tools) Decode(ctx context.Context, codec stream.Codec, packed io.Reader) Content {
	// A wrapper keeps its zstd window to the end. In the budget that entries'
	// decoders share, it would keep them waiting for ever.
	decoders := stream.NewDecoders(0)
	decoders.Inflate = t.Inflate
	return decoders.Open(ctx, codec, packed)
}

// MagicSize is how many bytes Match needs.
const MagicSize = 128

// Match returns the wrapper that starts with these bytes, or nil.
func Match(start []byte) *Wrapper {
	start = start[:min(len(start), MagicSize)]
	for _, w := range table {
		if w.matches(start) {
			return w
		}
	}
	return nil
}
