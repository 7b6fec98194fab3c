// Package load moves an entry's data into the server: COPY text, INSERT
// statements or large objects.
//
// Data is sent in pieces of at most a megabyte. An entry that fits into one
// piece becomes a plain statement, which can join a batch. A longer one is
// streamed by its task, and may be offered to idle workers as a Share.
package load

import (
	"context"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/pages"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/option"
)

const (
	maxPiece = 1 << 20
	minPiece = 16 << 10
)

// PieceBytes sizes the buffers. Each job holds four pieces (two for a batch,
// one in the cutter and one in a request), in the quarter of the memory budget
// that input leaves. A piece is never larger than a small table, so that
// whatever fits into one is small.
func PieceBytes(memory int64, policy graph.Policy) int {
	size := min(max(memory/4/4/int64(policy.Jobs), minPiece), maxPiece)
	return int(min(size, policy.Large()))
}

// Config is what the loaders of one stage share.
type Config struct {
	Load       option.Load
	Feed       *Feed
	Generator  *sqlgen.Generator
	Journal    *journal.Journal
	Policy     graph.Policy
	PieceBytes int
	Notify     diag.Sink

	// Pages may be nil.
	Pages *pages.Writer

	// AsReplica holds the tables whose triggers session_replication_role turns off.
	AsReplica map[sqltext.Name]bool

	Crew Crew
	// AddRows is told of rows as they are sent, and of those that are taken back.
	AddRows func(int64)
	// DoneReading is called once for each load, when it needs the archive no more.
	DoneReading func(*graph.Step)
}

// Crew is the other workers of the stage.
type Crew interface {
	HasIdleWorker() bool
	// Offer gives a share to workers as they fall idle. An urgent one goes ahead of their other work.
	Offer(share *Share, urgent bool)
	Withdraw(share *Share)
}

// Loader makes and runs the load tasks of one worker.
type Loader struct {
	cfg    *Config
	runner *task.Runner

	buffer []byte
	used   int // by the tasks of the batch that is being made
}

// New returns the loader for a runner.
func New(cfg *Config, r *task.Runner) *Loader { return &Loader{cfg: cfg, runner: r} }

// ResetBuffer says that the tasks made so far have run.
func (l *Loader) ResetBuffer() { l.used = 0 }

// BufferFull reports whether the batch that is being made holds enough data.
func (l *Loader) BufferFull() bool { return l.used >= l.cfg.PieceBytes }

// space returns a part of the buffer that the batch has not used.
func (l *Loader) space(size int) []byte {
	if len(l.buffer) < l.used+size {
		// What the batch holds stays alive in the old buffer.
		l.buffer, l.used = make([]byte, 2*size), 0
	}
	return l.buffer[l.used : l.used+size]
}

// MayFit reports whether a load might fit into one piece. If its size is unknown, reading it tells.
func (l *Loader) MayFit(step *graph.Step) bool {
	stored, known := l.cfg.Feed.Archive.Size(step.Item.Entry)
	return !known || stored < int64(l.cfg.PieceBytes)
}

// surroundings are the statements before and after an entry's data, which switch its triggers.
type surroundings struct{ before, after []task.Statement }

// opened is an entry's data: all of it as statements, or else a function that streams it.
type opened struct {
	statements []task.Statement
	stream     func() error
}

// Task opens a step's data. A fault in the archive becomes a task that ends the
// run, so that the tasks before it are still done. ctx covers all reading.
func (l *Loader) Task(ctx context.Context, step *graph.Step) *task.Task {
	t := task.New(step)
	if l.arrangeReload(t) {
		t.Outcome.Key = ledger.Key{}
		return t
	}
	t.Release = sync.OnceFunc(func() { l.cfg.DoneReading(step) })
	if skipped, fail := l.runner.SkipData(t, l.cfg.Generator, l.cfg.Load, l.cfg.Notify); skipped {
		t.Run = fail
		t.Release()
		return t
	}
	s, gen, it := l.runner.Session, l.cfg.Generator, step.Item
	l.cfg.Notify.Info("processing data for table " + gen.Describe(it))
	before := task.Statements(s, l.asReplica(it, gen.BeforeData(&s.State, it), enterReplica))
	after := task.Statements(s, l.asReplica(it, gen.AfterData(&s.State, it), leaveReplica))
	data, err := l.open(ctx, t, surroundings{before, after})
	switch {
	case err != nil:
		t.Run = func() error { return err }
	case data.stream == nil:
		t.Release()
		t.Statements = append(append(before, data.statements...), after...)
	default:
		t.Run = func() error {
			if err := l.runner.RunEach(t, before); err != nil {
				return err
			}
			if err := data.stream(); err != nil {
				return err
			}
			t.Release()
			return l.runner.RunEach(t, after)
		}
	}
	return t
}

func (l *Loader) open(ctx context.Context, t *task.Task, around surroundings) (opened, error) {
	if t.Step.Load.Sifted {
		return l.openSifted(ctx, t)
	}
	switch t.Step.Load.Format {
	case graph.LargeObjects:
		return l.openLargeObjects(ctx, t)
	case graph.Inserts:
		return l.openInserts(ctx, t, around)
	}
	return l.openCopy(ctx, t)
}

// hold ties open data to its task.
func (l *Loader) hold(t *task.Task, data *input.Data) {
	doneReading := t.Release
	t.Stored = data.Stored
	t.Release = sync.OnceFunc(func() {
		stored := data.Stored()
		_ = data.Close() // whatever matters was reported by reading
		if l.cfg.Feed.Archive.Sequential() {
			l.cfg.Feed.Consumed(t.Step.Item.Entry, stored)
		}
		doneReading()
	})
}

// openData opens a task's table data, and holds it until the task is released.
func (l *Loader) openData(ctx context.Context, t *task.Task) (*input.Data, error) {
	data, err := l.cfg.Feed.Archive.Open(ctx, t.Step.Item.Entry)
	if err != nil {
		return nil, err
	}
	l.hold(t, data)
	return data, nil
}
