package readahead

import "github.com/pgrush/pgrush/uring"

const (
	// hintPiece is within the size to which Linux cuts one WillNeed on common devices.
	hintPiece = 256 << 10
	// hintWindows is how many windows the hints run ahead of the reads.
	hintWindows = 2
)

// hintAfter announces the windows that will follow w, where the kernel cannot guess them.
func (p *Pool) hintAfter(w *window) {
	f := w.file
	if !f.usesPageCache() || f.cached && p.cfg.Direct == DirectAuto {
		return
	}
	if f.inOrder {
		p.hintIfSlow(w)
		return
	}
	c := w.members[len(w.members)-1]
	from := c.planned
	for range hintWindows {
		if c.err != nil {
			return
		}
		if from >= c.end {
			c = c.next
			if c == nil || !c.follows(w.members[0]) {
				return
			}
			from = c.planned
		}
		if p.suitsKernel(c, from) {
			return
		}
		l := p.layOut(c, from, p.windowFor(f))
		fresh := l.span
		for i := range l.extents {
			if i > 0 {
				c = c.next
			}
			fresh.start = max(fresh.start, c.hinted)
			c.hinted = max(c.hinted, l.end)
		}
		from = l.end
		f.announce(fresh)
	}
}

// announce asks the kernel to bring s into its cache.
func (f *File) announce(s span) {
	f.examine(s)
	for at := s.start; at < s.end; at += hintPiece {
		f.advise(uring.WillNeed, span{at, min(at+hintPiece, s.end)})
	}
}

// advise queues a hint, unless the file or the pool is closing. The file is acquired and open.
func (f *File) advise(advice uring.Advice, s span) {
	p := f.pool
	if f.acquire() != nil {
		return
	}
	err := p.device.Submit(&uring.Request{
		File: f.descriptor, Advice: advice, Offset: s.start, Length: s.length(),
		Done: func(int, error) { // a hint that fails costs only speed
			p.mu.Lock()
			defer p.mu.Unlock()
			f.release()
		},
	})
	if err != nil {
		f.release()
		return
	}
	p.stats.Hints++
}
