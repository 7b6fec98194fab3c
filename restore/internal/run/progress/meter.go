// Package progress follows a run for those who watch it. The engine only
// writes to a Meter; nothing that a run decides depends on it.
package progress

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
)

// Phase is the part of its work that a run is in.
type Phase string

// The phases, in order.
const (
	Checking  Phase = "checking"
	Cleaning  Phase = "cleaning"
	PreData   Phase = "pre-data"
	Data      Phase = "data"
	PostData  Phase = "post-data"
	Finishing Phase = "finishing"
)

// Archive tells how much data there is, as stored.
type Archive interface {
	Size(*archive.Entry) (stored int64, known bool)
	TotalSize() int64
}

// Meter is safe for concurrent use.
type Meter struct {
	archive  Archive
	consumed func() int64
	rows     atomic.Int64

	mu    sync.Mutex
	phase Phase
	// rereadBytes is what the precheck read, which the restore reads again.
	rereadBytes int64
	workers     []*Worker

	graph    *graph.Graph
	finished []bool
	since    time.Time
	// grounded says that the costs of the graph's steps rest on real sizes.
	grounded bool
}

// New returns a meter. consumed counts the archive bytes that have been used.
func New(a Archive, consumed func() int64) *Meter {
	return &Meter{archive: a, consumed: consumed, phase: Checking}
}

// AddRows counts rows as they are sent. Those that are rolled back come as a negative number.
func (m *Meter) AddRows(rows int64) { m.rows.Add(rows) }

// SetPhase notes the start of a phase.
func (m *Meter) SetPhase(p Phase) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.phase = p
}

// RestartBytes leaves the bytes read so far out of the count.
func (m *Meter) RestartBytes() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rereadBytes = m.consumed()
}

// BeginStage notes the graph that workers go through from now on.
func (m *Meter) BeginStage(g *graph.Graph) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.graph, m.finished, m.since = g, make([]bool, len(g.Steps)), time.Now()
}

// SetGrounded says whether the steps' costs are good enough to estimate the time left by.
func (m *Meter) SetGrounded(grounded bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.grounded = grounded
}

// Finish notes that a step of the stage is done.
func (m *Meter) Finish(step *graph.Step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.finished[step.Index] = true
}

// Worker is the line of one connection.
type Worker struct {
	meter *Meter
	pid   uint32

	step   *graph.Step // nil while idle
	stored func() int64
	since  time.Time
	build  Build
}

// Build is the server's word on an index build.
type Build struct {
	Phase    string
	Fraction float64 // negative while unknown
}

// AddWorker adds a line for the connection to a server process.
func (m *Meter) AddWorker(pid uint32) *Worker {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := &Worker{meter: m, pid: pid}
	m.workers = append(m.workers, w)
	return w
}

// Remove ends the worker's line.
func (w *Worker) Remove() {
	m := w.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	m.workers = slices.DeleteFunc(m.workers, func(other *Worker) bool { return other == w })
}

// Show says what the worker does now; a nil step is nothing. stored, if not nil, counts the bytes that a load has read.
func (w *Worker) Show(step *graph.Step, stored func() int64) {
	w.meter.mu.Lock()
	defer w.meter.mu.Unlock()
	w.step, w.stored, w.since, w.build = step, stored, time.Now(), Build{Fraction: -1}
}

// ShowBuild says how far a server process has come with an index.
func (m *Meter) ShowBuild(pid uint32, b Build) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.workers {
		if w.pid == pid {
			w.build = b
		}
	}
}
