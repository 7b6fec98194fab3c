// Package target holds the places that a dump can be restored to. A server and a swap are one file each,
// and a new data directory is the package beneath.
package target

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/run/pages"
	"github.com/pgrush/pgrush/restore/internal/run/room"
	"github.com/pgrush/pgrush/restore/internal/server/admin"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/source"
)

// Target is where a restore goes.
type Target interface {
	// Fresh reports whether the run goes into an empty database, which is put to use only if it succeeds.
	// The run then leaves its ledger for Finish to remove.
	Fresh() bool
	// Reserve comes before the dump is opened. It refuses what needs no connection to be seen.
	Reserve(context.Context) error
	// Room returns the disk that a dump of some size would be written to, as far as that is known and worth asking.
	Room(ctx context.Context, stored int64) room.Room
	// Ask is a dump.Ask about the target as it is before the run.
	Ask(ctx context.Context, database, sql string) ([][]string, error)
	// Open is given the dump before the first connection, and again if that has to be read from its start.
	Open(context.Context, source.Dump) (Way, error)
	// Finish follows a run, however it ended, and returns how it ends now. A dry run leaves it out.
	Finish(context.Context, Outcome) (Result, error)
	// Close lets go of the target.
	Close()
}

// Way is how a run connects.
type Way struct {
	Dial session.Dial
	// IsLocal reports whether the server shares this machine's cores.
	IsLocal func() bool
	// Lobby reaches the server before the restore's own database is made.
	Lobby session.Dial

	// The rest is set only by a target that makes its own server.

	// Server names its programs.
	Server string
	// Provide is the engine's. Observe is told of each failure, from any goroutine.
	Provide func(context.Context, admin.Database, []*selection.Item) error
	Observe func(diag.Failure)
	// Pages may be nil. A dry run has Outlook in its place.
	Pages   *pages.Writer
	Outlook *pages.Outlook
}

// Outcome is how a run went.
type Outcome struct {
	// Err is what ended it early, if anything did.
	Err error
	// Selected and Tried count entries.
	Selected, Tried int
	// Failed says that some entry had an error that counts.
	Failed bool
	// LeftLedger says that --resume can continue a run that was started without it.
	LeftLedger bool
}

// Result is what a target adds to the report.
type Result struct {
	// Previous is the name that a replaced database has now.
	Previous string
	// Directory is set once a new one is ready.
	Directory *Directory
}

// Directory is a finished data directory.
type Directory struct{ Path, Database, Version, Start string }
