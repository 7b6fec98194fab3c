package inflate

import "time"

const (
	// periodSize is the output after which the pace is judged again. It is more
	// than a consumer's buffers take at once, and so shows the consumer's own speed.
	periodSize = 4 << 20
	// Segments start when the library takes startShare of a period. They stop
	// when a period is so long that the library would take under stopShare of it.
	startShare = 0.75
	stopShare  = 0.5
	// maxRest bounds the periods that pass before segments are tried again.
	maxRest = 256
)

// pace decides whether more cores would help. They do while the consumer comes
// straight back for more, and the source has it ready.
type pace struct {
	parallel bool

	began, entered time.Time     // the period, and the current Read
	inside         time.Duration // spent in Read during the period
	size           int
	// libraryTime is what the last period without segments spent on decoding.
	libraryTime time.Duration

	// Some streams have no blocks that a segment can find. The rests between tries double.
	rest, lastRest int
}

func (p *pace) enter(now time.Time) {
	p.entered = now
	if p.began.IsZero() {
		p.began = now
	}
}

// leave notes a Read of n bytes. At the end of a period it judges and clears the tally.
func (p *pace) leave(now time.Time, n int, t *tally) {
	p.inside += now.Sub(p.entered)
	p.size += n
	if p.size < periodSize {
		return
	}
	if !t.hadSegments {
		p.libraryTime = p.inside - t.sourceTime
	}
	share := p.libraryTime.Seconds() / max(now.Sub(p.began), 1).Seconds()
	switch {
	case p.rest > 0:
		p.rest--
	case !p.parallel:
		p.parallel = share >= startShare
	case t.wasted > t.replayed+1:
		p.lastRest = min(2*p.lastRest+2, maxRest)
		p.parallel, p.rest = false, p.lastRest
	default:
		p.parallel = share >= stopShare
	}
	p.began, p.inside, p.size, *t = now, 0, 0, tally{}
}
