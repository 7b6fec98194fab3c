package graph

import (
	"math"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Volume is the data of a table or a family.
type Volume struct {
	existing int64 // what the server held before this stage
	loaded   atomic.Int64
	expected int64
	listed   bool
}

func (v *Volume) actual() int64 { return v.existing + v.loaded.Load() }

func (v *Volume) estimate() int64 { return v.expected }

func (b *builder) volume(v *Volume) *Volume {
	if !v.listed {
		v.listed = true
		b.graph.volumes = append(b.graph.volumes, v)
	}
	return v
}

// scan records that a step reads all rows of a table.
func (b *builder) scan(step *Step, t *catalog.Table) {
	// pg_dump builds indexes on a partitioned table only, and each partition's apart.
	if t.Kind != catalog.Partitioned || step.Shape.Kind != stmt.Index && step.Shape.Kind != stmt.Key {
		step.scans = append(step.scans, b.rowsOf(t))
	}
}

// rowsOf returns the volume that a table's rows count towards.
func (b *builder) rowsOf(t *catalog.Table) *Volume {
	family := b.family(t)
	if !family.sized {
		family.sized = true
		for _, member := range t.Family.Members {
			if b.in.Done != nil || b.in.LaterPart || !b.in.Created[member.Name] {
				b.graph.Unsized[member] = []*Volume{&b.table(member).volume, &family.volume}
			}
		}
	}
	if t.Kind == catalog.Partitioned || family.routed {
		return b.volume(&family.volume)
	}
	return b.volume(&b.table(t).volume)
}

// SetExistingSize gives the size of a table in Unsized, before the stage starts.
func (g *Graph) SetExistingSize(t *catalog.Table, bytes int64) {
	for _, v := range g.Unsized[t] {
		v.existing += bytes
	}
}

// Filled records bytes that a load has read.
func (step *Step) Filled(bytes int64) {
	for _, v := range step.fills {
		v.loaded.Add(bytes)
	}
}

// Loaded returns the bytes that have been loaded into a load's table so far.
func (step *Step) Loaded() int64 {
	if len(step.fills) == 0 {
		return 0
	}
	return step.fills[0].loaded.Load()
}

// Scanned returns the bytes that a step reads, once all before it are done.
func (step *Step) Scanned() (bytes int64) {
	for _, v := range step.scans {
		bytes += v.actual()
	}
	return bytes
}

const (
	// statementCost is about a millisecond.
	statementCost = 64 << 10
	// notableCost is where a step's place in the order starts to matter. Below
	// it, archive order is better: neighbours share their reads.
	notableCost = 2 << 20
	// Measured on pgbench and on mixed rows, an index takes a fifth to a half as
	// long as its table's load, a foreign key a quarter as long as both its
	// tables' loads, and a check or ANALYZE less.
	indexShare, foreignKeyShare, otherShare = 3, 4, 10
)

// Rank estimates every step's cost from the size of each load, and returns the
// length of the longest chain of work that starts at each step.
func (g *Graph) Rank(size func(*selection.Item) int64) []int64 {
	for _, v := range g.volumes {
		v.expected = v.existing
	}
	costs := make([]int64, len(g.Steps))
	for i, step := range g.Steps {
		if step.Action == Load {
			costs[i] = size(step.Item)
			for _, v := range step.fills {
				v.expected += costs[i]
			}
		}
	}
	built := map[*selection.Item]bool{}
	for i, step := range g.Steps {
		if step.Action == Join || !step.worth.reached((*Volume).estimate) {
			step.Cost.Store(0)
			continue
		}
		if step.Action == Build {
			built[step.Item] = true
		}
		if step.Action != Define || !built[step.Item] {
			costs[i] += step.scanCost()
		}
		step.Cost.Store(costs[i] + statementCost)
	}

	return g.chains(costs)
}

// chains adds up the costs along the longest chain from each step.
func (g *Graph) chains(costs []int64) []int64 {
	// A table's validations run neither beside its index builds nor beside each
	// other. They count as following the builds, since more may wait for those.
	validating := map[*catalog.Table]int64{}
	for i, step := range g.Steps {
		if step.Action == Build && step.Shape.Kind == stmt.ForeignKey && costs[i] >= notableCost {
			validating[step.Table] += costs[i]
		}
	}
	ranks := make([]int64, len(g.Steps))
	for i := len(g.Steps) - 1; i >= 0; i-- {
		step := g.Steps[i]
		if step.Shape.Kind == stmt.Index || step.Shape.Kind == stmt.Key {
			ranks[i] = validating[step.Table]
		}
		for _, next := range step.Next {
			ranks[i] = max(ranks[i], ranks[next.Index])
		}
		if costs[i] >= notableCost {
			ranks[i] += costs[i]
		}
	}
	for i, step := range g.Steps {
		if step.Brief && ranks[i] > 0 {
			ranks[i] = math.MaxInt64
		}
	}
	return ranks
}

func (step *Step) scanCost() (cost int64) {
	share := int64(otherShare)
	switch step.Shape.Kind {
	case stmt.Index, stmt.Key:
		share = indexShare
	case stmt.ForeignKey:
		share = foreignKeyShare
	}
	for _, v := range step.scans {
		cost += v.expected / share
	}
	return cost
}
