package locate

import (
	"bytes"
	"slices"
	"sync"
)

const (
	// Shorter chunks are single rows. Equal lengths among those are chance, and do not last.
	minGallopChunk = 1 << 10
	// A gallop takes about ten rounds of reads. To be worth them it must
	// pass this many chunks, and this many times the gap limit.
	minGallopStrides = 16
	minGallopGaps    = 8
	// maxTailChunks may follow a run: a codec's last output, or the end marker.
	maxTailChunks = 8

	// maxLargeObjectChunk is well above any chunk that pg_dump cuts a large
	// object into, whatever the codec.
	maxLargeObjectChunk = 512 << 10
	// maxSuspects bounds the reads spent on clearing one boundary.
	maxSuspects = 16
)

// chunkRun counts the equal chunks just passed.
type chunkRun struct {
	length, count int64
	// retryAt is where the last failed gallop of this block gave up.
	retryAt int64
}

func (r *chunkRun) add(length int64) {
	if length != r.length {
		r.length, r.count = length, 0
	}
	r.count++
}

// guess is a supposed path through the rest of a block.
type guess struct {
	from   int64   // a real chunk header
	length int64   // of each chunk from there to tail[0]
	tail   []int64 // the headers after those; the last is the terminator
	end    int64
}

// gallop tries to pass the rest of the block, whose run r reaches the header at
// pos. It returns the block's end, or 0 if the walker has to go on by itself.
// A failed probe counts as that too, since the walk may never need those bytes.
func (w *walker) gallop(r *chunkRun, pos int64) (int64, error) {
	if r.length < minGallopChunk || pos < r.retryAt {
		return 0, nil
	}
	stride := w.intLen + r.length
	worthwhile := max(minGallopStrides*stride, minGallopGaps*w.src.Gap(), w.lead(pos))
	// Expect a table to be as long as the average one left, or as long again as it has been.
	expected := max((w.size-pos)/int64(len(w.blocks)-w.block), r.count*stride)
	if expected < worthwhile {
		return 0, nil
	}
	if err := w.reportProgress(); err != nil {
		return 0, err
	}
	r.retryAt = pos + worthwhile
	strides, err := w.runLength(pos, r.length, worthwhile/stride, max(expected/stride/w.tuning.probesPerTable, 1))
	if strides == 0 || err != nil {
		return 0, nil
	}
	r.retryAt = pos + strides*stride
	g := guess{from: pos, length: r.length, tail: []int64{r.retryAt}}
	if ok, err := w.confirm(&g); !ok || err != nil {
		return 0, nil
	}
	w.guessed = true
	w.jumpTo(g.end)
	w.excerpt = w.landing
	return g.end, nil
}

// land reads n bytes at pos into the landing, without disturbing a sweep.
func (w *walker) land(pos, n int64) (err error) {
	if w.stream == nil {
		w.bytes = nil // they may be in landingBuffer, which is about to be overwritten
	}
	if w.landingBuffer == nil {
		w.landingBuffer = make([]byte, w.tuning.maxLanding+w.tuning.landingSlack+2*pageSize)
	}
	w.landing.base = pos
	w.landing.bytes, err = w.probe(w.landingBuffer[:n], pos)
	return err
}

// viewLanding returns the n bytes at pos through the landing, or nil if the file ends before them.
func (w *walker) viewLanding(pos, n int64) ([]byte, error) {
	if !w.landing.holds(pos, n) {
		if err := w.land(pos, probeLength(pos, n, pageSize)); err != nil || !w.landing.holds(pos, n) {
			return nil, err
		}
	}
	return w.landing.bytes[pos-w.landing.base:][:n], nil
}

// lengthAt returns the chunk header at pos, or -1 beyond the end of the file.
func (w *walker) lengthAt(pos int64) (int64, error) {
	b, err := w.viewLanding(pos, w.intLen)
	if b == nil {
		return -1, err
	}
	return w.integer(b), nil
}

