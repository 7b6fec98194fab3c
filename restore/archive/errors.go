package archive

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// Limits on a table of contents, set above anything that a server can dump.
const (
	// MaxEntries is the most entries that an archive may have.
	MaxEntries = 200_000_000
	// MaxStringSize is the longest name or statement, in bytes.
	MaxStringSize = 1 << 30
)

// ErrNotArchive reports input that does not start as pg_dump's archives do.
var ErrNotArchive = errors.New("not a pg_dump archive")

// VersionError reports a format version that this package cannot read.
type VersionError struct{ Version Version }

func (e *VersionError) Error() string {
	age := "newer"
	if e.Version < Version1_10 {
		age = "older"
	}
	return fmt.Sprintf("unsupported archive version %d.%d: it is %s than the supported 1.10 to 1.16 (pg_dump 8.0 to 18)",
		e.Version.Major(), e.Version.Minor(), age)
}

// TOCError says where a header or a table of contents is unreadable.
// It wraps io.ErrUnexpectedEOF if the archive is cut short.
type TOCError struct {
	Index  int    // the entry's place in the table, from 1; 0 in the header
	DumpID int    // 0 if it was not read yet
	Field  string // pg_dump's name for it
	Offset int64  // where the field starts
	Err    error
}

func (e *TOCError) Error() string {
	var text strings.Builder
	if e.Index == 0 {
		text.WriteString("could not read the archive's header: ")
	} else {
		fmt.Fprintf(&text, "could not read the table of contents: entry %d", e.Index)
		if e.DumpID > 0 {
			fmt.Fprintf(&text, " (dump ID %d)", e.DumpID)
		}
		text.WriteString(", ")
	}
	fmt.Fprintf(&text, "field %q at byte %d: ", e.Field, e.Offset)
	if e.Err == io.ErrUnexpectedEOF { //nolint:errorlint // one that is wrapped has a better text of its own
		text.WriteString("the archive is cut short")
	} else {
		text.WriteString(e.Err.Error())
	}
	return text.String()
}

// Is reports a cut archive as restore.ErrDamaged. For other damage, Err does.
func (e *TOCError) Is(target error) bool {
	return target == diag.ErrDamaged && errors.Is(e.Err, io.ErrUnexpectedEOF)
}

func (e *TOCError) Unwrap() error { return e.Err }
