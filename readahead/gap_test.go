package readahead

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"
)

// disk is a simulated device. Its channels wait out the latency side by side,
// and then share one link.
type disk struct {
	name      string
	latency   time.Duration
	bandwidth float64 // bytes a second
	channels  int
	spins     bool // a short skip forwards takes as long as reading it
}

var disks = []disk{
	{"NVMe", 80 * time.Microsecond, 3.2e9, 32, false},
	{"SATA SSD", 150 * time.Microsecond, 520e6, 8, false},
	{"network volume", time.Millisecond, 250e6, 4, false},
	{"spinning disk", 8 * time.Millisecond, 160e6, 1, true},
}

func (d disk) transfer(bytes int64) time.Duration {
	return time.Duration(float64(bytes) / d.bandwidth * float64(time.Second))
}

// fetch returns the time taken to read piece bytes after every gap, over total
// bytes, with depth reads in flight. A fixed limit of zero lets the model choose.
func (d disk) fetch(piece, gap, total int64, depth int, fixed int64) time.Duration {
	type read struct {
		bytes         int64
		started, done time.Duration
	}
	var (
		model          = newGapModel(DefaultWindow)
		channels       = make([]time.Duration, d.channels)
		inFlight       []read
		now, link      time.Duration
		position, head int64
		stride         = piece + gap
	)
	wants := func(yield func(unread) bool) {
		for start := roundDown(position, stride); start < total; start += stride {
			if start+piece > position && !yield(unread{span{max(start, position), start + piece}, piece}) {
				return
			}
		}
	}
	for {
		if len(inFlight) == depth {
			r := inFlight[0]
			inFlight, now = inFlight[1:], r.done
			model.track(r.bytes, -1)
			model.observe(r.bytes, r.started, r.done)
		}
		w := layOut(wants, limits{size: DefaultWindow, gap: max(cmp.Or(fixed, model.limit()), 0), align: 4096})
		if w.extents == 0 {
			return link
		}
		position = w.end
		model.track(w.length(), 1)
		latency, channel := d.latency, slices.Index(channels, slices.Min(channels))
		if d.spins {
			latency = min(latency, 100*time.Microsecond+d.transfer(w.start-head))
		}
		link = max(link, max(now, channels[channel])+latency) + d.transfer(w.length())
		channels[channel], head = link, w.end
		inFlight = append(inFlight, read{w.length(), now, link})
	}
}

func TestAutoGapStaysNearTheBetterPolicy(t *testing.T) {
	for _, d := range disks {
		for chunk := int64(64); chunk <= 1<<20; chunk *= 2 {
			// Following headers one by one, doing so in several chains, and
			// reading every other chunk.
			for _, use := range []struct {
				piece int64
				depth int
			}{{5, 1}, {5, 16}, {chunk, 16}} {
				total := min(chunk<<15, 1<<30)
				read := d.fetch(use.piece, chunk, total, use.depth, MaxGap)
				skip := d.fetch(use.piece, chunk, total, use.depth, NoGap)
				auto := d.fetch(use.piece, chunk, total, use.depth, 0)
				if float64(auto) > 1.15*float64(min(read, skip)) {
					t.Errorf("%s, %d-byte chunks, %+v: auto %v, always read %v, always skip %v", d.name, chunk, use, auto, read, skip)
				}
			}
		}
	}
}

// Without this, the test above might be passed by a constant.
func TestNoFixedGapSuitsEveryDisk(t *testing.T) {
	const chunk, total = 64 << 10, 1 << 30
	for _, c := range []struct {
		disk          disk
		depth         int
		better, worse int64
	}{{disks[0], 16, NoGap, MaxGap}, {disks[2], 1, MaxGap, NoGap}} {
		if c.disk.fetch(5, chunk, total, c.depth, c.worse) < 2*c.disk.fetch(5, chunk, total, c.depth, c.better) {
			t.Errorf("%s: a limit of %d is not clearly worse than %d", c.disk.name, c.worse, c.better)
		}
	}
}

func TestGapReportsTheSetting(t *testing.T) {
	for setting, want := range map[int64]int64{0: defaultGap, NoGap: 0, 12345: 12345} {
		t.Run(fmt.Sprint(setting), func(t *testing.T) {
			if got := newPool(t, Config{Gap: setting}).Gap(); got != want {
				t.Errorf("Gap = %d; want %d", got, want)
			}
		})
	}
}
