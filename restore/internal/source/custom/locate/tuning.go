package locate

// tuning sizes the reads of a search. Its time is the number of reads that
// must wait for one another, so over a network each round asks for much more.
type tuning struct {
	// After a jump the walker makes warmupProbes plain reads: flatProbes of
	// firstProbe bytes, and the rest doubling. That is enough to notice a run of
	// equal chunks, or to pass some tiny tables, before a sweep is paid for.
	firstProbe               int64
	flatProbes, warmupProbes int

	// fanOut is how many probes each round of a gallop has in flight.
	fanOut int64
	// The first round's probes are this many to the length that the table is expected to have.
	probesPerTable int64
	// Once the end of a run is known to within maxLanding bytes, those are read
	// in one piece, with landingSlack more for the start of the next block.
	maxLanding, landingSlack int64
}

var (
	localTuning = tuning{
		firstProbe: pageSize, flatProbes: 4, warmupProbes: 8,
		fanOut: 3, probesPerTable: 1, maxLanding: 40 << 10,
	}
	remoteTuning = tuning{
		firstProbe: 32 << 10, flatProbes: 1, warmupProbes: 4,
		fanOut: 31, probesPerTable: 12, maxLanding: 256 << 10, landingSlack: 16 << 10,
	}
)

func (t tuning) maxProbe() int64 { return t.firstProbe << (t.warmupProbes - t.flatProbes) }
