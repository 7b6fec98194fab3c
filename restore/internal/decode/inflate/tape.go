package inflate

import (
	"errors"
	"io"
	"slices"
	"sync"
	"time"
)

// segment is a stretch of the source, and the whole blocks that were found in it.
// It holds the start of the next segment too, where its last block ends.
type segment struct {
	offset   int64 // in the source
	size     int
	replayed bool
	parser   *parser
	parsing  sync.WaitGroup
}

// startBit and endBit count from the start of the source. They are valid once parsing is done.
func (p *segment) startBit() int64 { return p.offset*8 + int64(p.parser.start) }
func (p *segment) endBit() int64   { return p.offset*8 + int64(p.parser.end.bit) }

// tally is what a tape has met with since the pace was last judged.
type tally struct {
	hadSegments      bool
	sourceTime       time.Duration
	replayed, wasted int // segments
}

// tape is the source, with the segments that were read ahead in front of it.
// With no segments it passes reads straight through.
type tape struct {
	source io.Reader
	err    error // what ended the source
	pool   *Pool

	segments []*segment // in order, with no gap; the last reaches to end
	offset   int64      // of the next Read
	end      int64      // how much the source has given
	// paused stops the library, whose reads beyond the segments would drop them.
	paused bool

	loaded int
	tally  tally
}

var errPaused = errors.New("inflate: the tape is paused")

func (t *tape) Read(p []byte) (int, error) {
	if t.paused {
		return 0, errPaused
	}
	for _, held := range t.segments {
		if from := t.offset - held.offset; from < int64(held.size) {
			n := copy(p, held.parser.input[from:held.size])
			t.offset += int64(n)
			return n, nil
		}
	}
	if t.err != nil {
		return 0, t.err
	}
	t.dropAll()
	n := t.readSource(p)
	t.offset = t.end
	return n, t.err
}

func (t *tape) readSource(p []byte) (n int) {
	began := time.Now()
	n, t.err = t.source.Read(p)
	t.end += int64(n)
	t.tally.sourceTime += time.Since(began)
	return n
}

// load reads as many segments as the pool allows, and parses each in a goroutine.
func (t *tape) load() {
	for t.err == nil && len(t.segments) < t.pool.depth {
		p := t.pool.get()
		if p == nil {
			return
		}
		stride, overlap := t.pool.stride, t.pool.overlap
		input := p.parser.input[:stride+overlap]
		p.size, p.replayed = 0, false
		if len(t.segments) > 0 {
			last := t.segments[len(t.segments)-1]
			p.size = copy(input, last.parser.input[stride:last.size])
		}
		p.offset = t.end - int64(p.size)
		for p.size < len(input) && t.err == nil {
			p.size += t.readSource(input[p.size:])
		}
		if t.err != nil {
			stride = p.size // no segment follows
		}
		p.parsing.Go(func() { p.parser.parse(p.size, overlap, stride) })
		t.segments = append(t.segments, p)
		t.loaded++
	}
}

// segmentAt returns the segment whose first block starts at a bit of the source, or nil.
// It waits for the only one that can.
func (t *tape) segmentAt(bit int64) *segment {
	for _, p := range slices.Backward(t.segments) {
		if p.offset > bit/8 {
			continue
		}
		p.parsing.Wait()
		if p.startBit() == bit && p.endBit() > bit {
			return p
		}
		break
	}
	return nil
}

// dropBefore drops the segments that are not needed for reading from offset on.
func (t *tape) dropBefore(offset int64) {
	for len(t.segments) > 1 && t.segments[1].offset <= offset {
		t.dropFirst()
	}
}

func (t *tape) dropAll() {
	for len(t.segments) > 0 {
		t.dropFirst()
	}
}

func (t *tape) dropFirst() {
	p := t.segments[0]
	p.parsing.Wait()
	if p.replayed {
		t.tally.replayed++
	} else {
		t.tally.wasted++
	}
	t.segments = slices.Delete(t.segments, 0, 1)
	t.pool.put(p)
}
