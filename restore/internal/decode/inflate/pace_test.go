package inflate

import (
	"testing"
	"time"
)

// period says where the time of one period went, in any unit.
type period struct {
	decoding, source, consumer time.Duration
	wasted                     int
}

// judge returns a letter for the choice after each period: p for parallel, s for serial.
func judge(periods ...period) (choices string) {
	var p pace
	now := time.Unix(1, 0)
	p.enter(now)
	for _, spent := range periods {
		now = now.Add(spent.consumer)
		p.enter(now)
		now = now.Add(spent.decoding + spent.source)
		p.leave(now, periodSize, &tally{hadSegments: p.parallel, sourceTime: spent.source, wasted: spent.wasted})
		choices += map[bool]string{true: "p", false: "s"}[p.parallel]
	}
	return choices
}

func TestPace(t *testing.T) {
	waiting, even := period{decoding: 95, consumer: 5}, period{decoding: 50, consumer: 50}
	slowConsumer, slowSource := period{decoding: 50, consumer: 200}, period{decoding: 5, source: 95}
	faster := period{decoding: 10, consumer: 30}
	useless := period{decoding: 100, wasted: 8}
	for name, test := range map[string]struct {
		periods []period
		want    string
	}{
		"starts once the consumer waits": {[]period{slowConsumer, even, waiting}, "ssp"},
		"never for a slow source":        {[]period{slowSource, {decoding: 50, source: 50}}, "ss"},
		"goes on while it helps":         {[]period{waiting, faster, even, slowConsumer, even}, "pppss"},
		"rests ever longer if it cannot": {[]period{useless, useless, useless, useless, useless, useless, useless, useless, useless}, "pssspssss"},
	} {
		if got := judge(test.periods...); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
