package restore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// restoreSoundly starts once more if the restore finds that an earlier run loaded damaged
// data. It has read past that by then, and the ledger says what must be loaded again.
func (o *Options) restoreSoundly(ctx context.Context, a *input.Archive, report *Report, start time.Time) error {
	untouched := *report
	err := o.restore(ctx, a, report, start)
	if !errors.Is(err, recovery.ErrLoadedDamage) || !a.Rereadable() {
		return err
	}
	o.warn(recovery.ErrLoadedDamage.Error()+", so all that came from there is loaded again", "")
	again, err := a.Reopen(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = again.Close() }()
	*report = untouched
	return o.restore(ctx, again, report, start)
}

// checkWrapper reads a file a second time. The rest of a pipe goes to a temporary file, by way of spool.
func (o *Options) checkWrapper(ctx context.Context, a *input.Archive, spool func(context.Context) error) error {
	if !a.Rereadable() && o.Load.NoPrecheck {
		return nil
	}
	o.info("checking the compressed input, because its rows could not be taken back")
	if !a.Rereadable() {
		err := spool(ctx)
		if errors.Is(err, input.ErrNoRoom) {
			return diag.Refusef("the compressed input must be checked first, because its rows could not be taken back: %w, or pass --no-precheck", err)
		}
		return cmp.Or(a.WrapperDamage(), err)
	}
	again, err := a.Reopen(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = again.Close() }()
	return again.CheckWrapper(ctx)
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
