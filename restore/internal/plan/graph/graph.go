// Package graph plans a restore: which steps there are, how each is done, and
// which may leave their place in the serial order. The plan is data, which
// workers only carry out and --dry-run prints.
//
// An archive's own dependencies miss too much to be trusted, so the graph is
// built the other way round. Every entry names what it uses, and how. Two
// entries keep their serial order whenever their uses conflict, and an entry
// whose reach is unknown conflicts with everything. The package does no I/O.
package graph

import (
	"strings"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Action is what a step does with its item.
type Action uint8

// A Join does nothing: it stands for a group of steps, which keeps the edges linear.
const (
	Join Action = iota
	Drop
	Define
	Load
	Build // one substep of an Expansion, ahead of its entry's Define
	Analyze
	Reload // the second chance of a Load, after the other tables
)

// ID names a step across runs.
type ID struct {
	Action  Action
	DumpID  int
	Substep int // of a Build
}

// IDOf returns the ID of an action on an item.
func IDOf(action Action, it *selection.Item) ID { return ID{Action: action, DumpID: it.DumpID} }

// Step is one action on one entry.
type Step struct {
	Action Action
	Item   *selection.Item
	Index  int // in Graph.Steps
	Table  *catalog.Table
	Shape  *stmt.Shape // never nil
	Load   LoadPlan
	// Expansion, if set, is the faster way to define the entry. Substep is the place of a Build in it.
	Expansion *Expansion
	Substep   int

	Next  []*Step
	Waits int // edges that lead here
	// NextStream is the load that may start once this one has left the pipe.
	NextStream *Step
	Claims     []Claim

	// Barrier says that nothing runs beside the step.
	Barrier bool
	// Alone says that the step may not share a transaction with others.
	Alone bool
	// Brief says that the step needs its claims only for a moment, and then lets long
	// work begin. It goes first, or it would wait for whatever took them meanwhile.
	Brief bool
	// UnderEventTriggers says that its DDL runs user code, whose effects a rollback may not undo.
	UnderEventTriggers bool
	// Locks estimates the slots of the server's lock table that it takes.
	Locks int

	scans, fills []*Volume
	worth        threshold
	// Cost estimates the work, in bytes of COPY data that take as long.
	Cost atomic.Int64
}

// ID returns the step's name in the journal.
func (step *Step) ID() ID { return ID{step.Action, step.Item.DumpID, step.Substep} }

// LoadsData reports whether the step reads an entry's data.
func (step *Step) LoadsData() bool { return step.Action == Load || step.Action == Reload }

// Claim keeps steps that would block each other in the server from running at
// once, in whichever order they come.
type Claim struct {
	Lock      int // below Graph.LockCount
	Exclusive bool
}

// Graph is the work of one stage.
type Graph struct {
	Steps     []*Step // in serial order, which every edge follows
	LockCount int
	// Unsized holds the tables that are scanned and may hold rows already.
	Unsized map[*catalog.Table][]*Volume
	volumes []*Volume
}

// Loads returns the steps that load data, in serial order.
func (g *Graph) Loads() []*Step {
	var loads []*Step
	for _, step := range g.Steps {
		if step.Action == Load {
			loads = append(loads, step)
		}
	}
	return loads
}

// entryLocks allows for a table with its TOAST table, their indexes and types.
const entryLocks = 12

func newStep(action Action, it *selection.Item) *Step {
	step := &Step{Action: action, Item: it, Shape: &noShape, Locks: entryLocks}
	if it.Kind == kind.BlobMetadata {
		step.Locks = max(step.Locks, strings.Count(it.Defn, "\n"))
	} else if it.IsACL() && strings.HasPrefix(it.Tag, "LARGE OBJECTS") {
		step.Locks = groupSize
	}
	// DROP SUBSCRIPTION and a refresh can take long, or refuse a transaction.
	step.Alone = it.Kind == kind.Subscription || it.Kind == kind.MaterializedViewData || it.IsDatabase() ||
		it.Text != nil && it.Text.Class != stmt.Batchable || effectsOf(it).Evaluates
	return step
}

func (g *Graph) add(step *Step) *Step {
	step.Index = len(g.Steps)
	g.Steps = append(g.Steps, step)
	return step
}

func link(from, to *Step) {
	if from != nil && (len(from.Next) == 0 || from.Next[len(from.Next)-1] != to) {
		from.Next = append(from.Next, to)
		to.Waits++
	}
}

// Chain returns a graph that applies one action to the items in order.
func Chain(action Action, items []*selection.Item, eventTriggers bool) *Graph {
	g := &Graph{}
	var previous *Step
	for _, it := range items {
		step := g.add(newStep(action, it))
		step.Barrier, step.UnderEventTriggers = true, eventTriggers
		link(previous, step)
		previous = step
	}
	return g
}
