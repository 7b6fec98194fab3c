package psql

import "github.com/pgrush/pgrush/restore/internal/sql/sqltext"

// Sent is a statement as a database will get it, with all that decides what its names mean.
type Sent struct {
	// Database is "" for the one that the user names.
	Database string
	SQL      string
	Line     int64 // 0 in an archive
	Dialect  sqltext.Dialect
	// SearchPath is nil for the session's own.
	SearchPath []string
	// OtherRole says that the statement runs as another role than the session's.
	OtherRole bool
}
