package locate

import (
	"encoding/binary"
	"errors"
	"runtime"
)

var (
	errOvertaken = errors.New("a reader has found the boundary first")
	errTooCostly = errors.New("measuring the block would read it")
)

// task is the walker's place.
type task struct {
	block int   // the last block whose start is known
	start int64 // where it starts
	epoch int
}

// walker follows the framing from one boundary to the next. It belongs to one
// goroutine, and meets the Locator only in report.
type walker struct {
	*layout
	owner *Locator
	task
	goal, optionalGoal int
	exact              bool
	found              []int64 // starts not yet reported; the last is that of block
	guessed            bool

	window
	scouts scouts

	landing       excerpt // what a gallop read last
	landingBuffer []byte
	margin        []byte // see nearLargeObject
}

func newWalker(l *Locator) *walker {
	w := &walker{layout: &l.layout, owner: l}
	w.scouts.layout = w.layout
	return w
}

// walk finds boundaries until none that was asked for is left.
func (w *walker) walk() error {
	w.jumpTo(w.start)
	if err := w.checkRange(w.block, w.start); err != nil {
		return err
	}
	if err := w.header(w.block, w.start); err != nil {
		return err
	}
	for w.block < max(w.goal, w.optionalGoal) && w.block+1 < len(w.blocks) {
		skip := w.chunks
		if blockType(w.blocks[w.block]) == largeObjectBlock {
			skip = w.largeObjects
		}
		end, err := skip(w.start + w.headerLen())
		if err != nil {
			return err
		}
		if err := w.header(w.block+1, end); err != nil {
			return err
		}
		w.block, w.start, w.found = w.block+1, end, append(w.found, end)
	}
	return nil
}

// header checks that block i starts at pos.
func (w *walker) header(i int, pos int64) error {
	b, err := w.view(pos, w.headerLen())
	if err == nil && !w.isHeader(b, i) {
		return w.missingHeader(i, pos, b)
	}
	return err
}

func (w *walker) integerAt(pos int64) (int64, error) {
	b, err := w.view(pos, w.intLen)
	if err != nil {
		return 0, err
	}
	if int64(len(b)) < w.intLen {
		return 0, w.cutShort("the file ends inside %s", w.name(w.block))
	}
	return w.integer(b), nil
}

// largeObjects returns the end of the objects that start at pos.
func (w *walker) largeObjects(pos int64) (int64, error) {
	for {
		oid, err := w.integerAt(pos)
		pos += w.intLen
		if err != nil || oid == 0 {
			return pos, err
		}
		pos, err = w.chunks(pos)
		if err != nil {
			return 0, err
		}
	}
}

// chunks returns the position after the terminator of the chunks that start at pos.
func (w *walker) chunks(pos int64) (int64, error) {
	mayGallop := !w.exact && blockType(w.blocks[w.block]) == tableBlock
	var r chunkRun
	for {
		if w.intLen == 5 && w.holds(pos, 5) {
			if skipped, count := skipShortChunks(w.bytes[pos-w.base:]); count > 0 {
				pos += int64(skipped)
				w.passed += int64(count)
				r.count = 0
			}
		}
		if mayGallop && r.count > 1 && !w.holds(pos, w.intLen) {
			if end, err := w.gallop(&r, pos); end != 0 || err != nil {
				return end, err
			}
		}
		length, err := w.integerAt(pos)
		switch {
		case err != nil || length == 0:
			return pos + w.intLen, err
		case length < 0:
			return 0, damagedAt(pos, "%s has a chunk of length %d", w.name(w.block), length)
		case length > w.size-pos-w.intLen:
			return 0, w.cutShort("the file ends inside %s, whose chunk at byte %d claims %d bytes", w.name(w.block), pos, length)
		}
		r.add(length)
		w.passed++
		pos += w.intLen + length
	}
}

// skipShortChunks is the inner loop of a sweep, where a chunk is one row. It
// passes over the chunks too short to gallop over whose headers are in b, and
// returns how far that is, which may be beyond b.
func skipShortChunks(b []byte) (offset, count int) {
	// Each header's place depends on the one before, so bytes fresh from the
	// disk would miss the CPU's cache one at a time. Touching those ahead
	// overlaps the fetches; see BenchmarkSkipShortChunks.
	const touchAhead, cacheLine = 2 << 10, 64
	var touched byte
	for offset < len(b)-4 {
		if ahead := offset + touchAhead; ahead < len(b)-cacheLine {
			touched |= b[ahead] | b[ahead+cacheLine]
		}
		header := b[offset : offset+5]
		length := binary.LittleEndian.Uint32(header[1:])
		if header[0] != 0 || length-1 >= minGallopChunk-1 {
			break
		}
		offset += 5 + int(length)
		count++
	}
	runtime.KeepAlive(touched)
	return offset, count
}
