package locate

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// The type bytes of blocks:
//
//	table          1, int dumpId, chunks
//	large objects  3, int dumpId, {int oid, chunks}..., int 0
//	chunks         {int length > 0, bytes}..., int 0
const (
	tableBlock       = 1
	largeObjectBlock = 3
)

// layout is the part of an archive that never changes.
type layout struct {
	tuning tuning
	src    Source
	size   int64
	toc    *archive.TOC
	// intLen is the length of an integer with its sign byte.
	intLen int64
	blocks []*archive.Entry
	// lastLargeObjects is the last block that holds large objects, or -1.
	lastLargeObjects int
	// recorded says that the table of contents gives every block's offset.
	recorded bool
}

func newLayout(src Source, toc *archive.TOC) layout {
	a := layout{tuning: localTuning, src: src, size: src.Size(), toc: toc, intLen: int64(toc.IntSize) + 1, lastLargeObjects: -1, recorded: true}
	for _, e := range toc.Entries {
		if !e.HadDumper {
			continue
		}
		if blockType(e) == largeObjectBlock {
			a.lastLargeObjects = len(a.blocks)
		}
		a.recorded = a.recorded && e.Offset != 0
		a.blocks = append(a.blocks, e)
	}
	return a
}

func blockType(e *archive.Entry) byte {
	if kind.Of(e.Desc) == kind.Blobs {
		return largeObjectBlock
	}
	return tableBlock
}

// headerLen is the length of a block's type byte and dump ID.
func (a *layout) headerLen() int64 { return 1 + a.intLen }

// integer decodes the integer that b starts with. One that is too wide for 32
// bits comes out larger than any file.
func (a *layout) integer(b []byte) int64 {
	n := int64(binary.LittleEndian.Uint32(b[1:]))
	for _, high := range b[5:a.intLen] {
		if high != 0 {
			n = math.MaxInt64 / 2
		}
	}
	if b[0] != 0 {
		return -n
	}
	return n
}

// isHeader reports whether b starts with the header of block i.
func (a *layout) isHeader(b []byte, i int) bool {
	return int64(len(b)) >= a.headerLen() && b[0] == blockType(a.blocks[i]) &&
		a.integer(b[1:]) == int64(a.blocks[i].DumpID)
}

// probe fills as much of buf as the file holds from pos on.
func (a *layout) probe(buf []byte, pos int64) ([]byte, error) {
	if pos >= a.size {
		return nil, nil
	}
	buf = buf[:min(int64(len(buf)), a.size-pos)]
	if n, err := a.src.ReadAt(buf, pos); n < len(buf) {
		return nil, readError(pos, err)
	}
	return buf, nil
}

// peek returns n bytes at pos, or fewer at the end of the file. It reads them
// unless have, which holds bytes from pos on, is long enough.
func (a *layout) peek(pos, n int64, have []byte) ([]byte, error) {
	if int64(len(have)) >= n {
		return have[:n], nil
	}
	return a.probe(make([]byte, n), pos)
}

func readError(pos int64, cause error) error {
	return fmt.Errorf("could not read the archive at byte %d: %w", pos, cause)
}
