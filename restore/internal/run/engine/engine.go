// Package engine restores one database of a dump. It holds the order of the
// work and the goroutines that do it; the work itself is in other packages.
//
//	Engine    one run. Under Resume, it makes a new attempt after a lost connection
//	attempt   one pass through the phases: connect; check, clean and restore each part; finish
//	stage     one graph (the drops, pre-data, or all the rest) and its pool of workers
//	worker    one connection. It leases steps, has ddl or load make tasks of
//	          them, and gives those to its task.Runner, small ones as a batch
//
// What to do is planned by graph, and when by sched. What is done is in the
// journal, and recovery decides what follows an early end.
package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/run/hook"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/load"
	"github.com/pgrush/pgrush/restore/internal/run/pages"
	"github.com/pgrush/pgrush/restore/internal/run/progress"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/server/admin"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/option"
)

// Config is one restore. Its callbacks may be called from any goroutine.
type Config struct {
	Archive   *input.Archive
	Selection *selection.Selection
	Generator *sqlgen.Generator
	// NextPart is nil if the Selection is the only part.
	NextPart NextPart
	// SpansDatabases, if set, reports whether the dump has more than this database.
	SpansDatabases func() bool
	Identity       recovery.Identity
	// FirstVerbatim is the line from which a script is known to need its session to itself, or 0.
	FirstVerbatim int64
	Dial          session.Dial
	// ServerIsLocal reports whether the server shares this machine's cores.
	ServerIsLocal func() bool

	Load option.Load
	// NewDatabase says that the run goes into an empty database, which is used only if it succeeds. Under
	// --resume its ledger is left for the target to remove. In a dry run, Dial leads to another database.
	NewDatabase bool
	// Ledgers, if set, is shared by all connections of a script. The caller closes it.
	Ledgers *recovery.Ledgers
	// Hooks are in the order of their points. Echo shows what they, or a script, want said.
	Hooks []*hook.File
	Echo  func(text string)
	// WatchBuilds polls the server for the progress of index builds.
	WatchBuilds bool
	// WatchLocks names the sessions that keep drops and pre-data waiting.
	WatchLocks bool

	// Provide, if set, creates what a part's items expect of the cluster. It follows --sql-before, which may do so first.
	Provide func(context.Context, admin.Database, []*selection.Item) error
	// Precheck runs before the first drop, and stops the run if it fails.
	Precheck func(context.Context, sqltext.Conversion) error
	// ReadAhead, if set, lends the data of some entries to a check.
	ReadAhead func(context.Context, []*selection.Item, func(dumpID int, data *input.Data) error) error
	// CheckWrapper reads the rest of a compressed input ahead, for the sake of its checksum.
	CheckWrapper func(context.Context) error
	Notify       diag.Sink
	Fail         func(*archive.Entry, diag.Failure)
	// Pages and Amendment may be nil.
	Pages     *pages.Writer
	Amendment Amendment
}

func (cfg *Config) statements() *option.Statements { return cfg.Generator.Options() }

// Engine is one run.
type Engine struct {
	cfg      Config
	parts    []dump.Part       // so far
	items    []*selection.Item // of those
	selected atomic.Int64
	leftOut  atomic.Int64 // of those, for the server's age

	opener   *session.Opener
	journal  *journal.Journal
	recovery recovery.Strategy
	feed     *load.Feed
	meter    *progress.Meter

	// findings are those of the last of the checked parts. Later attempts do not repeat the checks.
	findings                *preflight.Findings
	checked                 int
	prechecked, reachedData bool
	// wrapperParts counts the parts that checkWrapper has judged.
	wrapperParts   int
	checkedWrapper bool
	// everyFinding holds those of all parts, for the account.
	everyFinding []*preflight.Findings
	shuffle      uint64 // see WithShuffle
	major        int    // of the server
	// jobs is the connections that the latest attempt could use.
	jobs atomic.Int32
}

