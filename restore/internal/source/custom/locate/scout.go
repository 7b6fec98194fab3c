package locate

import "sync/atomic"

// Each hop needs the one before it, so a walker alone has one read in flight.
// Scouts fill the queue: each takes a stretch further on, looks for something
// like a chunk header, follows the chain from there and keeps the bytes it lands on.
//
// The walker still follows every header itself, and only asks whether a scout
// has the bytes at the position it has reached. So a wrong guess wastes some
// reads, but can never be believed.

const (
	// Scouts are added a few at a time, so that a short search stays small.
	maxScouts   = 32
	scoutGrowth = 4
	// stretchChunks makes finding a first header a small part of a scout's reading.
	stretchChunks = 128
	// A scout gives up among shorter chunks than it was sent for: after this
	// many hops in all, or this many in a row of under an eighth of the mean.
	maxSamples   = 2 * stretchChunks
	maxShortHops = 24
	// searchChunks is how many mean chunks a scout reads in search of a header.
	searchChunks = 8
	searchPiece  = 32 << 10

	// Shorter chunks share pages; among longer ones the search costs more than it saves.
	minScoutedChunk = 2 << 10
	maxScoutedChunk = 2 << 20
	// maxChainChunk tells a long chunk from a chain that has gone astray.
	maxChainChunk = 64 << 20
)

// scouts cover consecutive stretches, the first of which holds the walker.
type scouts struct {
	*layout
	active []*scout
	idle   []*scout
	target int
}

// sample returns the file's bytes at pos if a scout has landed there. They are
// valid until the next call. mean is the length of recent chunks. Unless
// sendMore is set, no more scouts are sent.
func (s *scouts) sample(pos, mean int64, sendMore bool) []byte {
	if mean < minScoutedChunk || mean > maxScoutedChunk {
		return nil
	}
	for len(s.active) > 0 && s.active[0].end <= pos {
		s.retire()
		s.target = min(s.target+scoutGrowth, maxScouts)
	}
	s.target = max(s.target, 2)
	for sendMore && len(s.active) < s.target {
		from := pos
		if len(s.active) > 0 {
			from = s.active[len(s.active)-1].end
		}
		if from >= s.size {
			break
		}
		s.send(from, mean, from == pos)
	}
	if len(s.active) == 0 {
		return nil
	}
	first := s.active[0]
	<-first.done
	if at, ok := first.landed[pos]; ok {
		return first.samples[at:][:first.sampleLen()]
	}
	if first.gaveUp() {
		s.stop() // the chunks have shrunk, so the next scouts get shorter stretches
	}
	return nil
}

func (s *scouts) send(from, mean int64, onHeader bool) {
	var c *scout
	if last := len(s.idle) - 1; last >= 0 {
		c, s.idle = s.idle[last], s.idle[:last]
	} else {
		c = &scout{layout: s.layout, landed: map[int64]int{}, buffer: make([]byte, searchPiece)}
	}
	clear(c.landed)
	c.samples, c.end, c.done = c.samples[:0], min(from+stretchChunks*mean, s.size), make(chan struct{})
	c.mean, c.shortHops = mean, 0
	c.canceled.Store(false)
	s.active = append(s.active, c)
	go func() {
		defer close(c.done)
		if onHeader {
			from, _ = c.follow(from)
		}
		c.search(from)
	}()
}

func (s *scouts) retire() {
	c := s.active[0]
	c.canceled.Store(true)
	<-c.done
	s.active, s.idle = s.active[1:], append(s.idle, c)
}

// stop returns once no scout is reading.
func (s *scouts) stop() {
	for _, c := range s.active {
		c.canceled.Store(true)
	}
	for len(s.active) > 0 {
		s.retire()
	}
	s.target = 0
}

// scout explores one stretch. The walker may use its samples once done is closed.
type scout struct {
	*layout
	end, mean int64
	shortHops int
	buffer    []byte
	samples   []byte
	landed    map[int64]int // from a file position to its bytes in samples
	canceled  atomic.Bool
	done      chan struct{}
}

// sampleLen covers a terminator, a block header, an OID and a chunk header.
func (c *scout) sampleLen() int64 { return 3*c.intLen + c.headerLen() }

func (c *scout) gaveUp() bool { return len(c.landed) >= maxSamples || c.shortHops >= maxShortHops }

func (c *scout) goesOn(pos int64) bool {
	return pos < c.end && !c.gaveUp() && !c.canceled.Load()
}

// search follows chains from whatever looks like a header, from pos on.
// A scout gives up on an error; the walker will meet it if it matters.
func (c *scout) search(pos int64) {
	longest := 4 * c.mean
	pieceLen := min(c.mean+pageSize, searchPiece)
	for budget := searchChunks * c.mean; budget > 0 && c.goesOn(pos); budget -= pieceLen {
		piece, err := c.probe(c.buffer[:pieceLen], pos)
		if err != nil || int64(len(piece)) < c.intLen {
			return
		}
		next := pos + int64(len(piece)) - c.intLen + 1
		for at := nextZero(piece, 0); at+int(c.intLen) <= len(piece); at = nextZero(piece, at+1) {
			if length := c.integer(piece[at:]); length <= 0 || length > longest {
				continue
			}
			if stop, steps := c.follow(pos + int64(at)); steps > 1 || !c.goesOn(stop) {
				next = stop
				break
			}
		}
		pos = max(next, pos+1)
	}
}

// follow samples the chain that starts at pos, and returns where it broke off.
func (c *scout) follow(pos int64) (stop int64, steps int) {
	for ; c.goesOn(pos); steps++ {
		if _, again := c.landed[pos]; again {
			break
		}
		at := len(c.samples)
		c.samples = append(c.samples, make([]byte, c.sampleLen())...)
		b, _ := c.probe(c.samples[at:], pos)
		if int64(len(b)) < c.sampleLen() {
			return c.end, steps
		}
		c.landed[pos] = at
		length, after := c.integer(b), b[c.intLen:]
		c.shortHops++
		if length >= c.mean/8 {
			c.shortHops = 0
		}
		switch {
		case length < 0 || length > maxChainChunk:
			return pos, steps
		case length > 0:
			pos += c.intLen + length
		case after[0] == tableBlock && after[1] == 0:
			pos += c.intLen + c.headerLen()
		case after[0] == largeObjectBlock:
			pos += c.intLen + c.headerLen() + c.intLen
		case c.integer(after) == 0: // the end of the large objects
			pos += c.intLen
		default: // the next object's OID
			pos += 2 * c.intLen
		}
	}
	return pos, steps
}
