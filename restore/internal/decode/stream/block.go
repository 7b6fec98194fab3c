package stream

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// The type bytes of a custom archive's blocks.
const (
	tableBlock       = 1
	largeObjectBlock = 3
)

// Block reads one data block of a custom archive:
//
//	table:         byte 1, dump ID, chunks
//	large objects: byte 3, dump ID, { OID, chunks }..., 0
//	chunks:        { length, bytes }..., 0
//
// Read gives the chunks' payload, and io.EOF at their terminator.
type Block struct {
	DumpID       int
	LargeObjects bool

	in       *Cursor
	intSize  int
	left     int64 // unread bytes of the current chunk
	inChunks bool  // the chunks' terminator is still to come
	ended    bool  // the cursor is at the end of the block
}

// OpenBlock reads the header of the block at in.
func OpenBlock(in *Cursor, intSize int) (*Block, error) {
	header, err := in.Peek(2 + intSize)
	if err != nil {
		return nil, cutIfEOF(err)
	}
	kind := header[0]
	if kind != tableBlock && kind != largeObjectBlock {
		return nil, diag.Damagef("found the bytes % x where a data block should start", header[:2+intSize])
	}
	in.used++
	id, err := in.Int(intSize)
	if err != nil {
		return nil, err
	}
	return &Block{
		DumpID: int(id), LargeObjects: kind == largeObjectBlock,
		in: in, intSize: intSize, inChunks: kind == tableBlock,
	}, nil
}

// Read joins as many chunks as fit in p.
func (b *Block) Read(p []byte) (int, error) {
	n := 0
	for b.inChunks {
		if b.left == 0 && b.intSize == 4 {
			read, written := joinChunks(p[n:], b.in.piece[b.in.used:])
			b.in.used += read
			n += written
		}
		if n == len(p) {
			return n, nil
		}
		piece, err := b.step(int64(len(p) - n))
		if err != nil {
			return n, err
		}
		n += copy(p[n:], piece)
	}
	return n, io.EOF
}

// shortHeaderSize is that of a chunk header with 4-byte integers: a sign byte and a length.
const shortHeaderSize = 5

// wholeChunk returns the length of the chunk whose header is at src[at:]. It
// returns 0 or less if that is a terminator, is invalid, or does not lie whole in src.
func wholeChunk(src []byte, at int) int {
	if len(src)-at < 8 {
		return 0
	}
	header := binary.LittleEndian.Uint64(src[at:])
	length := int(int32(header >> 8))
	if byte(header) != 0 || length > len(src)-at-shortHeaderSize {
		return 0
	}
	return length
}

// joinChunks copies the payload of the whole chunks at the start of src. An
// uncompressed archive has a chunk for each row, so this is the hot loop.
func joinChunks(dst, src []byte) (read, written int) {
	for {
		length := wholeChunk(src, read)
		if length <= 0 || length > len(dst)-written {
			return read, written
		}
		read += shortHeaderSize
		copy(dst[written:], src[read:read+length])
		read += length
		written += length
	}
}

// step consumes a chunk header, or else up to limit bytes of payload.
func (b *Block) step(limit int64) ([]byte, error) {
	if b.left > 0 {
		piece, err := b.in.Take(min(b.left, limit))
		b.left -= int64(len(piece))
		return piece, cutIfEOF(err)
	}
	length, err := b.in.Int(b.intSize)
	switch {
	case err != nil:
		return nil, err
	case length < 0:
		b.in.used -= 1 + b.intSize // so that the error sticks, and has the header's offset
		return nil, diag.Damagef("a chunk claims a length of %d", length)
	case length == 0:
		b.inChunks, b.ended = false, !b.LargeObjects
	}
	b.left = length
	return nil, nil
}

func (b *Block) skipChunks() error {
	for b.inChunks {
		if b.left == 0 && b.intSize == 4 {
			b.in.used += measureChunks(b.in.piece[b.in.used:])
		}
		if _, err := b.step(b.left); err != nil {
			return err
		}
	}
	return nil
}

// measureChunks returns the size of the whole chunks at the start of src, headers included.
func measureChunks(src []byte) (size int) {
	for {
		length := wholeChunk(src, size)
		if length <= 0 {
			return size
		}
		size += shortHeaderSize + length
	}
}

// NextObject skips what is unread of the current large object and starts the
// next. It returns io.EOF at the end of the block.
func (b *Block) NextObject() (oid uint32, err error) {
	if err := b.skipChunks(); err != nil {
		return 0, err
	}
	if b.ended {
		return 0, io.EOF
	}
	value, err := b.in.Int(b.intSize)
	if err != nil {
		return 0, err
	}
	if value == 0 {
		b.ended = true
		return 0, io.EOF
	}
	b.inChunks = true
	return uint32(value), nil // OIDs from 2^31 up are stored as negative numbers
}

// Skip moves the cursor to the end of the block.
func (b *Block) Skip() error {
	for {
		_, err := b.NextObject()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