// New prepares a run.
func New(cfg Config) *Engine {
	if cfg.Ledgers == nil {
		cfg.Ledgers = &recovery.Ledgers{}
	}
	e := &Engine{cfg: cfg, feed: load.NewFeed(cfg.Archive)}
	if cfg.NextPart == nil {
		e.items = cfg.Selection.Ordered()
		e.parts = []dump.Part{{Items: e.items}}
		e.selected.Store(int64(len(e.items)))
	}
	e.meter = progress.New(cfg.Archive, func() int64 { return cfg.Archive.Stats().Stored })
	e.journal = journal.New(journal.Config{Report: cfg.Fail, ExitOnError: e.exitsOnError()})
	e.jobs.Store(int32(e.fitJobs(nil)))

	if cfg.statements().SingleTransaction {
		cfg.Ledgers.Forgo() // it leaves nothing to continue
	}
	sessions := session.Config{Dial: cfg.Dial, Generator: cfg.Generator, Notify: cfg.Notify}
	if cfg.Load.Resume || !cfg.Ledgers.Forgone() {
		sessions.Unpooled = recovery.Settings
	}
	e.opener = session.NewOpener(sessions)
	switch {
	case !cfg.Load.Resume:
		e.recovery = recovery.NewRecording(e.recoveryConfig())
	case cfg.NextPart != nil:
		e.recovery = recovery.NewResumingByPart(e.recoveryConfig())
	default:
		e.recovery = recovery.NewResuming(e.recoveryConfig())
	}
	return e
}

func (e *Engine) exitsOnError() bool {
	return e.cfg.Load.ExitOnError || e.cfg.statements().SingleTransaction || e.cfg.statements().TransactionSize > 0
}

func (e *Engine) recoveryConfig() recovery.Config {
	return recovery.Config{
		Archive: e.cfg.Archive, Selection: e.cfg.Selection, Items: e.items, Generator: e.cfg.Generator,
		Opener: e.opener, Journal: e.journal, Notify: e.cfg.Notify, Load: e.cfg.Load,
		Ledgers: e.cfg.Ledgers, SpansDatabases: e.cfg.SpansDatabases, Identity: e.cfg.Identity, FirstVerbatim: e.cfg.FirstVerbatim,
		BeforeProofs: func(ctx context.Context, leader *session.Session) error {
			return e.checkWrapper(ctx, leader, 0, e.items)
		},
	}
}

// Jobs returns the number of connections that the run may use.
func (e *Engine) Jobs() int { return int(e.jobs.Load()) }

// Selected returns the number of entries asked for, less those that the server is too old for.
func (e *Engine) Selected() int { return int(e.selected.Load() - e.leftOut.Load()) }

// Finished returns the number of entries that are done.
func (e *Engine) Finished() int { return e.journal.Finished() }

// Snapshot may be called at any time.
func (e *Engine) Snapshot() progress.Snapshot { return e.meter.Snapshot(time.Now()) }

// Results sums up the run. Call it after Run.
func (e *Engine) Results() journal.Results { return e.journal.Results(e.drops(), e.items) }

func (e *Engine) drops() []*selection.Item { return graph.Drops(e.cfg.Selection, e.cfg.Generator) }

// retryDelays bounds the attempts that finish nothing. Together they outlast an ordinary crash recovery.
var retryDelays = []time.Duration{0, 250 * time.Millisecond, time.Second, 2 * time.Second, 4 * time.Second, 8 * time.Second, 15 * time.Second}

// Run restores. It returns nil if every entry was tried and the result is durable.
func (e *Engine) Run(ctx context.Context) error {
	e.shuffle, _ = ctx.Value(shuffleKey{}).(uint64)
	resumable := false
	for retries := 0; ; retries++ {
		finished := e.Finished()
		err := e.attempt(ctx)
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("interrupted: %w", context.Cause(ctx))
		}
		state := e.journal.State()
		resumable = e.cfg.Load.Resume && (resumable || state.HasLedger()) && state != journal.GivenUp
		if !resumable || !session.IsConnectionFault(err) {
			return e.blameDamage(err)
		}
		if e.Finished() > finished {
			retries = 0
		}
		if retries == len(retryDelays) {
			return diag.ConnectionLost(fmt.Errorf("%w; gave up after %d tries", err, retries+1))
		}
		e.cfg.Notify.Warn(e.cfg.Generator.Encoding().ToUTF8(err.Error()), "reconnecting, to continue from the ledger")
		select {
		case <-ctx.Done():
		case <-time.After(retryDelays[retries]):
		}
	}
}

type shuffleKey struct{}

// WithShuffle makes the runs under a context take ready steps in a random order, and in
// batches of random size. Tests show by it that the result does not depend on the schedule.
func WithShuffle(ctx context.Context, seed uint64) context.Context {
	return context.WithValue(ctx, shuffleKey{}, seed+1)
}
