package locate

const (
	pageSize = 4 << 10

	// history is how many chunks the mean length looks back over.
	history = 16
	// sweepLead is about as far as a sweep reads ahead at full speed.
	sweepLead = 16 << 20
	// Hopping over shorter chunks than this reads much of a block anyway.
	cheapHopChunk = 16 << 10
)

// excerpt is some of the file's bytes, from base on.
type excerpt struct {
	bytes []byte
	base  int64
}

func (e *excerpt) holds(pos, n int64) bool {
	return pos >= e.base && pos-e.base <= int64(len(e.bytes))-n
}

// window is the walker's view of the file, and what it has learned about the
// chunks lately.
type window struct {
	excerpt
	page []byte // backs bytes after a probe
	seam []byte // joins the two halves of a header

	stream     Stream // non-nil while sweeping
	sweptFrom  int64
	sweptLimit int64 // the gap limit at that point

	fetches   int   // since the last jump
	lastFetch int64 // where the latest was
	passed    int64 // chunks passed since then
	// The mean length of recent chunks, with their framing, is their ratio.
	recentBytes, recentChunks int64
}

// release stops all reading ahead.
func (w *walker) release() {
	w.stopSweep()
	w.scouts.stop()
}

func (w *window) stopSweep() {
	if w.stream != nil {
		w.stream.Close()
		w.stream, w.bytes = nil, nil
	}
}

// jumpTo prepares for a jump to pos, where the chunks may be quite different.
func (w *walker) jumpTo(pos int64) {
	w.release()
	w.fetches, w.lastFetch, w.passed, w.recentBytes, w.recentChunks = 0, pos, 0, 0, 0
}

// view returns the n bytes at pos, or fewer at the end of the file. They are
// valid until the next call, which must be for later bytes.
func (w *walker) view(pos, n int64) ([]byte, error) {
	if !w.holds(pos, n) {
		if pos > w.size-n {
			return nil, nil
		}
		return w.fetch(pos, n)
	}
	return w.bytes[pos-w.base:][:n], nil
}

// reportProgress comes before each read, so that readers need not wait for it
// to learn of the boundaries already found.
func (w *walker) reportProgress() error {
	if !w.owner.report(w, nil) {
		return errOvertaken
	}
	return w.owner.ctx.Err()
}

// fetch chooses between sweeping and hopping to pos.
func (w *walker) fetch(pos, n int64) ([]byte, error) {
	if err := w.reportProgress(); err != nil {
		return nil, err
	}
	mean, gap := w.meanChunk(pos), w.src.Gap()
	limit := gap
	if w.stream != nil {
		limit += gap / 4 // near the limit both cost the same, and changing over costs more
		if pos-w.sweptFrom < sweepLead {
			// The gap limit is measured from the reads that are made, and a young
			// sweep's are small. So it keeps the limit that it started with.
			limit = max(limit, w.sweptLimit)
		}
	}
	short := gap > 0 && mean <= limit
	w.fetches++
	warm := w.fetches > w.tuning.warmupProbes
	optional := w.block >= w.goal
	if warm && optional && (short || mean < cheapHopChunk) {
		return nil, errTooCostly
	}
	if !warm || !short {
		w.stopSweep()
	}
	if warm && !w.exact && !optional {
		// What the scouts have read already is used up before a sweep starts.
		if sample := w.scouts.sample(pos, mean, !short); int64(len(sample)) >= n {
			w.bytes, w.base = sample, pos
			return sample[:n], nil
		}
	}
	if warm && short {
		return w.sweep(pos, n, gap)
	}
	length := int64(pageSize)
	if short {
		length = w.tuning.firstProbe << max(w.fetches-w.tuning.flatProbes, 0)
	}
	if w.page == nil {
		w.page = make([]byte, w.tuning.maxProbe()+pageSize)
	}
	b, err := w.probe(w.page[:probeLength(pos, n, length)], pos)
	w.bytes, w.base = b, pos
	if err != nil {
		return nil, err
	}
	return b[:n], nil
}

// probeLength returns about length, but at least n, so that a read at pos ends with a page.
func probeLength(pos, n, length int64) int64 {
	length -= pos % pageSize
	if length < n {
		length += pageSize
	}
	return length
}

// meanChunk records a fetch at pos and returns the mean length of recent chunks.
func (w *walker) meanChunk(pos int64) int64 {
	w.recentBytes += pos - w.lastFetch
	w.recentChunks += w.passed
	w.lastFetch, w.passed = pos, 0
	mean := w.recentBytes / max(w.recentChunks, 1)
	if w.recentChunks > history {
		w.recentBytes, w.recentChunks = mean*history, history
	}
	return mean - w.intLen
}

// sweep reads through to pos.
func (w *walker) sweep(pos, n, gap int64) ([]byte, error) {
	w.scouts.stop()
	if pos-w.base-int64(len(w.bytes)) > max(gap, w.lead(pos)) {
		w.stopSweep() // one long chunk among short ones
	}
	if w.stream == nil {
		w.stream, w.sweptFrom, w.sweptLimit = w.src.Stream(pos), pos, gap
		w.bytes, w.base = nil, pos
	}
	w.seam = w.seam[:0]
	for {
		if from := pos + int64(len(w.seam)) - w.base; from < int64(len(w.bytes)) {
			rest := w.bytes[from:]
			w.seam = append(w.seam, rest[:min(int64(len(rest)), n-int64(len(w.seam)))]...)
		}
		if int64(len(w.seam)) == n {
			return w.seam, nil
		}
		w.base += int64(len(w.bytes))
		var err error
		w.bytes, err = w.stream.Next(w.owner.ctx)
		if err != nil {
			w.stopSweep()
			return nil, readError(w.base, err)
		}
	}
}

// lead estimates how much has been read ahead of pos, and would go to waste in a jump.
func (w *window) lead(pos int64) int64 {
	if w.stream == nil {
		return 0
	}
	return min(pos-w.sweptFrom, sweepLead)
}
