package progress

import (
	"slices"
	"strings"
	"time"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
)

// Snapshot is the state of a run.
type Snapshot struct {
	Phase             Phase
	Remaining         time.Duration // 0 while unknown
	Rows              int64
	Loading           int // workers
	Bytes, TotalBytes int64
	Workers           []Activity
}

// Activity is what one worker does.
type Activity struct {
	Entry    *archive.Entry // nil while idle
	Doing    string
	Fraction float64 // negative while unknown
	Since    time.Time
}

// view is a copy of the meter, so that workers need not wait while a snapshot is worked out.
type view struct {
	archive  Archive
	workers  []Worker
	graph    *graph.Graph
	finished []bool
	since    time.Time
	grounded bool
}

// Snapshot may be called at any time.
func (m *Meter) Snapshot(now time.Time) Snapshot {
	m.mu.Lock()
	snap := Snapshot{Phase: m.phase, Rows: m.rows.Load(), Bytes: m.consumed() - m.rereadBytes}
	v := view{archive: m.archive, graph: m.graph, finished: slices.Clone(m.finished), since: m.since, grounded: m.grounded}
	for _, w := range m.workers {
		v.workers = append(v.workers, *w)
	}
	m.mu.Unlock()

	if snap.Phase == Checking {
		snap.Loading, snap.TotalBytes = 1, v.archive.TotalSize()
	}
	running := map[*graph.Step]float64{}
	var slowestBuild time.Duration
	for _, w := range v.workers {
		activity := v.activity(w)
		snap.Workers = append(snap.Workers, activity)
		if w.step == nil {
			continue
		}
		done := shareDone(w.step, activity)
		running[w.step] = done
		if w.step.LoadsData() {
			snap.Loading++
		} else if done > 0.1 {
			slowestBuild = max(slowestBuild, time.Duration(float64(now.Sub(w.since))*(1-done)/done))
		}
	}
	if snap.Phase == Data && v.graph != nil {
		v.estimate(&snap, running, now)
		// A build's own pace counts for more than its estimated cost.
		snap.Remaining = max(snap.Remaining, slowestBuild)
	}
	return snap
}

func (v *view) activity(w Worker) Activity {
	if w.step == nil {
		return Activity{Fraction: -1}
	}
	a := Activity{Entry: w.step.Item.Entry, Doing: w.build.Phase, Fraction: w.build.Fraction, Since: w.since}
	switch w.step.Action {
	case graph.Load, graph.Reload:
		a.Doing = "loading"
		if total, known := v.archive.Size(a.Entry); known && total > 0 && w.stored != nil {
			a.Fraction = min(float64(w.stored())/float64(total), 1)
		}
	case graph.Analyze:
		a.Doing = "analyzing"
	case graph.Drop:
		a.Doing = "dropping"
	}
	return a
}

// shareDone guesses how much of a running step is done. A build scans, sorts
// and writes, and the server counts the first and the last from 0 to 1.
func shareDone(step *graph.Step, a Activity) float64 {
	part := max(a.Fraction, 0)
	switch {
	case step.LoadsData():
		return part
	case strings.Contains(a.Doing, "scanning"):
		return 0.5 * part
	case strings.Contains(a.Doing, "sorting"):
		return 0.55
	case strings.Contains(a.Doing, "loading"):
		return 0.65 + 0.35*part
	}
	return 0
}

// estimate scales the time so far by the cost that is left. Loads whose size
// nobody has looked up are measured together, by the bytes of the archive.
func (v *view) estimate(snap *Snapshot, running map[*graph.Step]float64, now time.Time) {
	var loads, loaded, otherLeft, otherDone, longest float64
	loading, sized := false, true
	for i, step := range v.graph.Steps {
		cost, done := float64(step.Cost.Load()), running[step]
		if v.finished[i] {
			done = 1
		}
		if step.Action != graph.Load {
			otherDone += cost * done
			otherLeft += cost * (1 - done)
			longest = max(longest, cost*(1-done))
			continue
		}
		stored, known := v.archive.Size(step.Item.Entry)
		snap.TotalBytes += stored
		loads += cost
		loaded += cost * done
		sized, loading = sized && known, loading || !v.finished[i]
	}
	if !sized {
		snap.TotalBytes = v.archive.TotalSize()
		if loading && snap.TotalBytes > 0 {
			loaded = loads * min(float64(snap.Bytes)/float64(snap.TotalBytes), 1)
		}
	}
	if !loading {
		snap.Phase = PostData
	}
	// The rate so far is that of all workers, but a build has only one.
	otherLeft = max(otherLeft, longest*float64(len(v.workers)))
	if elapsed := now.Sub(v.since); v.grounded && elapsed > time.Second && loaded+otherDone > 0 {
		snap.Remaining = time.Duration(float64(elapsed) * (loads - loaded + otherLeft) / (loaded + otherDone))
	}
}
