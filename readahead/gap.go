package readahead

import "time"

const (
	// defaultGap serves until the device has been measured. It is near the
	// break-even of solid-state disks, and too low for a spinning one.
	defaultGap = 32 << 10
	// Skipping less than a page saves nothing.
	minAutoGap = 4 << 10
	maxAutoGap = 4 << 20

	// largeRead divides the reads that show latency from those that show bandwidth.
	largeRead = 256 << 10

	// fastestDevice, in bytes a second, bounds what reading through could gain.
	fastestDevice = 8e9

	// Small reads are cheap, and one slow one must not decide.
	minSmallSamples, minLargeSamples = 16, 3

	// trialDelay is how long the device may do only small reads before the gap
	// is raised to measure large ones. The reverse is cheap, and waits a tenth of it.
	trialDelay = 20 * time.Millisecond
)

// gapModel finds the gap at which skipping and reading through cost the same.
// Skipping costs one more small read; reading through costs the gap's bytes
// at the rate that large reads achieve. Both are measured as they really run,
// overlap included, by sharing out the time for which the device was busy.
type gapModel struct {
	threshold     int64 // the size from which a read is large
	small, large  readSums
	lastDone      time.Duration
	largeInFlight int
}

// readSums holds decaying sums over one kind of read.
type readSums struct {
	reads, bytes, seconds float64
	samples               int64
	total                 time.Duration
	unseen                time.Duration // busy time since the last such read
}

func newGapModel(window int64) gapModel { return gapModel{threshold: min(largeRead, window/2)} }

// track adds to the number of reads of a size that are in flight.
func (m *gapModel) track(bytes int64, change int) {
	if bytes >= m.threshold {
		m.largeInFlight += change
	}
}

// observe records a read. Times count from any fixed moment, and reads are
// reported in the order in which they finish.
func (m *gapModel) observe(bytes int64, started, done time.Duration) {
	busy := max(done-max(started, m.lastDone), 0)
	m.lastDone = max(m.lastDone, done)
	// Completions come in bursts, so the memory spans a few full queues.
	kind, other, decay := &m.small, &m.large, 1-1.0/256
	if bytes >= m.threshold {
		kind, other, decay = other, kind, 1-1.0/32
	}
	kind.reads = kind.reads*decay + 1
	kind.bytes = kind.bytes*decay + float64(bytes)
	kind.seconds = kind.seconds*decay + busy.Seconds()
	kind.samples++
	kind.total += busy
	kind.unseen = 0
	other.unseen += busy
}

// limit returns the longest gap worth reading through. A limit that is far
// too high causes only large reads, and one far too low only small ones, so the
// other kind would never be measured. When one kind has been missing for long,
// the limit therefore moves to cause it.
func (m *gapModel) limit() int64 {
	small, large := m.small, m.large
	knowsSmall, knowsLarge := small.samples >= minSmallSamples, large.samples >= minLargeSamples
	switch {
	case !knowsSmall && knowsLarge && large.total > trialDelay/10:
		return minAutoGap
	case knowsSmall && small.total > trialDelay && large.samples+int64(m.largeInFlight) < minLargeSamples:
		return clampGap(small.each().Seconds() * fastestDevice)
	case !knowsSmall || !knowsLarge || large.seconds == 0:
		return defaultGap
	}
	gap := (small.seconds*large.bytes/large.seconds - small.bytes) / small.reads
	if small.unseen > 10*trialDelay+200*small.each() {
		gap /= 4
	} else if large.unseen > 10*trialDelay+200*large.each() && m.largeInFlight == 0 {
		gap *= 4
	}
	return clampGap(gap)
}

func clampGap(gap float64) int64 { return int64(min(max(gap, minAutoGap), maxAutoGap)) }

func (c readSums) each() time.Duration {
	return time.Duration(c.seconds / c.reads * float64(time.Second))
}
