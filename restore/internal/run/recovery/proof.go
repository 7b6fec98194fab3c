package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// ErrLoadedDamage ends a run that has found rows from a stream whose checksum
// was never seen to pass, and which differ from its own. The next run loads them again.
var ErrLoadedDamage = errors.New("an earlier run read other bytes from a compressed stream that it could not check")

// versionRequests is how many files of a remote directory are asked for their version at once.
const versionRequests = 16

// Evidence returns the records by which a later run can tell whether it has the data that a load has read so far.
func Evidence(ctx context.Context, a *input.Archive, e *archive.Entry) (records []ledger.Record) {
	add := func(kind ledger.Kind, value int64) {
		records = append(records, ledger.Record{Key: ledger.Key{Kind: kind, DumpID: e.DumpID}, Rows: value})
	}
	if a.ChecksLate() {
		add(ledger.Unchecked, 0)
	}
	if digest, known := a.DigestOf(e); known {
		add(ledger.Bytes, digest)
		if version, known := a.VersionOf(ctx, e); known {
			add(ledger.Version, version)
		}
	}
	return records
}

// Differs returns the error for an entry whose data is not what an earlier run loaded.
func Differs(j *journal.Journal, gen *sqlgen.Generator, it *selection.Item) error {
	if has(j, ledger.Unchecked, it) {
		return fmt.Errorf("the data of %s differs: %w; run the same command again, which reloads all that came from there", gen.Describe(it), ErrLoadedDamage)
	}
	noun := "archive"
	if gen.IsScript() {
		noun = "script"
	}
	return diag.Refusef("the target holds an unfinished restore of a different %s: the data of %s is not what was loaded; continue with the first one, or to start over, %s",
		noun, gen.Describe(it), ledger.StartOver)
}

func has(j *journal.Journal, kind ledger.Kind, it *selection.Item) bool {
	_, found := j.Find(ledger.Key{Kind: kind, DumpID: it.DumpID})
	return found
}

// prove compares the data of the finished loads with what they loaded, unless they
// are about to be forgotten. Ledgers before format 3 do not say.
func (cfg *Config) prove(ctx context.Context, forgotten []ledger.Key) error {
	j, reloaded := cfg.Journal, map[int]bool{}
	for _, key := range forgotten {
		reloaded[key.DumpID] = true
	}
	var finished []*selection.Item
	var pending []*archive.Entry
	for _, it := range cfg.Items {
		switch load, done := j.Lookup(graph.Load, it); {
		case !it.HasStream():
		case !done || reloaded[it.DumpID]:
			pending = append(pending, it.Entry)
		case load.Rows == 0 && len(load.Failures) > 0 && !has(j, ledger.Unchecked, it): // it left nothing
		case has(j, ledger.Bytes, it):
			finished = append(finished, it)
		}
	}
	var proofs []input.Proof
	for _, it := range cfg.withoutSameVersion(ctx, finished) {
		loaded, _ := j.Find(ledger.Key{Kind: ledger.Bytes, DumpID: it.DumpID})
		proofs = append(proofs, input.Proof{Entry: it.Entry, Check: func(digest int64) error {
			if digest == loaded.Rows {
				return nil
			}
			return Differs(j, cfg.Generator, it)
		}})
	}
	if len(proofs) > 0 {
		cfg.Notify.Info(fmt.Sprintf("comparing the data of %d finished entries with what was loaded", len(proofs)))
	}
	return cfg.Archive.Prove(ctx, proofs, pending)
}

// withoutSameVersion leaves out the entries for whose data a server vouches.
func (cfg *Config) withoutSameVersion(ctx context.Context, items []*selection.Item) []*selection.Item {
	var asking errgroup.Group
	asking.SetLimit(versionRequests)
	for i, it := range items {
		if loaded, found := cfg.Journal.Find(ledger.Key{Kind: ledger.Version, DumpID: it.DumpID}); found {
			asking.Go(func() error {
				if version, known := cfg.Archive.VersionOf(ctx, it.Entry); known && version == loaded.Rows {
					items[i] = nil
				}
				return nil
			})
		}
	}
	_ = asking.Wait() // without an answer, the data is read
	return slices.DeleteFunc(items, func(it *selection.Item) bool { return it == nil })
}
