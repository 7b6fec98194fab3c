package restore

import "time"

// Level ranks an Event.
type Level int

// The levels. LevelInfo is what pg_restore prints under -v.
const (
	LevelInfo Level = iota + 1
	LevelWarning
	LevelError
)

// Event is one message. Its text holds names as the archive spells them, so
// escape it before it reaches a terminal.
type Event struct {
	Level   Level
	Message string
	Hint    string   // the way out, if there is one
	Failure *Failure // set when an entry failed
	Echo    bool     // the message is that of a script's \echo
	Notice  bool     // the message is of LevelInfo, and yet for everyone to see
}

// Phase is how far a run has come.
type Phase string

// The phases, in order. Data and post-data overlap; the earliest one with
// unfinished work is reported.
const (
	PhaseChecking  Phase = "checking"
	PhaseCleaning  Phase = "cleaning"
	PhasePreData   Phase = "pre-data"
	PhaseData      Phase = "data"
	PhasePostData  Phase = "post-data"
	PhaseFinishing Phase = "finishing"
)

// Limit is what holds a run back.
type Limit string

// The places that data passes through.
const (
	LimitNetwork       Limit = "network"
	LimitDisk          Limit = "disk"
	LimitDecompression Limit = "decompression"
	LimitServer        Limit = "server"
)

// Progress is a snapshot of a run.
type Progress struct {
	Phase   Phase
	Elapsed time.Duration
	// Remaining estimates the time left, index builds included; 0 while unknown.
	Remaining time.Duration
	// Bytes counts archive bytes as stored. TotalBytes is 0 while unknown, as on a pipe.
	Bytes, TotalBytes     int64
	Rows                  int64
	Entries, TotalEntries int
	Limit                 Limit
	Workers               []WorkerProgress
}

// WorkerProgress says what one connection is doing.
type WorkerProgress struct {
	Entry    EntryRef // zero while idle
	Step     string   // "loading", or the server's name for an index build's phase
	Fraction float64  // of the step; negative while unknown
	Elapsed  time.Duration
}
