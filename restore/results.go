package restore

import (
	"context"
	"slices"
	"time"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/output/advice"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/server/admin"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// addAccount adds one run of the engine to the report. Plain SQL has one for each database.
func (r *restoring) addAccount(ctx context.Context, account engine.Account) {
	if r.drilling != nil {
		r.drilling.Note(account)
	}
	r.report.addEntries(account, r.start)
	r.reportPages(account)
	for _, gap := range account.Gaps {
		r.report.NotLoaded = append(r.report.NotLoaded, NotLoaded{EntryRef: entryRef(gap.Item.Entry, account.Dialect.Encoding.ToUTF8), Reason: string(gap.Reason)})
	}
	r.report.addFailures(account, r.given(), func(sql string) [][]string {
		restored := admin.Database{Dial: r.way.Dial, Name: account.Database, Dialect: account.Dialect}
		if created := recovery.DatabaseItem(account.Archive); created != nil && created.Wanted() {
			restored.Name = created.Tag
		}
		rows, _ := restored.Query(ctx, sql) // advice can do without
		return rows
	})
}

// failOutsideEngine reports the error of an entry that the target or --globals has run. The item may be nil.
func (r *restoring) failOutsideEngine(it *selection.Item, f diag.Failure) error {
	dialect, step := r.dump.About().Dialect, journal.Outcome{Key: ledger.Key{Kind: ledger.Defined}, Item: it, Failures: []diag.Failure{f}}
	r.failInEngine(step.Entry(), f)
	r.report.addFailures(engine.Account{Dialect: dialect, Results: journal.Results{Failed: []journal.Outcome{step}}}, r.given(), nil)
	if r.Load.ExitOnError || r.Statements.SingleTransaction || r.Statements.TransactionSize > 0 {
		return &journal.StopError{Message: f.Message}
	}
	return nil
}

func (r *restoring) failInEngine(entry *archive.Entry, f diag.Failure) {
	r.fail(failureOf(entryRef(entry, r.dump.ToUTF8), f))
	if r.way.Observe != nil {
		r.way.Observe(f)
	}
}

func (r *Report) addEntries(account engine.Account, start time.Time) {
	for _, o := range account.Results.Entries {
		entry := EntryReport{EntryRef: entryRef(o.Entry(), account.Dialect.Encoding.ToUTF8), Method: string(o.Method), Rows: o.Rows, Failed: len(o.Failures) > 0}
		if o.Item.Kind == kind.Blobs && o.Item.Text != nil {
			entry.Rows = 0 // the server has counted calls
		}
		if o.Method == graph.MethodResumed {
			r.EarlierRows += entry.Rows
		} else {
			entry.Start, entry.Seconds = o.Start.Sub(start).Seconds(), o.Elapsed.Seconds()
			r.Rows += entry.Rows
		}
		entry.SkippedRows = SkippedRows{Unmatched: o.Unmatched, Conflicting: o.Conflicting}
		r.SkippedRows.Unmatched += o.Unmatched
		r.SkippedRows.Conflicting += o.Conflicting
		entry.HeldRows = entry.Rows > 0 && o.Item.Kind == kind.TableData && account.Findings.Occupied[o.Item.Relation()]
		r.Entries = append(r.Entries, entry)
	}
}

func (r *Report) addFailures(account engine.Account, given advice.Given, ask func(sql string) [][]string) {
	if len(account.Results.Failed) == 0 {
		return
	}
	skippedTables := map[int]bool{}
	for _, gap := range account.Gaps {
		if gap.Reason == journal.Skipped {
			skippedTables[gap.Item.Dependencies[0]] = true
		}
	}
	run := advice.New(advice.Input{
		Given: given, Jobs: account.Jobs, Archive: account.Archive, Dialect: account.Dialect,
		Results: account.Results, Gaps: account.Gaps, Findings: account.Findings, Major: account.Major, Ask: ask,
	})
	for _, step := range account.Results.Failed {
		for i, f := range step.Failures {
			failure, d := failureOf(entryRef(step.Entry(), account.Dialect.Encoding.ToUTF8), f), run.Diagnose(&step, i)
			failure.Action, failure.Class, failure.Cause, failure.Cure = string(d.Action), Class(d.Class), d.Cause, d.Cure
			// Skipped rows are no error of their own, as in pg_restore, so the table's error answers for them.
			failure.DataLost = f.DataLost || i == 0 && step.Key.Kind == ledger.Defined && skippedTables[step.Key.DumpID]
			r.Errors = append(r.Errors, failure)
		}
	}
}

// addAccount adds what the preview of one run found.
func (plan *Plan) addAccount(account engine.Account) {
	foresee := func(class Class) {
		if !slices.Contains(plan.Foreseen, class) {
			plan.Foreseen = append(plan.Foreseen, class)
		}
	}
	for _, problem := range account.Findings.Problems {
		for _, class := range problem.Fails {
			foresee(Class(class))
		}
	}
	// The account holds what a ledger records, whose errors a real run would report again.
	var earlier Report
	earlier.addEntries(account, time.Time{})
	earlier.addFailures(account, nil, nil)
	for _, f := range earlier.Errors {
		foresee(f.Class)
		if f.DataLost {
			foresee(ClassData)
		}
	}
	plan.Done += account.Finished
	plan.EarlierRows += earlier.EarlierRows
}

func failureOf(entry EntryRef, f diag.Failure) Failure {
	return Failure{Entry: entry, SQLState: f.SQLState, Message: f.Message, Detail: f.Detail, Hint: f.Hint,
		Context: f.Context, Line: f.Line, Command: f.Command, DataLost: f.DataLost, More: f.More}
}

// discard notes that the rows of some entries have been removed again.
func (r *Report) discard(dumpIDs []int) {
	slices.Sort(dumpIDs)
	for i := range r.Entries {
		e := &r.Entries[i]
		if _, discarded := slices.BinarySearch(dumpIDs, e.ID); !discarded {
			continue
		}
		if e.Method == string(graph.MethodResumed) {
			r.EarlierRows -= e.Rows
		} else {
			r.Rows -= e.Rows
		}
		if !e.Failed {
			r.NotLoaded = append(r.NotLoaded, NotLoaded{EntryRef: e.EntryRef, Reason: string(journal.Unfinished)})
		}
		e.Rows = 0
	}
}

func (plan *Plan) addLoads(loads []engine.LoadPreview, toUTF8 func(string) string) {
	for _, load := range loads {
		plan.Tables = append(plan.Tables, TablePlan{Entry: entryRef(load.Item.Entry, toUTF8), Bytes: load.Bytes, Method: string(load.Method), Reason: load.Reason})
	}
}
