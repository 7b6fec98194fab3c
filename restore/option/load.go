// Package option holds the two groups of restore.Options that every layer of a restore
// reads. Programs need not import it: package restore has both under the same names.
package option

// AutoJobsIfUnused is restore.AutoJobsIfUnused.
const AutoJobsIfUnused = -2

// Load tunes how a restore uses the server.
type Load struct {
	// Jobs is the number of connections that work at once: 0 means 1, and
	// restore.AutoJobs and restore.AutoJobsIfUnused pick a number.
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
	// NOT VALID, and the file gets the SQL that validates them; see restore.Report.Unvalidated.
	// Only an empty file, or one that was written this way, is replaced.
	ValidateLater string
	// NoPrecheck lets Statements.Clean, or plain SQL, drop objects without verifying the dump
	// first, and even if they are known not to be creatable again. Verifying copies a pipe to a temporary file.
	NoPrecheck bool
	// Swap restores into a new database, and on success renames that to the
	// target's name. The old database stays; see restore.Report.Previous.
	Swap bool
	// DropPrevious lets Swap drop the database that an earlier swap replaced.
	DropPrevious bool
}
