package graph

import (
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// groupSize is the most large objects that one entry names. Each takes a lock.
const groupSize = 1000

// largeObjectLanes is how many groups fit into half of the lock table. The
// lanes are the first locks of the graph.
func largeObjectLanes(lockSlots int) int { return max(1, lockSlots/2/groupSize) }

func (b *builder) addDefinition(it *selection.Item) {
	step := newStep(Define, it)
	step.Shape, step.Expansion = b.facts.shape, b.expandKey(it, b.facts.shape)
	var all uses
	known := false
	switch it.Kind {
	case kind.SequenceSet:
		all, known = uses{{&b.allRows, writing}, {&b.sequences, writing}}, true
	case kind.Blob, kind.BlobMetadata:
		all, known = uses{{&b.allRows, writing}, {&b.largeObjects, writing}}, true
		if step.Locks > entryLocks {
			step.Claims = []Claim{{it.DumpID % largeObjectLanes(b.in.LockSlots), true}}
		}
	case kind.StatisticsData:
		all, known = b.statistics(step)
	case kind.Comment, kind.SecurityLabel:
		all, known = b.annotation(step)
	case kind.MaterializedViewData:
		step.Expansion = expandRefresh(it)
		all, known = b.refresh(step)
	case kind.ACL, kind.ACLLanguage, kind.DefaultACL:
	case kind.EventTrigger:
		b.eventTriggers = true
	default:
		all, known = b.postData(step)
		if !known {
			b.stale = true
			// Pre-data that -L moved here may change any table.
			b.serial = b.serial || it.Section == archive.PreData
		}
	}
	b.eventTriggers = b.eventTriggers || effectsOf(it).AddsEventTriggers
	// An event trigger can do anything, and a replay would repeat what no rollback undoes.
	step.Alone = step.Alone || b.eventTriggers
	b.add(step, all, known && !b.eventTriggers)
}

// statistics follow the load, because TRUNCATE would wipe them, and keep
// their order against index builds, which overwrite the row count.
func (b *builder) statistics(step *Step) (all uses, known bool) {
	name := step.Item.Relation()
	step.Table = b.in.Catalog.Tables[name]
	if step.Table == nil {
		step.Table = b.tableOfIndex(name)
	}
	if step.Table != nil {
		b.family(step.Table).altered = true
		b.useTable(step, &all, step.Table, exclusive)
	}
	return all, step.Table != nil
}

// annotation puts a comment or label wherever its object went.
func (b *builder) annotation(step *Step) (all uses, known bool) {
	if len(step.Item.Dependencies) == 0 {
		return nil, false
	}
	object := b.placed[step.Item.Dependencies[0]]
	if object.step == nil {
		return nil, false
	}
	if object.step.Table != nil {
		step.Claims = object.step.Claims
	}
	return append(all, object.uses...), true
}
