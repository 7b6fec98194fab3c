// Package recovery deals with a restore that ends early.
//
// Some shortcuts commit work that is not yet whole: a part of a split table, an
// index without its key. There are two ways to stay right all the same, and the
// engine calls either at the same points of each attempt:
//
//   - Undoing, the default, takes such work back before the run returns.
//   - Resuming keeps a ledger in the target. It leaves the work, and the next
//     attempt or run repairs it and goes on.
package recovery

import (
	"context"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/journal"
	"github.com/pgrush/pgrush/restore/internal/ledger"
	"github.com/pgrush/pgrush/restore/internal/notify"
	"github.com/pgrush/pgrush/restore/internal/selection"
	"github.com/pgrush/pgrush/restore/internal/session"
	"github.com/pgrush/pgrush/restore/internal/sqlgen"
)

// Strategy is Undoing or Resuming. Its methods are in the order of an attempt.
type Strategy interface {
	// Inspect takes the place of all the rest in a dry run. It is Connect, but changes and locks nothing.
	Inspect(ctx context.Context, in Inspection) (*session.Session, error)
	// Connect opens the leader, and brings the journal up to date with the target.
	Connect(ctx context.Context) (*session.Session, error)
	// Admit is called for each part, after its checks.
	Admit(leader *session.Session, items []*selection.Item) error
	// Begin is called after the checks, and before the first change.
	Begin(leader *session.Session) error
	// EnterDatabase opens a new leader in the database of --create.
	EnterDatabase(ctx context.Context, name string) (*session.Session, error)
	// Join opens a worker.
	Join(ctx context.Context) (*session.Session, error)
	// Finish makes the restore durable.
	Finish(leader *session.Session) error
	// End is called when the attempt's sessions have closed, whether or not it failed.
	End(ctx context.Context)
}

// Config is the run that a Strategy serves.
type Config struct {
	TOC       *archive.TOC
	Selection *selection.Selection
	Items     []*selection.Item // wanted, in serial order
	Generator *sqlgen.Generator
	Opener    *session.Opener
	Journal   *journal.Journal
	Notify    notify.Sink

	SkipFailedTables bool
	// Hooks are the points at which the user's SQL runs.
	Hooks []ledger.Kind
	// Amendment names what changes the entries during the run, or is empty.
	Amendment string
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
