package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/plan/sched"
	"github.com/pgrush/pgrush/restore/internal/run/load"
	"github.com/pgrush/pgrush/restore/internal/run/progress"
)

// sizeWait bounds how long the first loads wait for table sizes. Galloping
// finishes within it; a sweep does not, so loads start unranked.
const sizeWait = 100 * time.Millisecond

// stage is one graph and the workers that go through it.
type stage struct {
	attempt *attempt
	graph   *graph.Graph
	jobs    int
	loading load.Config

	queue   *sched.Queue[*load.Share]
	sidecar *progress.Sidecar
	// running ends when the leader finds no more work. It bounds whatever
	// may still be waiting then: connecting, the sidecar, and looking for sizes.
	running    context.Context
	goroutines sync.WaitGroup
	connecting sync.WaitGroup
	denied     atomic.Bool // the server has refused a connection
}

func (a *attempt) newStage(g *graph.Graph, jobs int) *stage {
	e := a.run
	st := &stage{attempt: a, graph: g, jobs: jobs}
	policy := a.policy
	policy.Jobs = jobs
	st.loading = load.Config{
		Feed: e.feed, Generator: e.cfg.Generator, Journal: e.journal, Notify: e.cfg.Notify,
		Policy: policy, PieceBytes: load.PieceBytes(e.cfg.Archive.Memory(), policy),
		Load: e.cfg.Load, Pages: e.cfg.Pages,
		AddRows: e.meter.AddRows, DoneReading: st.doneReading,
	}
	if e.findings != nil {
		st.loading.AsReplica = e.replicaTables()
	}
	st.sidecar = progress.NewSidecar(progress.SidecarConfig{Opener: e.opener, Meter: e.meter, ConnectWorkers: st.connectWorkers})
	if !e.cfg.WatchBuilds || a.leader.Session.Pooled() {
		st.sidecar.Forbid()
	}
	return st
}

// run returns the first error of any worker.
func (st *stage) run() error {
	a := st.attempt
	running, stop := context.WithCancel(a.ctx)
	st.running = running
	if err := st.start(); err != nil {
		a.abort(err)
	} else {
		st.newWorker(a.leader).work()
	}
	stop()
	st.goroutines.Wait()
	return context.Cause(a.ctx)
}

// start ranks the steps, and sets off readahead and the sidecar.
func (st *stage) start() error {
	e := st.attempt.run
	sized := st.jobs == 1 || st.awaitSizes(sizeWait)
	e.meter.BeginStage(st.graph)
	ranks := st.rank()
	st.queue = sched.New[*load.Share](st.graph, ranks, st.jobs-1, func() {
		st.connecting.Add(1)
		st.goroutines.Go(st.hire)
	})
	st.loading.Crew = st.queue
	context.AfterFunc(st.running, st.queue.Stop)
	if err := st.expect(ranks); err != nil {
		return err
	}
	if !sized {
		st.goroutines.Go(st.rerankOnceSized)
	}
	st.goroutines.Go(func() { st.sidecar.Run(st.running) })
	return nil
}

func (st *stage) awaitSizes(limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(st.running, limit)
	defer cancel()
	return st.attempt.run.feed.AwaitSizes(ctx, st.graph.Loads()) == nil
}

// rerankOnceSized ignores errors: a fault in the archive is reported by the load that meets it.
func (st *stage) rerankOnceSized() {
	if st.attempt.run.feed.AwaitSizes(st.running, st.graph.Loads()) == nil {
		ranks := st.rank()
		st.queue.Rerank(ranks)
		_ = st.expect(ranks)
	}
}

func (st *stage) rank() []int64 {
	e := st.attempt.run
	ranks, grounded := e.feed.Rank(st.graph)
	e.meter.SetGrounded(grounded)
	if e.shuffle != 0 {
		load.Shuffle(ranks, e.shuffle)
	}
	return ranks
}

// expect tells readahead the order of the loads that no worker has taken.
func (st *stage) expect(ranks []int64) error {
	if st.jobs == 1 {
		ranks = nil
	}
	return st.attempt.run.feed.Expect(st.attempt.ctx, slices.DeleteFunc(st.graph.Loads(), st.queue.Taken), ranks)
}

// doneReading lets the next load read from a pipe. After the last, all sizes are known.
func (st *stage) doneReading(step *graph.Step) {
	if step.NextStream == nil && st.attempt.run.cfg.Archive.Sequential() {
		st.queue.Rerank(st.rank())
	}
	st.queue.LeavePipe(step)
}

// hire opens one more connection and works on it. If the server refuses, the stage goes on without.
func (st *stage) hire() {
	a, e := st.attempt, st.attempt.run
	// Only the connecting ends with the stage; a connection lasts until it is closed.
	ctx, cancel := context.WithCancel(a.ctx)
	defer cancel()
	connected := context.AfterFunc(st.running, cancel)
	s, err := e.recovery.Join(ctx)
	inTime := connected()
	firstDenial := err != nil && inTime && st.denied.CompareAndSwap(false, true)
	st.connecting.Done()
	if err == nil {
		runner := a.newRunner(s)
		defer runner.Close()
		if inTime {
			st.newWorker(runner).work()
		}
	} else if inTime {
		st.queue.StopHiring()
		e.jobs.Add(-1)
	}
	switch message := fmt.Sprintf("could not open another connection: %v", err); {
	case firstDenial && e.picksJobs():
		e.cfg.Notify.Info(message)
	case firstDenial:
		e.cfg.Notify.Warn(message, "going on with fewer jobs")
	}
}

// connectWorkers reports whether all workers got their connections, so that one more takes none of theirs.
func (st *stage) connectWorkers() bool {
	st.queue.HireAll()
	st.connecting.Wait()
	return !st.denied.Load()
}
