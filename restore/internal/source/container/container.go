// Package container says what the ways of packing an archive have in common.
//
// A custom file, a directory, a tar and a pipe each find an entry's stored
// bytes in their own way, but all are decoded alike. So each is a [Container]
// in a package of its own, which yields an entry's streams as [Payloads] and knows
// nothing of what they hold.
package container

import (
	"context"
	"io"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// A Container finds the stored bytes of entries. It is safe for concurrent
// use, and is given only entries that have data.
type Container interface {
	// Expect replaces the order in which entries are prefetched.
	Expect(ctx context.Context, entries []*archive.Entry) error
	// Locate starts to learn the entries' sizes, and returns at once.
	Locate(entries []*archive.Entry)
	// Size returns an entry's stored size, if that is known by now. Progress
	// asks often, so it makes no system call and takes no lock.
	Size(e *archive.Entry) (int64, bool)
	// AwaitSizes waits until Size knows all that it ever will about entries.
	// It fails only with ctx: damage is for Open to report.
	AwaitSizes(ctx context.Context, entries []*archive.Entry) error
	// Method says in words how entries are found.
	Method() string
	// Open starts to read an entry. The context covers all of its reading.
	Open(ctx context.Context, e *archive.Entry, watch Watcher) (Payloads, error)
	Close()
}

// Options is what a container has to work with.
type Options struct {
	// Life ends the network reads that no caller's context covers.
	Life     context.Context
	Pool     *readahead.Pool
	Decoders *stream.Decoders
	Origin   sniff.Origin
	// Remote says that each read waits for a network, so that a few large or
	// simultaneous reads beat many small ones in turn.
	Remote      bool
	ExactLocate bool
	Info, Warn  func(string)
}

// Payloads yields the streams of one entry.
type Payloads interface {
	// Next abandons the current payload. After the last one it makes the
	// container's own checks, and returns io.EOF if they pass.
	Next() (*Payload, error)
	// Position is the offset that reading has reached, or -1. The file is
	// empty unless the offset counts within one file of a directory.
	Position() (file string, offset int64)
	Close()
}

// A Payload is one independently compressed stream: a table's data, or one large object.
type Payload struct {
	In    *stream.Cursor // the stored bytes
	Body  io.Reader      // reads the stream from In, without framing
	Codec stream.Codec
	OID   uint32 // of a large object
	// In.Offset() minus Origin is how many stored bytes the entry has consumed.
	Origin int64
}

// A Watcher wraps each source of an entry's bytes, to time the waits for it.
type Watcher func(stream.Source) stream.Source

// HoldsObjects reports whether an entry's data is large objects, and not one stream.
func HoldsObjects(e *archive.Entry) bool { return kind.Of(e.Desc) == kind.Blobs }

// AtEnd reports a clean end. An error that only wraps io.EOF is a failure.
func AtEnd(err error) bool { return err == io.EOF } //nolint:errorlint // see above
