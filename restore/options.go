package restore

import (
	"github.com/pgrush/pgrush/restore/internal/dump/rewrite"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
)

// Options says what to restore and how. The zero value of every field gives
// pg_restore's default result.
type Options struct {
	Source     Source
	Select     Selection
	Rename     Rename
	Statements Statements
	Target     Target
	Load       Load
	Hooks      Hooks
	// FailOn holds the classes of error that keep a restore from succeeding; empty
	// means all. It decides Report.Succeeded and whether Load.Swap swaps.
	FailOn []Class

	// OnEvent receives messages as they happen, one call at a time.
	OnEvent func(Event)
	// OnProgress receives a snapshot a few times a second, one call at a time.
	OnProgress func(Progress)

	plain          bool              // set once the input is known to be plain SQL
	ledgerDatabase string            // set by Run, for plain SQL
	swapping       *swapping         // set by Run and DryRun
	amendment      engine.Amendment  // set by Run and DryRun
	ledgers        *recovery.Ledgers // set by Run and DryRun
	shuffle        uint64            // set by tests
	decodeBound    bool              // set by Script
	readsOnly      bool              // set by List, Script and Verify
	editsChecked   bool              // plain SQL has been read through for them
	listOnly       bool              // no data will be read

	askTarget func(database string) (rewrite.Target, error) // set by Run and DryRun
}

// Load tunes how Run uses the server.
type Load struct {
	// Jobs is the number of connections that work at once: 0 means 1, and
	// AutoJobs picks a number.
	Jobs int
	// Split is the size of table data above which a table is loaded over
	// several connections. 0 splits when connections would otherwise idle.
	Split int64

	// Where is a condition in SQL that the rows of every loaded table must meet.
	Where string
	// OnConflictDoNothing loads only the rows and large objects that the target lacks. So does Where.
	OnConflictDoNothing bool

	ExitOnError           bool
	NoDataForFailedTables bool
	// Analyze analyzes each table once it is loaded, unless the archive brings statistics.
	Analyze bool
	// Resume keeps a ledger in the target database, and continues from one. Without
	// it, a run keeps one only in a database that is new or empty, and refuses one that it finds.
	Resume bool
	// NoLedger keeps a run without Resume from starting a ledger. No table is split then.
	NoLedger bool
	// ValidateLater is the path of a file. If it is set, foreign keys are left
	// NOT VALID, and the file gets the SQL that validates them; see Report.Unvalidated.
	// Only an empty file, or one that was written this way, is replaced.
	ValidateLater string
	// NoPrecheck lets Statements.Clean, or plain SQL, drop objects without verifying the dump
	// first, and even if they are known not to be creatable again. Verifying copies a pipe to a temporary file.
	NoPrecheck bool
	// Swap restores into a new database, and on success renames that to the
	// target's name. The old database stays; see Report.Previous.
	Swap bool
	// DropPrevious lets Swap drop the database that an earlier swap replaced.
	DropPrevious bool
}

const (
	// AutoJobs as Load.Jobs fits the job count to the machine and the server.
	AutoJobs = -1
	// NoSplit as Load.Split keeps every table on one connection.
	NoSplit = -1
)
