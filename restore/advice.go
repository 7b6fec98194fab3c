package restore

import (
	"slices"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/output/advice"
	"github.com/pgrush/pgrush/restore/internal/run/hook"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

func (r *restoring) given() advice.Given {
	given := advice.Given{advice.PlainSQL: r.plain}
	given[advice.Headerless] = r.plain && r.dump != nil && !r.dump.Input().Script().Info().Dumped
	for _, option := range r.table() {
		given[option.flag] = option.value != ""
	}
	given["--pgdata"] = r.makesCluster()
	return given
}

// adviseNext says how to go on after a restore whose report is finished.
func (r *restoring) adviseNext(err error) string {
	report := r.report
	if r.makesCluster() {
		return r.adviseStartingOver()
	}
	if r.stumbledOverLatest(err) {
		return "The latest dump may still be being written. To continue a restore of an earlier one, name that, and leave out --latest."
	}
	if r.ledgers.Left() && !r.target.Fresh() {
		if r.hasRandomKey {
			return "The target is partly restored, and cannot be continued, because the masks had a random key; --mask-key keeps one. To start over, " + ledger.StartOver + "."
		}
		return adviseResuming(report.Status, err)
	}
	return advice.Next(r.given(), advice.Ending{
		Stopped: report.Status == StatusFailed, Interrupted: report.Status == StatusInterrupted,
		// An entry of --create that failed and ended the run has left nothing to go on from.
		Began:              slices.ContainsFunc(report.Entries, func(e EntryReport) bool { return !e.Failed || kind.Of(e.Type) != kind.Database }),
		LackedResources:    slices.ContainsFunc(report.Errors, func(f Failure) bool { return advice.LacksResources(f.SQLState) }),
		LastFileFailed:     hook.FailedAt(err, ledger.HookAfter),
		IntoExistingTables: r.Select.loadsExistingTables(),
	})
}

func (r *restoring) adviseStartingOver() string {
	if r.drilling != nil || r.report.DataDir != nil || len(r.report.Entries) == 0 {
		return ""
	}
	return "No data directory was made, and what was restored has been removed. The same command starts over."
}

// adviseResuming is for a run that has left a ledger without being asked to.
func adviseResuming(status Status, err error) string {
	if status == StatusInterrupted {
		return "The target is partly restored. Run the same command with --resume to continue."
	}
	if hook.FailedAt(err, ledger.HookAfter) {
		return "The archive's rows are in the target, and only that file is unfinished. Mend it, then run the same command with --resume to continue."
	}
	return "The target is partly restored. Remove the cause, then run the same command with --resume to continue."
}

func (s *Selection) loadsExistingTables() bool {
	return !s.NoData && (s.NoSchema || slices.Contains(s.Sections, archive.Data) && !slices.Contains(s.Sections, archive.PreData))
}
