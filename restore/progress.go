package restore

import (
	"time"

	"github.com/pgrush/pgrush/restore/internal/run"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

const (
	progressInterval = 250 * time.Millisecond
	// limitWindow is the span over which waiting is judged, so that the verdict does not flicker.
	limitWindow = 8
)

// watch calls OnProgress until the function that it returns is called.
func (j *job) watch(e *run.Restore, d source.Dump) (stop func()) {
	a := d.Input()
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		history := []input.Stats{a.Stats()}
		for {
			select {
			case <-quit:
				return
			case <-ticker.C:
			}
			snap, stats := e.Snapshot(), a.Stats()
			p := Progress{
				Phase: Phase(snap.Phase), Elapsed: time.Since(j.start), Remaining: snap.Remaining,
				Bytes: snap.Bytes, TotalBytes: snap.TotalBytes, Rows: snap.Rows, Entries: e.Finished(), TotalEntries: e.Selected(),
				Limit: limitOf(history[0], stats, progressInterval*time.Duration(len(history)*snap.Loading)),
			}
			if p.TotalBytes > 0 {
				p.Bytes = min(p.Bytes, p.TotalBytes)
			}
			for _, w := range snap.Workers {
				worker := WorkerProgress{Entry: entryRef(w.Entry, d.ToUTF8), Step: w.Doing, Fraction: w.Fraction}
				if w.Entry != nil {
					worker.Elapsed = time.Since(w.Since)
				}
				p.Workers = append(p.Workers, worker)
			}
			history = append(history[max(len(history)+1-limitWindow, 0):], stats)
			j.OnProgress(p)
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}

// limitOf blames the input if loads spent a third of their time waiting for it.
func limitOf(before, now input.Stats, loading time.Duration) Limit {
	disk, decode := now.DiskWait-before.DiskWait, now.DecodeWait-before.DecodeWait
	switch {
	case loading == 0 || disk+decode < loading/3:
		return LimitServer
	case disk > decode && now.Remote:
		return LimitNetwork
	case disk > decode:
		return LimitDisk
	}
	return LimitDecompression
}
