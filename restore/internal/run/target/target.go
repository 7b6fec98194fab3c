// Package target holds the places that a dump can be restored to. Each kind is one file.
package target

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/source"
)

// Target is where a restore goes.
type Target interface {
	// Fresh reports whether the run goes into an empty database, which is put to use only if it succeeds.
	// The run then leaves its ledger for Finish to remove.
	Fresh() bool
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
}
