// Package recovery deals with a restore that ends early.
//
// Some shortcuts commit work that is not yet whole: a part of a split table, an
// index without its key. They are taken only where a ledger in the target
// records them, so that a killed run can be told from a finished one. The
// engine calls one of two strategies at the same points of each attempt:
//
//   - Recording, the default, starts from the beginning. It keeps a ledger
//     where nobody else is disturbed by one, and refuses one that it finds.
//   - Resuming insists on a ledger. It repairs what an earlier attempt or run
//     left half done, and goes on from there.
package recovery

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/option"
)

// Strategy is Recording or Resuming. Its methods are in the order of an attempt.
type Strategy interface {
	// Inspect takes the place of all the rest in a dry run. It is Connect, but changes
	// and locks nothing. recorded says that the run would have a ledger.
	Inspect(ctx context.Context, in Inspection) (leader *session.Session, recorded bool, err error)
	// Connect opens the leader, and brings the journal up to date with the target.
	Connect(ctx context.Context) (*session.Session, error)
	// Vet is called for each part before anything else, and refuses one that must not run.
	Vet(ctx context.Context, leader *task.Runner, items []*selection.Item) error
	// Admit is called for each part, after its checks.
	Admit(ctx context.Context, leader *session.Session, items []*selection.Item) error
	// Begin is called after the checks, and before the first change.
	Begin(leader *session.Session) error
	// Clear is called before the drops, inside the outer transaction if there is one.
	Clear(leader *task.Runner) error
	// EnterDatabase opens a new leader in the database of --create.
	EnterDatabase(ctx context.Context, name string) (*session.Session, error)
	// Rejoin opens a new leader where the last one was.
	Rejoin(ctx context.Context) (*session.Session, error)
	// MakeWay is called before the user's own SQL, if that may see or change a ledger.
	MakeWay(ctx context.Context, leader *task.Runner) error
	// Keep is called for each part, in the database that it fills. It may start a ledger.
	Keep(leader *task.Runner, items []*selection.Item) error
	// Join opens a worker.
	Join(ctx context.Context) (*session.Session, error)
	// Finish makes the restore durable.
	Finish(ctx context.Context, leader *session.Session) error
	// End is called when the attempt's sessions have closed, whether or not it failed.
	End(ctx context.Context)
}

// Config is the run that a Strategy serves.
type Config struct {
	Archive   *input.Archive
	Selection *selection.Selection
	Items     []*selection.Item // wanted, in serial order
	Generator *sqlgen.Generator
	Opener    *session.Opener
	Journal   *journal.Journal
	Notify    diag.Sink
	Ledgers   *Ledgers
	Identity  Identity
	// SpansDatabases, if set, reports whether the dump has more than this database. The
	// ledger then stays until the last has ended, since a later run goes through all of them again.
	SpansDatabases func() bool
	// FirstVerbatim is the line from which a script is known to need its session to itself, or 0.
	FirstVerbatim int64

	Load option.Load
	// BeforeProofs, if set, is called before a resumed archive's finished data is read. A pipe can be copied only until then.
	BeforeProofs func(context.Context, *session.Session) error
}

// OpenLeader connects to a database and reports the archive's settings that the
// server refuses. Only the leader's count, as a serial restore has no other connection.
func (cfg *Config) OpenLeader(ctx context.Context, database string) (*session.Session, error) {
	leader, refused, err := cfg.Opener.OpenLeader(ctx, database)
	for _, failure := range refused {
		if err := cfg.Journal.FailSession(failure); err != nil {
			leader.Close()
			return nil, err
		}
	}
	return leader, err
}

func (cfg *Config) spansDatabases() bool { return cfg.SpansDatabases != nil && cfg.SpansDatabases() }
