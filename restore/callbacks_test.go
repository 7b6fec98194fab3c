package restore

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// Every entry point works inside withInput, where the input's goroutines may speak at any time.
func TestEventsArriveOneAtATime(t *testing.T) {
	var inside, overlaps atomic.Int64
	o := Options{Source: Source{Path: "../testdata/archives/pg18-gzip.dump"}, OnEvent: func(Event) {
		if inside.Add(1) > 1 {
			overlaps.Add(1)
		}
		runtime.Gosched()
		inside.Add(-1)
	}}
	j := newJob(o, dump.Listing)
	err := j.withInput(t.Context(), func(*input.Archive) error {
		var speakers sync.WaitGroup
		for range 50 {
			speakers.Go(func() { j.info("event") })
		}
		speakers.Wait()
		return nil
	})
	if err != nil || overlaps.Load() > 0 {
		t.Errorf("%d calls overlapped; error %v", overlaps.Load(), err)
	}
}
