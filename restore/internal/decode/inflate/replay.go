package inflate

const (
	windowSize = 32 << 10
	maxLength  = 258
	// batchSize is replayed at a time. With the window it fits the second-level cache.
	batchSize = 128 << 10
	batchEnd  = windowSize + batchSize
)

// replay turns the literals and matches of segments into bytes.
type replay struct {
	segment          *segment
	literal, matches uint // how many of the segment's are done

	// history holds at least a window before end. Its bytes from unread on are not yet delivered.
	history     *[batchEnd + maxLength + 2*copySlack]byte
	unread, end uint
}

func (r *replay) setWindow(window []byte) {
	if r.history == nil {
		r.history = new([batchEnd + maxLength + 2*copySlack]byte)
	}
	copy(r.history[:windowSize], window)
	r.unread, r.end = windowSize, windowSize
}

func (r *replay) window() []byte { return r.history[r.end-windowSize : r.end] }

func (r *replay) start(p *segment) { r.segment, r.literal, r.matches = p, 0, 0 }

// position estimates the offset in the source that the replay has reached.
func (r *replay) position() int64 {
	start, end, parsed := r.segment.startBit(), r.segment.endBit(), r.segment.parser.end
	done, all := int64(r.literal+2*r.matches), int64(parsed.literals+parsed.fields)
	return (start + (end-start)*done/max(all, 1)) / 8
}

// read returns 0 at the end of the segment.
func (r *replay) read(p []byte) int {
	if r.unread == r.end {
		r.setWindow(r.window())
		r.runMatches()
		r.runLiterals()
	}
	n := copy(p, r.history[r.unread:r.end])
	r.unread += uint(n)
	return n
}

// runMatches copies each match and the literals before it, while they fit the batch.
func (r *replay) runMatches() {
	p := r.segment.parser
	for {
		r.runSimpleMatches(p)
		if r.matches == p.end.matches() {
			return
		}
		literals := p.literals[r.literal:p.literalsBefore[r.matches]]
		if r.end+uint(len(literals)) > batchEnd {
			return
		}
		to := r.end + uint(copy(r.history[r.end:], literals))
		from := to - p.distance(r.matches)
		r.end = to + p.length(r.matches)
		for to < r.end { // the match may repeat its own output
			to += uint(copy(r.history[to:r.end], r.history[from:to]))
		}
		r.literal += uint(len(literals))
		r.matches++
	}
}

// runSimpleMatches goes on while copies can be rounded up to whole words of 16
// bytes. That spares the branches on their sizes, which are hard to predict.
func (r *replay) runSimpleMatches(p *parser) {
	history, count := r.history, min(p.end.matches(), maxMatches)
	literal, match, end := r.literal, r.matches, r.end
	for ; match < count && end <= batchEnd && literal <= maxLiterals; match++ {
		run := uint(p.literalsBefore[match]) - literal
		length, distance := p.length(match), p.distance(match)
		to := end + run
		from := to - distance
		// Testing from is only to spare a bounds check.
		if run > 32 || distance < 16 || to > batchEnd || from > batchEnd {
			break
		}
		copy32(history[end:end+32], p.literals[literal:literal+32])
		copy32(history[to:to+32], history[from:from+32])
		for done := uint(32); done < length; done += 32 {
			copy32(history[to+done:to+done+32], history[from+done:from+done+32])
		}
		literal, end = literal+run, to+length
	}
	r.literal, r.matches, r.end = literal, match, end
}

// copy32 copies in two steps, so that the second sees what the first wrote.
func copy32(to, from []byte) {
	*(*[16]byte)(to) = [16]byte(from)
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
}

// runLiterals fills the batch from a run that did not fit, or that no match follows.
func (r *replay) runLiterals() {
	p := r.segment.parser
	literalsEnd := p.end.literals
	if r.matches < p.end.matches() {
		literalsEnd = uint(p.literalsBefore[r.matches])
	}
	n := uint(copy(r.history[min(r.end, batchEnd):batchEnd], p.literals[r.literal:literalsEnd]))
	r.literal += n
	r.end += n
}
