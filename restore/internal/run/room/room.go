// Package room estimates the disk space that a restore takes, and refuses one that plainly cannot fit.
//
// A dump says only how long its data is as stored. So the start of each large table is read,
// and what those rows would take in a heap is scaled up to the table's stored size.
package room

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Room is the disk that a target writes to.
type Room struct {
	// Path is empty if the free space is unknown.
	Path string
	Free int64
	// NewCluster says that the cluster's own files and its WAL are yet to be made.
	NewCluster bool
}

// Estimate is in bytes. Expected is 0 if nothing tells the size of the data.
type Estimate struct{ Expected, Least int64 }

const (
	// A new cluster takes 39 MB, and recycles its WAL at 1 GiB.
	leastCluster, expectedCluster, mostWAL = 32 << 20, 48 << 20, 1 << 30

	sampledTables = 16
	// plentiful is how many times the stored data must be free for a run to start without sampling.
	plentiful = 100
	// sizeWait bounds a run's wait for the sizes of an archive without offsets. Any that stay unknown count as 0.
	sizeWait = 2 * time.Second
	// wrappedGrowth is a guess for a dump that is compressed as a whole, and so cannot be sampled.
	wrappedGrowth = 8
)

// Check is for a run, which it costs nothing unless space is short.
func (r Room) Check(ctx context.Context, d source.Dump) error {
	if r.Path == "" || r.Free > plentiful*d.Input().StoredSize()+expectedCluster {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, sizeWait)
	defer cancel()
	return r.Refuse(r.measure(ctx, waiting, d))
}

// Measure is for a dry run.
func (r Room) Measure(ctx context.Context, d source.Dump) Estimate { return r.measure(ctx, ctx, d) }

// Refuse returns nil unless even the least is too much.
func (r Room) Refuse(e Estimate) error {
	if r.Path == "" || e.Least <= r.Free {
		return nil
	}
	return diag.Refusef(`the restore needs about %s, and at least %s, but only %s is free at "%s"; make room, restore less, or pass --no-precheck to try all the same`,
		humanize.IBytes(uint64(max(e.Expected, e.Least))), humanize.IBytes(uint64(e.Least)), humanize.IBytes(uint64(r.Free)), r.Path)
}

func (r Room) measure(ctx, waiting context.Context, d source.Dump) (e Estimate) {
	if a := d.Input(); a.TotalSize() > 0 && !a.Sequential() {
		e = measureTables(ctx, waiting, a, d.Selection().Ordered(), d.About().Dialect)
		e.Expected = max(e.Expected, 1)
	} else {
		e.Expected = wrappedGrowth * a.StoredSize()
	}
	if r.NewCluster {
		e.Least += leastCluster
		if e.Expected > 0 {
			e.Expected += expectedCluster + min(e.Expected/4, mostWAL)
		}
	}
	return e
}

// measureTables leaves damage to the load that meets it.
func measureTables(ctx, waiting context.Context, a *input.Archive, items []*selection.Item, dialect sqltext.Dialect) (total Estimate) {
	indexes := countIndexes(items, dialect)
	loads := slices.DeleteFunc(items, func(it *selection.Item) bool { return !it.HasStream() })
	_ = a.AwaitSizes(waiting, selection.Streams(loads))
	sizes := make(map[*selection.Item]int64, len(loads))
	for _, it := range loads {
		sizes[it], _ = a.Size(it.Entry)
	}
	slices.SortStableFunc(loads, func(x, y *selection.Item) int { return cmp.Compare(sizes[y], sizes[x]) })
	var all sample
	for i, it := range loads {
		typical := all
		if i < sampledTables && it.CopyStmt != "" {
			typical = sampleOf(ctx, a, it.Entry, sizes[it])
			all.add(typical)
		}
		if typical.stored == 0 || it.CopyStmt == "" {
			typical = sample{stored: 1, expected: 2} // large objects and INSERTs
		}
		scale := float64(sizes[it]) / float64(typical.stored)
		perIndex := indexBytes * typical.rows * indexes[it.Relation()]
		total.Expected += int64(scale * float64(typical.expected+perIndex))
		if i < sampledTables && it.Rows == (selection.RowFilter{}) {
			total.Least += int64(scale * float64(typical.least))
		}
	}
	return total
}

func countIndexes(items []*selection.Item, dialect sqltext.Dialect) map[sqltext.Name]int64 {
	counts := map[sqltext.Name]int64{}
	for _, it := range items {
		if it.Kind == kind.Index || it.Kind == kind.Constraint {
			counts[stmt.ParseShape(dialect, it.Defn, it.Namespace.String).Table]++
		}
	}
	return counts
}
