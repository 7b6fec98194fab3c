// Package journal knows what a run has done, and what it must take back if it ends early.
//
// Workers report every step here, and never ask whether there is a ledger.
// With one, the same records are also committed along with their work, and a
// later attempt starts from those. Package recovery moves the journal between
// its states; the journal itself does no I/O.
package journal

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// State says where the journal stands with the ledger in the target.
//
//	InMemory ─▶ Adopting ─▶ Started ───▶ Removing ─▶ Removed
//	    └──────────────────▶ Continued ──▶
//
// After a lost connection, the next attempt takes its state from what it finds.
type State uint8

const (
	// InMemory has no ledger: the run keeps none, or has yet to create one.
	InMemory State = iota
	// Adopting is InMemory, where the database of --create is there already, as
	// a run leaves it that died before it could create its ledger.
	Adopting
	// Started writes to a ledger that this attempt created.
	Started
	// Continued writes to a ledger that an earlier attempt or run left.
	Continued
	// Removing has sent the last commit, which drops the ledger.
	Removing
	// Removed found the ledger gone after Removing, so that commit had happened.
	Removed
	// GivenUp has removed its ledger ahead of SQL that must not meet one.
	GivenUp
)

// HasLedger reports whether the target holds a ledger, as far as the run knows.
func (s State) HasLedger() bool { return s == Started || s == Continued || s == Removing }

// Outcome is how a step went.
type Outcome struct {
	// Key is zero for a step that leaves nothing to remember, such as ANALYZE.
	Key ledger.Key
	// Item is nil for an error of the session itself.
	Item *selection.Item
	Rows int64
	// Dropped counts the rows of COPY data that the server took and did not store, as a trigger can have it.
	Dropped int64
	// Ran counts the statements that have succeeded, but for settings.
	Ran int64
	// Unmatched and Conflicting count the rows that the item's RowFilter skipped.
	Unmatched, Conflicting int64
	// Undefined says that the entry's own SQL failed, so its object is not this run's.
	Undefined bool
	Failures  []diag.Failure
	// Complete says that the step is committed, with or without failures.
	Complete bool

	Method  graph.Method
	Start   time.Time
	Elapsed time.Duration
}

// Record returns what the ledger keeps of the outcome.
func (o *Outcome) Record() ledger.Record {
	return ledger.Record{Key: o.Key, Rows: o.Rows, Undefined: o.Undefined, Failures: o.Failures}
}

// Entry returns the entry that the outcome belongs to, or nil.
func (o *Outcome) Entry() *archive.Entry {
	if o.Item == nil {
		return nil
	}
	return o.Item.Entry
}

func (o *Outcome) endsEntry() bool {
	return o.Complete && (o.Key.Kind == ledger.Loaded || o.Key.Kind == ledger.Defined && !o.Item.HasStream())
}

// KeyOf returns the ledger's name for a step.
func KeyOf(id graph.ID) ledger.Key {
	key := ledger.Key{DumpID: id.DumpID}
	switch id.Action {
	case graph.Drop:
		key.Kind = ledger.Dropped
	case graph.Define:
		key.Kind = ledger.Defined
	case graph.Load, graph.Reload:
		key.Kind = ledger.Loaded
	case graph.Build:
		key.Kind = ledger.Built
		if id.Substep > 0 {
			key.Kind += ledger.Kind(" " + strconv.Itoa(id.Substep))
		}
	default:
		return ledger.Key{}
	}
	return key
}

// Config says what becomes of failures.
type Config struct {
	// Report receives each failure as it happens. The entry is nil for the session's own.
	Report      func(*archive.Entry, diag.Failure)
	ExitOnError bool
}

// Journal is the account of one run. It is safe for concurrent use.
type Journal struct {
	cfg Config

	mu       sync.Mutex
	state    State
	outcomes map[ledger.Key]Outcome
	unkeyed  []Outcome // only those that failed
	entries  int
	// cutShort holds, by dump id, the rows that loads had committed when they ended early.
	cutShort map[int]int64
	// unrecorded says that some committed work is missing from the ledger.
	unrecorded bool
	// undropped holds the tables that a plain dump's own statements failed to drop.
	undropped map[sqltext.Name]bool
	undo      map[ledger.Key][]Undo
	// keptObjects holds the large objects that the target had, and keeps.
	keptObjects map[uint32]bool
}

// New returns an empty journal.
func New(cfg Config) *Journal {
	return &Journal{cfg: cfg, outcomes: map[ledger.Key]Outcome{}, cutShort: map[int]int64{}, undo: map[ledger.Key][]Undo{}}
}

// State returns where the journal stands with the ledger.
func (j *Journal) State() State {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.state
}

// SetState is for package recovery.
func (j *Journal) SetState(s State) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.state = s
}

// NoteUnrecorded says that work was committed whose record the server refused.
func (j *Journal) NoteUnrecorded() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unrecorded = true
}

// HasUnrecorded reports whether a run that went on from the ledger could repeat some work.
func (j *Journal) HasUnrecorded() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.unrecorded
}

// Add notes a step that has ended. Of one that was cut short without a failure, only the rows are kept.
func (j *Journal) Add(o Outcome) {
	j.mu.Lock()
	defer j.mu.Unlock()
	failed := len(o.Failures) > 0
	if o.Key == (ledger.Key{}) {
		if failed {
			j.unkeyed = append(j.unkeyed, o)
		}
		return
	}
	if o.Complete {
		delete(j.undo, o.Key)
	} else if o.Key.Kind == ledger.Loaded && o.Rows > 0 {
		j.cutShort[o.Key.DumpID] = o.Rows
	}
	if o.Complete || failed {
		j.put(o)
	}
}

