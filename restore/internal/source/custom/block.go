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

// blockPayloads yields the streams in one block.
type blockPayloads struct {
	block   *stream.Block
	payload container.Payload
	started bool
	finish  func() error // the container's checks, once the block has ended
	release func()
}

// newBlockPayloads takes a block whose header, at offset start, has just been read from in.
func newBlockPayloads(toc *archive.TOC, e *archive.Entry, block *stream.Block, in *stream.Cursor, start int64) (*blockPayloads, error) {
	if block.DumpID != e.DumpID {
		return nil, diag.Damagef("the block at byte %d belongs to entry %d", start, block.DumpID)
	}
	if block.LargeObjects != container.HoldsObjects(e) {
		return nil, diag.Damagef("the block at byte %d is of the wrong kind", start)
	}
	return &blockPayloads{block: block, payload: container.Payload{In: in, Body: block, Codec: stream.Codec(toc.Compression), Origin: start}}, nil
}

func (b *blockPayloads) Next() (_ *container.Payload, err error) {
	if !b.started && !b.block.LargeObjects {
		b.started = true
		return &b.payload, nil
	}
	b.payload.OID, err = b.block.NextObject()
	if errors.Is(err, io.EOF) {
		if err := b.finish(); err != nil {
			return nil, err
		}
	}
	return &b.payload, err
}

func (b *blockPayloads) Position() (string, int64) { return "", b.payload.In.Offset() }
func (b *blockPayloads) Close()                    { b.release() }
