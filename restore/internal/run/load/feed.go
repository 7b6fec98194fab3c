package load

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// compressionRatio is a guess at how much a codec shrank the data.
const compressionRatio = 3

// Feed lasts for a whole run. It is safe for concurrent use.
type Feed struct {
	Archive *input.Archive

	mu sync.Mutex
	// consumed holds the stored size of each entry that has left a pipe, and cannot be read again.
	consumed map[*archive.Entry]int64
	ranking  sync.Mutex
}

// NewFeed returns the feed of an open archive.
func NewFeed(a *input.Archive) *Feed { return &Feed{Archive: a, consumed: map[*archive.Entry]int64{}} }

// Announce names the loads that an attempt has left to do, before anything is
// read: a pipe must know their order, and a file can look for them meanwhile.
func (f *Feed) Announce(ctx context.Context, entries []*archive.Entry, jobs int) error {
	if !f.Archive.Sequential() {
		if jobs > 1 {
			f.Archive.Locate(entries)
		}
		return nil
	}
	for _, entry := range entries {
		if _, gone := f.consumedSize(entry); gone {
			return errors.New("the restore cannot go on by itself, because data was lost that a pipe or a compressed file cannot give again")
		}
	}
	return f.Archive.Expect(ctx, entries)
}

// Consumed notes that an entry has left a pipe, which is how its size becomes known.
func (f *Feed) Consumed(e *archive.Entry, stored int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.consumed[e] = stored
}

func (f *Feed) consumedSize(e *archive.Entry) (stored int64, consumed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	stored, consumed = f.consumed[e]
	return stored, consumed
}

func (f *Feed) storedSize(e *archive.Entry) (stored int64, known bool) {
	if stored, consumed := f.consumedSize(e); consumed {
		return stored, true
	}
	return f.Archive.Size(e)
}

// Decoded guesses what stored bytes decode to.
func (f *Feed) Decoded(stored int64) int64 {
	if f.Archive.Compression == archive.None {
		return stored
	}
	return stored * compressionRatio
}

// AwaitSizes waits until the archive knows all that it ever will of the loads' sizes.
func (f *Feed) AwaitSizes(ctx context.Context, loads []*graph.Step) error {
	if f.Archive.Sequential() {
		return nil
	}
	return f.Archive.AwaitSizes(ctx, entriesOf(loads))
}

// Expect tells readahead the order of the loads that have not begun: by rank, or as given if ranks is nil.
func (f *Feed) Expect(ctx context.Context, loads []*graph.Step, ranks []int64) error {
	if len(loads) == 0 || f.Archive.Sequential() {
		return nil
	}
	if ranks != nil {
		loads = slices.Clone(loads)
		slices.SortStableFunc(loads, func(a, b *graph.Step) int { return cmp.Compare(ranks[b.Index], ranks[a.Index]) })
	}
	return f.Archive.Expect(ctx, entriesOf(loads))
}

func entriesOf(steps []*graph.Step) []*archive.Entry {
	entries := make([]*archive.Entry, len(steps))
	for i, step := range steps {
		entries[i] = step.Item.Entry
	}
	return entries
}

// Rank puts the longest chains first. While some sizes are unknown, loads go
// first and in archive order, which is the order in which they are found.
// grounded says that the costs it left in the steps rest on real sizes.
func (f *Feed) Rank(g *graph.Graph) (ranks []int64, grounded bool) {
	f.ranking.Lock()
	defer f.ranking.Unlock()
	loads := g.Loads()
	unknown, unaccounted := int64(0), f.Archive.TotalSize()
	for _, step := range loads {
		if stored, known := f.storedSize(step.Item.Entry); known {
			unaccounted -= stored
		} else {
			unknown++
		}
	}
	ranks = g.Rank(func(it *selection.Item) int64 {
		stored, known := f.storedSize(it.Entry)
		if !known {
			stored = max(unaccounted, 0) / max(unknown, 1)
		}
		return f.Decoded(stored)
	})
	if unknown > 0 {
		for _, step := range loads {
			ranks[step.Index] = math.MaxInt64 / 2
		}
	}
	return ranks, unknown == 0 || f.Archive.TotalSize() > 0
}

// Shuffle replaces ranks by random ones, so that tests can try other schedules.
func Shuffle(ranks []int64, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range ranks {
		ranks[i] = random.Int64N(math.MaxInt32)
	}
}

// Forecast estimates each load without reading it. A worker is expected to fall
// idle beside one that is more than a job's share of the data.
func (f *Feed) Forecast(loads []*graph.Step, policy graph.Policy) []graph.Estimate {
	var total int64
	for _, step := range loads {
		stored, _ := f.Archive.Size(step.Item.Entry)
		total += stored
	}
	estimates := make([]graph.Estimate, len(loads))
	for i, step := range loads {
		estimates[i] = policy.Unsized()
		if stored, known := f.Archive.Size(step.Item.Entry); known {
			size := f.Decoded(stored)
			estimates[i] = graph.Estimate{Bytes: size, Unsent: size, IdleWorker: stored > total/int64(policy.Jobs)}
		}
	}
	return estimates
}
