package diag

// Failure is an error that a step met, in UTF-8. Its JSON form is part of the ledger's format.
type Failure struct {
	SQLState string `json:"sqlstate"`
	Message  string `json:"message"`
	Detail   string `json:"detail,omitempty"`
	Hint     string `json:"hint,omitempty"`
	Context  string `json:"context,omitempty"`
	Line     int64  `json:"line,omitempty"` // in plain SQL
	Command  string `json:"-"`              // may hold a password
	// SourceFile is the part of the server that raised the error. Unlike the message, it is never translated.
	SourceFile string `json:"-"`
	DataLost   bool   `json:"data_lost,omitempty"`
	More       int    `json:"more,omitempty"` // later failures of the step, which are only counted
}
