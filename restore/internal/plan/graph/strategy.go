package graph

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
)

// Method is how an entry is restored, in the words of the report.
type Method string

// The methods.
const (
	MethodSQL          Method = "sql"
	MethodBatch        Method = "batch"
	MethodCopy         Method = "copy"
	MethodFreeze       Method = "freeze"
	MethodSplit        Method = "split"
	MethodPages        Method = "pages"
	MethodInsert       Method = "insert"
	MethodSift         Method = "sift"
	MethodLargeObjects Method = "large-objects"
	MethodBuildAttach  Method = "build-attach"
	MethodAddValidate  Method = "add-validate"
	MethodResumed      Method = "resumed"
	MethodSkipped      Method = "skipped"
)

// The thresholds, in bytes of COPY text. They do not depend on the memory budget.
const (
	// largeTable is where a table's load, index or key is worth a transaction
	// of its own and a shortcut. Below it, TRUNCATE costs more than FREEZE saves.
	largeTable = 1 << 20
	// worthSplitting is about a quarter of a second of COPY. With less to go, more
	// streams gain too little to pay for the rows that they leave unfrozen.
	worthSplitting = 16 << 20
)

// Policy holds the user's choices that bear on strategy.
type Policy struct {
	Jobs int
	// Split is the size from which a table is split: 0 is automatic, negative is never.
	Split int64
	// NoLedger rules out the shortcuts that commit work before it is whole, since nothing would tell of it after a kill.
	NoLedger bool
}

// Large returns the size from which a table counts as large. One that the user
// wants split is large, however small that size is.
func (p Policy) Large() int64 {
	if p.Split > 0 {
		return max(min(p.Split, largeTable), copytext.MinBuffer)
	}
	return largeTable
}

// Splits reports whether several connections may ever share a load.
func (p Policy) Splits() bool { return p.Jobs > 1 && p.Split >= 0 && !p.NoLedger }

// Format is the form that an entry's data takes.
type Format uint8

// The forms of data.
const (
	CopyText Format = iota
	Inserts
	LargeObjects
)

// LoadPlan says which shortcuts are safe for a data entry.
type LoadPlan struct {
	Format Format
	// Inert says that storing a row has no effect that a rollback leaves, and no deferred one.
	Inert bool
	// Exact says that nothing can drop a row, so the server must count all that are sent.
	Exact               bool
	MayFreeze, MaySplit bool
	// Sifted says that the rows pass through a temporary table, which rules out the rest.
	Sifted bool
	// HasReload says that a Reload step takes over if a check or foreign key refuses the rows.
	HasReload bool
	// Reason says what rules out freezing or splitting.
	Reason string
}

// Estimate is what is known of a load's data. A dry run has it from the
// archive's sizes; a run makes a new one as it reads.
type Estimate struct {
	Bytes int64
	// Unsent is the part of Bytes that further connections could take over.
	Unsent int64
	// IdleWorker says that a connection has nothing else to do.
	IdleWorker bool
}

// Choose picks the method for a load, and says why.
func (p Policy) Choose(load LoadPlan, data Estimate) (method Method, reason string) {
	small := data.Bytes < p.Large()
	splits := load.MaySplit && p.Splits()
	switch {
	case load.Sifted:
		return MethodSift, "its rows pass through a temporary table"
	case load.Format == LargeObjects:
		return MethodLargeObjects, load.Reason
	case load.Format == Inserts:
		return MethodInsert, load.Reason
	case small && load.Inert:
		return MethodBatch, "it is too small to gain from FREEZE"
	case small || !load.MayFreeze:
		return MethodCopy, load.Reason
	case !load.MaySplit:
		return MethodFreeze, load.Reason
	case p.NoLedger && p.Jobs > 1 && p.Split >= 0:
		return MethodFreeze, "this run creates it; without a ledger it is not split"
	case splits && p.Split > 0 && data.Bytes >= p.Split:
		return MethodSplit, fmt.Sprintf("it is larger than --split=%s", humanize.IBytes(uint64(p.Split)))
	case splits && p.Split == 0 && data.Unsent >= worthSplitting && data.IdleWorker:
		return MethodSplit, "it is more than one job's share of the data"
	case splits && p.Split == 0 && data.Unsent >= worthSplitting:
		return MethodFreeze, "this run creates it; it is split if connections fall idle"
	}
	return MethodFreeze, "this run creates it"
}

// Unsized is the estimate for data that is known only not to be small, as on a pipe.
func (p Policy) Unsized() Estimate { return Estimate{Bytes: p.Large(), Unsent: worthSplitting} }
