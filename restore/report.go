package restore

// reportVersion rises only when a field goes or changes its meaning.
const reportVersion = 1

// Status is how a run ended.
type Status string

// The ways a run can end.
const (
	StatusOK          Status = "ok"          // everything asked for was done
	StatusDifferent   Status = "different"   // all was compared, and something differs
	StatusErrors      Status = "errors"      // every entry was tried, and some failed
	StatusFailed      Status = "failed"      // an error ended the run early
	StatusInterrupted Status = "interrupted" // the context was cancelled
)

// Report is the account of a run. Its JSON form is what --report writes.
type Report struct {
	Version int     `json:"version"`
	Status  Status  `json:"status"`
	Fatal   string  `json:"fatal,omitempty"` // what ended the run early
	Seconds float64 `json:"seconds"`
	Jobs    int     `json:"jobs"`
	Rows    int64   `json:"rows"`
	// Dump is the path or URL that Source.Latest took.
	Dump string `json:"dump,omitempty"`
	// Unvalidated is set once a run with Load.ValidateLater has tried every entry.
	Unvalidated *Unvalidated `json:"unvalidated,omitempty"`
	// Previous is the name that the old database has, once Load.Swap has replaced it.
	Previous string `json:"previous,omitempty"`
	// DataDir is set once Options.DataDir is ready, and Drill by the function of that name.
	DataDir *ReadyDataDir `json:"data_directory,omitempty"`
	Drill   *DrillReport  `json:"drill,omitempty"`
	// Comparison is set once Compare has come to its end.
	Comparison *Comparison `json:"comparison,omitempty"`
	// EarlierRows counts the rows of the runs that this one resumed. Rows leaves them out.
	EarlierRows int64       `json:"earlier_rows,omitempty"`
	SkippedRows SkippedRows `json:"skipped_rows,omitzero"`
	// Selected counts the entries asked for; Entries holds those that were tried, in list order.
	Selected int           `json:"selected"`
	IO       IOReport      `json:"io"`
	Entries  []EntryReport `json:"entries"`
	Errors   []Failure     `json:"errors"`
	// NotLoaded holds the data entries that a restore was asked for and did not load whole, in list order.
	NotLoaded []NotLoaded `json:"not_loaded,omitempty"`
	// FailOn repeats Options.FailOn, for Succeeded.
	FailOn []Class `json:"fail_on,omitempty"`
	// Advice says how to go on after a restore that is not finished.
	Advice string `json:"advice,omitempty"`
}

// SkippedRows counts the rows that were left out on request.
type SkippedRows struct {
	Unmatched   int64 `json:"unmatched"`   // by Load.Where
	Conflicting int64 `json:"conflicting"` // because the target had them already
}

// IOReport counts the reads of the archive.
type IOReport struct {
	Backend      string  `json:"backend"` // "uring", "pread", or a URL's scheme
	Reads        int64   `json:"reads"`
	BytesRead    int64   `json:"bytes_read"`
	BytesUsed    int64   `json:"bytes_used"`
	GapsAbsorbed int64   `json:"gaps_absorbed"`
	Hints        int64   `json:"hints"`
	WaitSeconds  float64 `json:"wait_seconds"`
	// Requests counts those sent for a URL. Retries is how many of them followed a failure.
	Requests int64 `json:"requests"`
	Retries  int64 `json:"retries"`
}

// EntryRef names an entry of the table of contents, in UTF-8.
type EntryRef struct {
	ID     int    `json:"id"`
	Type   string `json:"type"`
	Schema string `json:"schema,omitempty"`
	Name   string `json:"name"`
}

// EntryReport says how one entry was restored or verified.
type EntryReport struct {
	EntryRef
	// Method is one of sql, batch, copy, freeze, split, pages, insert, sift, large-objects,
	// build-attach, add-validate, resumed, skipped, script and verify.
	Method string `json:"method"`
	// Reason says why the server did some or all of the work, where pages are written.
	Reason  string  `json:"reason,omitempty"`
	Start   float64 `json:"start"` // seconds into the run
	Seconds float64 `json:"seconds"`
	Rows    int64   `json:"rows"`
	Failed  bool    `json:"failed,omitempty"`

	SkippedRows SkippedRows `json:"skipped_rows,omitzero"`
	// HeldRows says that the rows went into a table that had some already, so they may be there twice.
	HeldRows bool `json:"held_rows,omitempty"`
}

// NotLoaded is a data entry of which a restore loaded nothing, or only a part.
type NotLoaded struct {
	EntryRef
	// Reason is failed, skipped (by Load.NoDataForFailedTables) or unfinished (the run ended first).
	Reason string `json:"reason"`
}

// Failure is an error that belongs to one entry, or to the session when Entry is zero.
type Failure struct {
	Entry    EntryRef `json:"entry"`
	SQLState string   `json:"sqlstate"` // empty when the server did not raise it
	Message  string   `json:"message"`
	Detail   string   `json:"detail,omitempty"`
	Hint     string   `json:"hint,omitempty"`
	Context  string   `json:"context,omitempty"`
	// Line is where plain SQL has the statement or the row.
	Line int64 `json:"line,omitempty"`
	// Command is the statement that failed. It stays out of the JSON form
	// because user mappings and subscriptions hold passwords.
	Command  string `json:"-"`
	DataLost bool   `json:"data_lost"`
	// More counts further errors of the entry. A report lists only the first 100 of each.
	More int `json:"more,omitempty"`

	// The rest is known once the run has ended, so it is set in a report and not in an Event.

	Class Class `json:"class,omitempty"`
	// Action is what the statement was for: set, drop, create, owner or load.
	Action string `json:"action,omitempty"`
	// Cause is the same for failures that have it in common. Cure is empty if there is no sure one.
	Cause string `json:"cause,omitempty"`
	Cure  string `json:"cure,omitempty"`
}

// ErrorCount returns the number of errors, listed or not.
func (r *Report) ErrorCount() int {
	count := len(r.Errors)
	for _, f := range r.Errors {
		count += f.More
	}
	return count
}

// Plan is what Run would do.
type Plan struct {
	Archive string // format, codec and origin, in words
	Locate  string // how data blocks are found, in words
	Backend string
	Jobs    int
	Entries int
	Tables  []TablePlan
	// Indexes says who would build each index and check each key, where pages are written.
	Indexes []TablePlan
	// Server names the programs that Options.DataDir would use.
	Server string
	// Space estimates the bytes that the restore adds to the disk, and Free is what that has. Either is 0 if it is unknown.
	Space, Free int64
	// Checked is true when the target was asked for what would fail or do harm.
	Checked bool
	// Foreseen holds the classes of the errors that the checks expect.
	Foreseen []Class
	// Done counts the entries that a run under Load.Resume would not repeat, and
	// EarlierRows their rows. Those with data lead Tables, with the method resumed.
	Done        int
	EarlierRows int64
}

// TablePlan says how one entry would be restored.
type TablePlan struct {
	Entry  EntryRef
	Bytes  int64  // as stored; negative if unknown
	Method string // as in EntryReport
	Reason string
}
