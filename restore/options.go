package restore

import "github.com/pgrush/pgrush/restore/option"

// Options says what to restore and how. The zero value of every field gives
// pg_restore's default result.
type Options struct {
	Source     Source
	Select     Selection
	Rename     Rename
	Mask       Masking
	Statements Statements
	Target     Target
	DataDir    DataDir
	// Globals is the path or URL of what pg_dumpall -g writes. It is restored first. On a
	// running server, the roles and tablespaces that exist already stay as they are.
	Globals string
	// Identities are the paths of the files with the keys for a Source or Globals that age has encrypted.
	Identities []string
	Load       Load
	Hooks      Hooks
	// FailOn holds the classes of error that keep a restore from succeeding; empty
	// means all. It decides Report.Succeeded and whether Load.Swap swaps.
	FailOn []Class

	// OnEvent receives messages as they happen, one call at a time.
	OnEvent func(Event)
	// OnProgress receives a snapshot a few times a second, one call at a time.
	OnProgress func(Progress)
}

// Load tunes how Run uses the server. See [option.Load] for its fields.
type Load = option.Load

// Statements shapes the SQL, for scripts and connections alike. See [option.Statements] for its fields.
type Statements = option.Statements

const (
	// AutoJobs as Load.Jobs fits the job count to the machine and the server.
	AutoJobs = -1
	// AutoJobsIfUnused is AutoJobs for a database that is new or has no tables. It is 1 for any
	// other, through a transaction pooler, and where the first error ends the run.
	AutoJobsIfUnused = option.AutoJobsIfUnused
	// NoSplit as Load.Split keeps every table on one connection.
	NoSplit = -1
)
