package engine

import (
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/plan/sched"
	"github.com/pgrush/pgrush/restore/internal/run/ddl"
	"github.com/pgrush/pgrush/restore/internal/run/load"
	"github.com/pgrush/pgrush/restore/internal/run/progress"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// maxBatch keeps a batch to a fraction of a second, which is all that a replay can waste.
const maxBatch = 256

// worker is one connection at work in a stage.
type worker struct {
	stage  *stage
	runner *task.Runner
	loader *load.Loader
	lease  *sched.Lease[*load.Share]
	line   *progress.Worker
}

func (st *stage) newWorker(r *task.Runner) *worker {
	return &worker{
		stage: st, runner: r, loader: load.New(&st.loading, r),
		lease: st.queue.Lease(r == st.attempt.leader),
		line:  st.attempt.run.meter.AddWorker(r.Session.PID()),
	}
}

// work runs leases until the stage is over. Its first error ends the attempt.
func (w *worker) work() {
	defer w.line.Remove()
	for {
		step, share, ok := w.lease.Await()
		if !ok {
			return
		}
		var err error
		if step != nil {
			err = w.runLease(step)
		} else {
			err = w.watched(share.Task, func() error { return w.loader.Help(share) })
		}
		if err != nil {
			w.stage.attempt.abort(err)
			w.stage.queue.Stop()
			return
		}
		w.line.Show(nil, nil)
		w.lease.Finish()
	}
}

// runLease runs a step, and as many small ones with it as make a batch.
func (w *worker) runLease(first *graph.Step) error {
	batch, large := w.gather(first)
	w.lease.Begin()
	if large != nil {
		defer large.Release()
	}
	if len(batch) > 0 {
		w.line.Show(batch[0].Step, nil)
		if err := w.runner.RunBatch(batch); err != nil {
			return err
		}
	}
	meter := w.stage.attempt.run.meter
	for _, t := range batch {
		meter.Finish(t.Step)
	}
	if large == nil {
		return nil
	}
	defer meter.Finish(large.Step)
	large.OneProcess = w.stage.keepsCoresBusy(large.Step)
	return w.watched(large, func() error { return w.runner.RunAlone(large) })
}

// gather makes tasks of small steps until the batch is full. It stops early at
// a task that must run alone, which for data of unknown size only reading reveals.
func (w *worker) gather(first *graph.Step) (batch []*task.Task, large *task.Task) {
	room := w.batchRoom(first)
	w.loader.ResetBuffer()
	for step := first; step != nil; {
		small := w.isSmall(step)
		t := w.task(step)
		if !small || t.Run != nil {
			return batch, t
		}
		batch = append(batch, t)
		room.tasks--
		room.locks -= step.Locks
		room.scanBytes -= step.Scanned()
		if room.tasks == 0 || room.scanBytes <= 0 || w.loader.BufferFull() {
			break
		}
		step = w.lease.More(func(next *graph.Step) bool { return next.Locks <= room.locks && w.isSmall(next) })
	}
	return batch, nil
}

// batchRoom is what a batch may still take.
type batchRoom struct {
	tasks, locks int
	scanBytes    int64
}

func (w *worker) batchRoom(first *graph.Step) batchRoom {
	a, cfg := w.stage.attempt, &w.stage.attempt.run.cfg
	// Half of the server's lock table is left to everyone else.
	room := batchRoom{tasks: maxBatch, locks: w.runner.Session.Server().LockSlots() / 2 / a.policy.Jobs, scanBytes: 2 * a.policy.Large()}
	if cfg.statements().TransactionSize > 0 && cfg.Load.Resume {
		room.tasks = min(room.tasks, cfg.statements().TransactionSize)
	}
	if a.run.shuffle != 0 {
		room.tasks = 1 + int((a.run.shuffle+uint64(first.Index))%4)
	}
	return room
}

// isSmall reports whether a step may join a batch.
func (w *worker) isSmall(step *graph.Step) bool {
	a := w.stage.attempt
	switch {
	case step.Alone:
		return false
	case step.Action == graph.Load:
		return w.loader.MayFit(step)
	}
	return step.Scanned() < a.policy.Large() && !a.definer.AnySubstepBuilt(step)
}

func (w *worker) task(step *graph.Step) *task.Task {
	if step.Item.Text.Verbatim() {
		e := w.stage.attempt.run
		cfg := ddl.VerbatimConfig{Archive: e.cfg.Archive, Generator: e.cfg.Generator, Journal: e.journal, Load: e.cfg.Load, Notify: e.cfg.Notify}
		return ddl.VerbatimTask(w.stage.attempt.ctx, cfg, w.runner, step)
	}
	if step.UnderEventTriggers || step.Item.Kind == kind.EventTrigger {
		// One that fires on login would fire for a connection that pg_restore does not open.
		w.stage.sidecar.Forbid()
	}
	if step.Item.Kind == kind.EventTrigger {
		w.stage.queue.StopHiring()
	}
	if step.LoadsData() {
		a := w.stage.attempt
		t := w.loader.Task(a.ctx, step)
		t.Evidence = func() []ledger.Record {
			return append(recovery.Evidence(a.ctx, a.run.cfg.Archive, step.Item.Entry), recovery.ScatteredWriters(w.runner.Session, a.run.cfg.Generator, step)...)
		}
		return t
	}
	a := w.stage.attempt
	t := a.definer.Task(w.runner, step)
	w.runner.Offer(t, a.run.cfg.Pages.ShortcutFor(a.ctx, w.runner.Session, step))
	return t
}

// watched shows a task while it runs, and lets the sidecar ask about it if it scans much.
func (w *worker) watched(t *task.Task, run func() error) error {
	w.line.Show(t.Step, t.Stored)
	if !t.Step.LoadsData() && t.Step.Scanned() >= w.stage.attempt.policy.Large() {
		defer w.stage.sidecar.Watch(w.runner.Session.PID())()
	}
	return run()
}
