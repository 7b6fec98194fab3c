// Package model predicts a restore on more cores than there are at hand.
//
// On two cores every plan is bound by CPU, so a needless barrier costs nothing
// and cannot be seen. Record restores an archive with the plan for many jobs, on
// one connection, so that no step slows another. Replay then puts those times
// through the same graph and scheduler, with a simulated clock.
//
// It is a model: a step takes as long beside others as it did alone, so the
// disk, the WAL and memory never limit it, and small steps are not batched anew.
package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/plan/sched"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
)

// maxStreams is how many connections a split load is taken to keep busy: one
// core inflates about as fast as four server processes store.
const maxStreams = 4

// Span is a step as the model ran it.
type Span struct {
	Step       *graph.Step
	Start, End time.Duration
	// Streams is how many workers shared the step in the end.
	Streams int

	after *Span // the step whose end let this one start
	left  time.Duration
}

// Prediction is a restore on some number of workers.
type Prediction struct {
	Total time.Duration
	// CriticalPath is the chain of steps that ends last. Each waited for the one
	// before it: for its result, its lock or its worker.
	CriticalPath []*Span
}

// Replay runs the stages one after another.
func Replay(stages []engine.Trace, workers int) Prediction {
	var last *Span
	for _, stage := range stages {
		last = newSimulation(stage, workers, last).run()
	}
	var p Prediction
	for span := last; span != nil; span = span.after {
		p.Total = max(p.Total, span.End)
		p.CriticalPath = append(p.CriticalPath, span)
	}
	slices.Reverse(p.CriticalPath)
	return p
}

type worker struct {
	lease *sched.Lease[struct{}]
	span  *Span // its own step, or the load that it helps with; nil if it is idle
}

type simulation struct {
	stage   engine.Trace
	workers []worker
	running []*Span
	last    *Span // the latest to end
	now     time.Duration
}

func newSimulation(stage engine.Trace, workers int, previous *Span) *simulation {
	s := &simulation{stage: stage, last: previous}
	if previous != nil {
		s.now = previous.End
	}
	queue := sched.New[struct{}](stage.Graph, stage.Ranks, 0, nil)
	for i := range workers {
		s.workers = append(s.workers, worker{lease: queue.Lease(i == 0)})
	}
	return s
}

// run returns the step that ended last.
func (s *simulation) run() *Span {
	for s.assign(); len(s.running) > 0; s.assign() {
		s.finishNext()
	}
	return s.last
}

// assign gives each idle worker a step, or else a load to help with until that ends.
func (s *simulation) assign() {
	for i := range s.workers {
		w := &s.workers[i]
		if w.span != nil {
			continue
		}
		if step := w.lease.More(func(*graph.Step) bool { return true }); step != nil {
			w.span = &Span{Step: step, Start: s.now, after: s.last, left: s.stage.Elapsed[step.Index]}
			s.running = append(s.running, w.span)
		} else {
			w.span = s.loadToShare()
		}
		if w.span != nil {
			w.span.Streams++
		}
	}
}

// loadToShare returns the load with the fewest streams among those that the real policy would split.
func (s *simulation) loadToShare() (best *Span) {
	policy := graph.Policy{Jobs: len(s.workers)}
	for _, span := range s.running {
		if span.Step.Action != graph.Load || span.Streams == maxStreams || span.left == 0 {
			continue
		}
		bytes := span.Step.Loaded()
		unsent := int64(float64(bytes) * float64(span.left) / float64(s.stage.Elapsed[span.Step.Index]))
		method, _ := policy.Choose(span.Step.Load, graph.Estimate{Bytes: bytes, Unsent: unsent, IdleWorker: true})
		shared := span.Streams > 1 || method == graph.MethodSplit
		if shared && (best == nil || span.Streams < best.Streams) {
			best = span
		}
	}
	return best
}

func (span *Span) timeToEnd() time.Duration { return span.left / time.Duration(span.Streams) }

// finishNext moves the clock on to the end of one step.
func (s *simulation) finishNext() {
	next := slices.MinFunc(s.running, func(a, b *Span) int { return cmp.Compare(a.timeToEnd(), b.timeToEnd()) })
	passed := next.timeToEnd()
	s.now += passed
	for _, span := range s.running {
		span.left -= passed * time.Duration(span.Streams)
	}
	next.End, s.last = s.now, next
	s.running = slices.DeleteFunc(s.running, func(span *Span) bool { return span == next })
	for i := range s.workers {
		if w := &s.workers[i]; w.span == next {
			w.span = nil
			w.lease.Finish()
		}
	}
}
