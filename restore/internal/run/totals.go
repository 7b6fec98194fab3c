package run

import (
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/run/progress"
)

type totals struct {
	selected, finished, jobs int
	rows                     int64
}

func (r *Restore) begin(e *engine.Engine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = e
}

func (r *Restore) end(e *engine.Engine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current, r.finished = nil, r.finished.plus(e)
}

func (t totals) plus(e *engine.Engine) totals {
	if e == nil {
		return t
	}
	return totals{t.selected + e.Selected(), t.finished + e.Finished(), max(t.jobs, e.Jobs()), t.rows + e.Snapshot().Rows}
}

func (r *Restore) totals() totals {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.finished.plus(r.current)
}

// These sum up the runs so far, and may be called at any time.

func (r *Restore) Selected() int { return max(r.totals().selected, r.start.Foreseen) }
func (r *Restore) Finished() int { return r.totals().finished }
func (r *Restore) Jobs() int     { return max(r.totals().jobs, 1) }

// Snapshot is that of the current run, with the rows and bytes of the whole script.
func (r *Restore) Snapshot() progress.Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	snap := progress.Snapshot{Phase: progress.Checking, Bytes: r.cfg.Engine.Archive.Stats().Stored}
	if r.current != nil {
		snap = r.current.Snapshot()
	}
	snap.Rows += r.finished.rows
	snap.Bytes = max(snap.Bytes-r.rereadBytes, 0)
	if !r.start.OnePart {
		// The engine can judge only the part that it has.
		snap.TotalBytes, snap.Remaining = r.cfg.Engine.Archive.TotalSize(), 0
	}
	return snap
}
