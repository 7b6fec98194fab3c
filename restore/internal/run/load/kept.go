package load

import (
	"io"

	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// nextMissing goes to the next large object that the target does not keep.
func (ol *objectLoad) nextMissing(l *Loader) (uint32, error) {
	for {
		oid, err := ol.objects.NextObject()
		if err != nil || !l.cfg.Journal.KeepsObject(oid) {
			return oid, err
		}
		if _, err := io.Copy(io.Discard, ol.objects); err != nil {
			return 0, err
		}
	}
}

// withoutKeptObjects passes on a data entry's statements, but for those from
// the opening to the closing of a large object that the target keeps.
func (l *Loader) withoutKeptObjects(emit func(statement []byte) error) func([]byte) error {
	if !l.cfg.Journal.KeepsAnyObject() {
		return emit
	}
	skipping := false
	return func(statement []byte) error {
		call := stmt.Summarize(l.cfg.Generator.Dialect(), string(statement), "").Call
		skip := skipping || call.Function == "lo_open" && l.cfg.Journal.KeepsObject(call.OID())
		if skipping = skip && call.Function != "lo_close"; skip {
			return nil
		}
		return emit(statement)
	}
}