func (j *Journal) put(o Outcome) {
	j.remove(o.Key)
	j.outcomes[o.Key] = o
	j.noteScriptDrop(&o)
	j.noteKeptObject(&o)
	if o.endsEntry() {
		j.entries++
	}
}

func (j *Journal) remove(key ledger.Key) {
	if o := j.outcomes[key]; o.endsEntry() {
		j.entries--
	}
	delete(j.outcomes, key)
}

// Find returns the outcome of a complete step.
func (j *Journal) Find(key ledger.Key) (Outcome, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	o := j.outcomes[key]
	return o, o.Complete
}

// Partial returns, by dump id, the keys that stand for some of an entry's rows.
func (j *Journal) Partial() map[int][]ledger.Key {
	j.mu.Lock()
	defer j.mu.Unlock()
	partial := map[int][]ledger.Key{}
	for key := range j.outcomes {
		if key.IsPartial() {
			partial[key.DumpID] = append(partial[key.DumpID], key)
		}
	}
	return partial
}

// CommittedRows counts the rows of an entry that no later attempt will send again.
func (j *Journal) CommittedRows(it *selection.Item) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	if load := j.outcomes[ledger.Key{Kind: ledger.Loaded, DumpID: it.DumpID}]; load.Complete {
		return load.Rows
	}
	return max(j.cutShort[it.DumpID], j.outcomes[ledger.Key{Kind: ledger.InsertsStored, DumpID: it.DumpID}].Rows)
}

// Lookup is Find for an action on an item.
func (j *Journal) Lookup(action graph.Action, it *selection.Item) (Outcome, bool) {
	return j.Find(KeyOf(graph.IDOf(action, it)))
}

// Done reports whether a step is complete.
func (j *Journal) Done(id graph.ID) bool {
	_, done := j.Find(KeyOf(id))
	return done
}

// Pending returns the items that still need an action.
func (j *Journal) Pending(action graph.Action, items []*selection.Item) []*selection.Item {
	return slices.DeleteFunc(slices.Clone(items), func(it *selection.Item) bool { return j.Done(graph.IDOf(action, it)) })
}

// Finished counts the entries that are done.
func (j *Journal) Finished() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.entries
}

// HasWork reports whether any step is committed, wholly or in part.
func (j *Journal) HasWork() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, o := range j.outcomes {
		if o.Complete || o.Ran > 0 {
			return true
		}
	}
	return len(j.cutShort) > 0 || len(j.undo) > 0
}

// Created returns the relations that this run, or one that it continues, created.
func (j *Journal) Created() map[sqltext.Name]bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	created := map[sqltext.Name]bool{}
	for key, o := range j.outcomes {
		if key.Kind == ledger.Defined && o.Complete && !o.Undefined && graph.CreatesRelation(o.Item) {
			created[o.Item.Relation()] = true
		}
	}
	return created
}

// TableFailed reports whether any statement failed for the table that a data entry fills.
func (j *Journal) TableFailed(data *selection.Item) bool {
	if data.Kind != kind.TableData || len(data.Dependencies) == 0 {
		return false
	}
	table, _ := j.Find(ledger.Key{Kind: ledger.Defined, DumpID: data.Dependencies[0]})
	return len(table.Failures) > 0 && table.Item.Kind == kind.Table
}

// RolledBack takes back steps whose transaction never committed. It keeps the failure that caused that.
func (j *Journal) RolledBack(keys []ledger.Key) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, key := range keys {
		o := j.outcomes[key]
		j.remove(key)
		if len(o.Failures) > 0 {
			o.Complete, o.Rows, o.Ran = false, 0, 0
			j.put(o)
		}
	}
}

// Forget removes steps, so that they are done again.
func (j *Journal) Forget(keys []ledger.Key) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, key := range keys {
		j.remove(key)
	}
}

// Replace makes a ledger's records the truth, since a crash loses commits that
// we saw succeed. It returns the steps that this process had not seen.
func (j *Journal) Replace(records []ledger.Record, sel *selection.Selection) (unseen []ledger.Key) {
	j.mu.Lock()
	defer j.mu.Unlock()
	seen := j.outcomes
	clear(j.cutShort)
	j.outcomes, j.entries = make(map[ledger.Key]Outcome, len(records)), 0
	for _, r := range records {
		o, known := seen[r.Key]
		if !known {
			o = Outcome{Key: r.Key, Item: sel.ByID(r.Key.DumpID), Method: graph.MethodResumed}
			unseen = append(unseen, r.Key)
		}
		if !o.Complete || r.Key.IsPartial() {
			o.Rows, o.Undefined, o.Failures, o.Complete = r.Rows, r.Undefined, r.Failures, true
		}
		if o.Item != nil {
			j.put(o)
		}
	}
	return unseen
}

// Adopt adds an earlier run's records of entries that have only now been read. It returns the steps that are new.
func (j *Journal) Adopt(records []ledger.Record, sel *selection.Selection) (unseen []ledger.Key) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, r := range records {
		if _, known := j.outcomes[r.Key]; !known {
			j.put(Outcome{Key: r.Key, Item: sel.ByID(r.Key.DumpID), Rows: r.Rows, Undefined: r.Undefined, Failures: r.Failures, Complete: true, Method: graph.MethodResumed})
			unseen = append(unseen, r.Key)
		}
	}
	return unseen
}

// Records returns what a ledger that is created now must start with.
func (j *Journal) Records() []ledger.Record {
	j.mu.Lock()
	defer j.mu.Unlock()
	var records []ledger.Record
	for _, o := range j.outcomes {
		records = append(records, o.Record())
	}
	return records
}
