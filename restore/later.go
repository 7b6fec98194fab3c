package restore

import (
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/run/validatelater"
)

// Unvalidated is what Load.ValidateLater has left to do.
type Unvalidated struct {
	File string `json:"file"`
	// Keys are the foreign keys that are NOT VALID until File has been run.
	Keys []EntryRef `json:"keys"`
}

// prepareLater refuses a file for Load.ValidateLater that cannot or must not be written.
// It sets the amendment, which a dry run needs too, since a ledger records its name.
func (o *Options) prepareLater() (*validatelater.Keys, error) {
	if o.Load.ValidateLater == "" {
		return nil, nil
	}
	keys, err := validatelater.New(o.Load.ValidateLater, diag.Sink{Info: o.info, Warn: o.warn})
	o.amendment = keys
	return keys, err
}

// withLater does a run's work, and reports the keys that Load.ValidateLater has left.
func (o *Options) withLater(report *Report, work func() error) error {
	keys, err := o.prepareLater()
	if err != nil {
		return err
	}
	if keys == nil {
		return work()
	}
	if err := work(); err != nil {
		return err
	}
	left := &Unvalidated{File: o.Load.ValidateLater, Keys: []EntryRef{}}
	keys.Left(func(entry *archive.Entry, toUTF8 func(string) string) {
		left.Keys = append(left.Keys, entryRef(entry, toUTF8))
	})
	report.Unvalidated = left
	if len(left.Keys) > 0 {
		return nil
	}
	// The file may not exist yet, or hold an earlier restore's keys.
	return keys.Write()
}
