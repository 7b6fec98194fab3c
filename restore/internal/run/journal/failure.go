package journal

import (
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
)

// keptFailures bounds the memory of an entry whose every INSERT fails. All are reported and counted.
const keptFailures = 100

// StopError is the first SQL error of a run that exits on errors. It has been reported.
type StopError struct{ Message string }

func (e *StopError) Error() string { return "stopped at the first error: " + e.Message }

// Fail reports a failure of a step that is under way, and adds it to the step's
// outcome. It returns a *StopError if the run must end there.
func (j *Journal) Fail(o *Outcome, f diag.Failure) error {
	if f.Line == 0 {
		f.Line = lineOf(o.Item, f)
	}
	if kept := len(o.Failures); kept < keptFailures {
		o.Failures = append(o.Failures, f)
	} else {
		o.Failures[kept-1].More++
	}
	j.cfg.Report(o.Entry(), f)
	if j.cfg.ExitOnError {
		return &StopError{f.Message}
	}
	return nil
}

// FailSession is Fail for an error that belongs to no entry.
func (j *Journal) FailSession(f diag.Failure) error {
	var o Outcome
	err := j.Fail(&o, f)
	j.Add(o)
	return err
}

// ExitsOnError reports whether every failure ends the run.
func (j *Journal) ExitsOnError() bool { return j.cfg.ExitOnError }

// SetExitOnError may be called while no step is under way.
func (j *Journal) SetExitOnError(exit bool) { j.cfg.ExitOnError = exit }

// ReportAgain reports the failures of steps that an earlier run finished.
func (j *Journal) ReportAgain(keys []ledger.Key) {
	for _, key := range keys {
		// A finished load has all the failures of its parts.
		if _, loaded := j.Find(ledger.Key{Kind: ledger.Loaded, DumpID: key.DumpID}); loaded && key.IsPartial() {
			continue
		}
		o, _ := j.Find(key)
		for _, f := range o.Failures {
			j.cfg.Report(o.Entry(), f)
		}
	}
}

// ForgetUnkeyed drops the failures that no ledger holds, before a new
// connection or attempt meets them again.
func (j *Journal) ForgetUnkeyed() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unkeyed = nil
}
