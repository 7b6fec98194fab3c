package restore

import (
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/run/validatelater"
)

// Unvalidated is what Load.ValidateLater has left to do.
type Unvalidated struct {
	File string `json:"file"`
	// Keys are the foreign keys that are NOT VALID until File has been run.
	Keys []EntryRef `json:"keys"`
}

// prepareLater refuses a file for Load.ValidateLater that cannot or must not be written.
func (r *restoring) prepareLater() (err error) {
	if r.Load.ValidateLater != "" {
		r.later, err = validatelater.New(r.Load.ValidateLater, r.sink())
	}
	return err
}

// reportLater follows a run that has tried every entry.
func (r *restoring) reportLater() error {
	if r.later == nil {
		return nil
	}
	left := &Unvalidated{File: r.Load.ValidateLater, Keys: []EntryRef{}}
	r.later.Left(func(entry *archive.Entry, toUTF8 func(string) string) {
		left.Keys = append(left.Keys, entryRef(entry, toUTF8))
	})
	r.report.Unvalidated = left
	if len(left.Keys) > 0 {
		return nil
	}
	// The file may not exist yet, or hold an earlier restore's keys.
	return r.later.Write()
}
