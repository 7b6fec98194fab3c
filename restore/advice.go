package restore

import (
	"slices"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/output/advice"
	"github.com/pgrush/pgrush/restore/internal/run/hook"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// given lists the options that advice names or depends on.
func (o *Options) given() advice.Given {
	sel, sql, load := &o.Select, &o.Statements, &o.Load
	return advice.Given{
		advice.PlainSQL:               o.plain,
		"--no-schema":                 sel.NoSchema,
		"--no-data":                   sel.NoData,
		"--no-statistics":             sel.NoStatistics,
		"--section":                   len(sel.Sections) > 0,
		"--table":                     len(sel.Tables) > 0,
		"--index":                     len(sel.Indexes) > 0,
		"--function":                  len(sel.Functions) > 0,
		"--trigger":                   len(sel.Triggers) > 0,
		"--use-list":                  sel.UseList != "",
		"--no-privileges":             sel.NoPrivileges,
		"--no-comments":               sel.NoComments,
		"--no-security-labels":        sel.NoSecurityLabels,
		"--clean":                     sql.Clean,
		"--if-exists":                 sql.IfExists,
		"--create":                    sql.Create,
		"--no-owner":                  sql.NoOwner,
		"--no-tablespaces":            sql.NoTablespaces,
		"--disable-triggers":          sql.DisableTriggers,
		"--single-transaction":        sql.SingleTransaction,
		"--transaction-size":          sql.TransactionSize > 0,
		"--exit-on-error":             load.ExitOnError,
		"--no-data-for-failed-tables": load.NoDataForFailedTables,
		"--swap":                      load.Swap,
		"--with-dependents":           sel.WithDependents || o.Rename.IntoSchema != "",
		"--into-schema":               o.Rename.IntoSchema != "",
		"--map-role":                  len(o.Rename.Roles) > 0,
		"--where":                     load.Where != "",
		"--on-conflict-do-nothing":    load.OnConflictDoNothing,
		"--resume":                    load.Resume,
	}
}

// adviseNext says how to go on after a restore whose report is finished.
func (o *Options) adviseNext(r *Report, err error) string {
	if o.ledgers.Left() && !o.Load.Swap {
		return adviseResuming(r.Status, err)
	}
	return advice.Next(o.given(), advice.Ending{
		Stopped: r.Status == StatusFailed, Interrupted: r.Status == StatusInterrupted,
		// An entry of --create that failed and ended the run has left nothing to go on from.
		Began:              slices.ContainsFunc(r.Entries, func(e EntryReport) bool { return !e.Failed || kind.Of(e.Type) != kind.Database }),
		LackedResources:    slices.ContainsFunc(r.Errors, func(f Failure) bool { return advice.LacksResources(f.SQLState) }),
		LastFileFailed:     hook.FailedAt(err, ledger.HookAfter),
		IntoExistingTables: o.Select.loadsExistingTables(),
	})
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
