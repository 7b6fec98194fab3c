// Package custom is the container of pg_dump's custom format, in which each
// entry's data is one block of a single file.
//
// A block does not state its length, and a dump that was piped records no
// offsets. [File] serves a file that can be read anywhere: it has package
// locate find the blocks, and queues them for prefetching as they are found.
// [Stream] serves a pipe, by skipping from block to block.
package custom

import (
	"errors"
	"io"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/container"
)

// blockParts yields the streams in one block.
type blockParts struct {
	block   *stream.Block
	part    container.Part
	started bool
	finish  func() error // the container's checks, once the block has ended
	release func()
}

// newBlockParts takes a block whose header, at offset start, has just been read from in.
func newBlockParts(toc *archive.TOC, e *archive.Entry, block *stream.Block, in *stream.Cursor, start int64) (*blockParts, error) {
	if block.DumpID != e.DumpID {
		return nil, diag.Damagef("the block at byte %d belongs to entry %d", start, block.DumpID)
	}
	if block.LargeObjects != container.HoldsObjects(e) {
		return nil, diag.Damagef("the block at byte %d is of the wrong kind", start)
	}
	return &blockParts{block: block, part: container.Part{In: in, Body: block, Codec: stream.Codec(toc.Compression), Origin: start}}, nil
}

func (b *blockParts) Next() (_ *container.Part, err error) {
	if !b.started && !b.block.LargeObjects {
		b.started = true
		return &b.part, nil
	}
	b.part.OID, err = b.block.NextObject()
	if errors.Is(err, io.EOF) {
		if err := b.finish(); err != nil {
			return nil, err
		}
	}
	return &b.part, err
}

func (b *blockParts) Position() (string, int64) { return "", b.part.In.Offset() }
func (b *blockParts) Close()                    { b.release() }