// runLength searches for the end of a run of chunks of one length that starts at
// pos. A stride is one such chunk with its header. It returns a number of strides
// at which the header differs though the one before does not, or 0 if the run is
// shorter than least. The first probes are step strides apart.
func (w *walker) runLength(pos, length, least, step int64) (int64, error) {
	stride := w.intLen + length
	if found, err := w.lengthAt(pos + least*stride); found != length {
		return 0, err
	}
	fanOut := w.tuning.fanOut
	inside, outside := least, max((w.size-pos)/stride, least+1)
	for outside-inside > 1 && (outside-inside+1)*stride > w.tuning.maxLanding {
		// Steps grow until a probe lands outside; from then on they divide what is left.
		step = min(step, (outside-inside+fanOut)/(fanOut+1))
		probes := min(fanOut, (outside-inside-1)/step)
		equal, err := w.countEqual(pos+inside*stride, step*stride, probes, length)
		if err != nil {
			return 0, err
		}
		inside += equal * step
		if equal < probes {
			outside = inside + step
		}
		step *= fanOut + 1
	}
	if n := (outside - inside + 1) * stride; n <= w.tuning.maxLanding {
		if err := w.land(pos+(inside+1)*stride, n+w.tuning.landingSlack); err != nil {
			return 0, err
		}
	}
	for inside++; inside < outside; inside++ {
		if found, err := w.lengthAt(pos + inside*stride); found != length {
			return inside, err
		}
	}
	return outside, nil
}

// countEqual reads the headers at 1, 2, ... probes times distance from pos, all
// at once, and returns how many are length before the first that is not.
func (w *walker) countEqual(pos, distance, probes, length int64) (int64, error) {
	equal, failures := make([]bool, probes), make([]error, probes)
	var reads sync.WaitGroup
	read := func(k int64) {
		var b []byte
		b, failures[k] = w.peek(pos+(k+1)*distance, w.intLen, nil)
		equal[k] = int64(len(b)) == w.intLen && w.integer(b) == length
	}
	for k := int64(1); k < probes; k++ {
		reads.Go(func() { read(k) })
	}
	read(0)
	reads.Wait()
	for k := range probes {
		if !equal[k] {
			return k, failures[k]
		}
	}
	return probes, nil
}

// confirm completes g, and reports whether it leads to a terminator that the
// expected block follows. A run that has strayed into a later table ends at the wrong block.
func (w *walker) confirm(g *guess) (bool, error) {
	for pos := g.tail[0]; ; g.tail = append(g.tail, pos) {
		length, err := w.lengthAt(pos)
		if length < 0 || length > w.size-pos || len(g.tail) > maxTailChunks {
			return false, err
		}
		pos += w.intLen + length
		if length == 0 {
			g.end = pos
			break
		}
	}
	header, err := w.viewLanding(g.end, w.headerLen())
	if err != nil || !w.isHeader(header, w.block+1) {
		return false, err
	}
	if w.block > w.lastLargeObjects {
		return true, nil
	}
	near, err := w.nearLargeObject(g)
	return !near, err
}

// nearLargeObject reports whether the end of g could lie among large objects,
// whose bytes can imitate anything.
//
// An object's bytes are still cut into chunks, though. If the end is inside an
// object, the header of the chunk that holds it is at most maxLargeObjectChunk
// before it. So the end is real if that stretch has no chunk header but g's own.
func (w *walker) nearLargeObject(g *guess) (bool, error) {
	from := max(g.from, g.end-maxLargeObjectChunk-w.intLen)
	if w.margin == nil {
		w.margin = make([]byte, maxLargeObjectChunk+w.intLen)
	}
	margin, err := w.probe(w.margin[:g.end-from], from)
	if err != nil {
		return true, err
	}
	var successors []int64
	suspect := func(pos, length int64) {
		if length > 0 && length <= maxLargeObjectChunk && !g.owns(pos, length, w.intLen) {
			successors = append(successors, pos+w.intLen+length)
		}
	}
	for at := nextZero(margin, 0); at+int(w.intLen) <= len(margin); at = nextZero(margin, at+1) {
		suspect(from+int64(at), w.integer(margin[at:]))
		if len(successors) > maxSuspects {
			return true, nil
		}
	}
	// g might also have followed an object's real chunks to their terminator. What
	// looked like a block header is then the next OID, and a chunk header follows it.
	length, err := w.lengthAt(g.end + w.intLen)
	if err != nil {
		return true, err
	}
	suspect(g.end+w.intLen, length)

	// Compressed data looks like a header now and then, but not twice in a row.
	for _, pos := range successors {
		if length, err := w.lengthAt(pos); err != nil || length >= 0 && length <= maxLargeObjectChunk {
			return true, err
		}
	}
	return false, nil
}

// owns reports whether g has a chunk of that length at pos.
func (g *guess) owns(pos, length, intLen int64) bool {
	if pos < g.tail[0] {
		return length == g.length && (pos-g.from)%(intLen+length) == 0
	}
	return slices.Contains(g.tail, pos)
}

// nextZero returns the index of the first zero byte from at on, or len(b).
func nextZero(b []byte, at int) int {
	if k := bytes.IndexByte(b[at:], 0); k >= 0 {
		return at + k
	}
	return len(b)
}
