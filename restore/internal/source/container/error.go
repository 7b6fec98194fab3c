package container

import (
	"fmt"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// DataError reports an entry whose data cannot be read whole.
type DataError struct {
	Entry  *archive.Entry
	OID    uint32 // the large object being read, if any
	File   string // empty unless Offset counts within one file of a directory
	Offset int64  // negative if unknown
	Near   bool   // Offset is an estimate
	Err    error
}

func (e *DataError) Error() string {
	var subject, place string
	switch entry := e.Entry; {
	case e.OID != 0:
		subject = fmt.Sprintf("large object %d", e.OID)
	case HoldsObjects(entry):
		subject = "the large objects"
	case kind.Of(entry.Desc) == kind.TableData && entry.Namespace.String != "":
		subject = fmt.Sprintf(`the data of table "%s.%s"`, entry.Namespace.String, entry.Tag)
	default:
		subject = fmt.Sprintf(`the data of %s "%s"`, entry.Desc, entry.Tag)
	}
	if e.Offset >= 0 {
		place = fmt.Sprintf(" at byte %d", e.Offset)
		if e.Near {
			place = fmt.Sprintf(" near byte %d", e.Offset)
		}
		if e.File != "" {
			place += fmt.Sprintf(` of "%s"`, e.File)
		}
	}
	return fmt.Sprintf("could not read %s (entry %d)%s: %v", subject, e.Entry.DumpID, place, e.Err)
}

func (e *DataError) Unwrap() error { return e.Err }
