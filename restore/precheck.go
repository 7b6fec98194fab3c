package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/output/verify"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// precheck decodes all selected data before --clean drops anything. Locating
// would not do: it steps over holes.
func (o *Options) precheck(ctx context.Context, a *input.Archive, items []*selection.Item, conversion sqltext.Conversion, toUTF8 func(string) string) error {
	entries := selection.Streams(items)
	if !o.Load.NoPrecheck {
		definitions := verify.Definitions(items, func(*selection.Item) sqltext.Conversion { return conversion })
		if err := refuseUnstorable(definitions, toUTF8); err != nil {
			return err
		}
	}
	if len(entries) == 0 {
		return a.Expect(ctx, nil) // it would check a wrapper anyway, after the drops
	}
	if o.Load.NoPrecheck {
		return nil
	}
	switch {
	case !a.Sequential():
	case !a.Rereadable() && o.Load.Swap: // the drops meet an empty database
		return nil
	case !a.Rereadable():
		o.info(spoolingMessage)
		if err := a.Spool(ctx); err != nil {
			return explainSpool(err)
		}
	default:
		again, err := a.Reopen(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = again.Close() }()
		a, entries = again, sameEntries(again, entries)
	}
	o.info("checking the archive before dropping anything")
	results, err := verify.RunFor(ctx, a, entries, max(o.readers(), runtime.GOMAXPROCS(0)), conversion)
	damaged := o.reportDamage(results, toUTF8)
	if err == nil && damaged > 0 {
		err = diag.Damagef("the data of %d of %d entries is damaged, so nothing was dropped: get a sound copy of the archive, leave those entries out with -L, or pass --no-precheck", damaged, len(entries))
	}
	return cmp.Or(err, refuseUnstorable(results, toUTF8))
}

const spoolingMessage = "copying the input to a temporary file, to check it before dropping anything"

// explainSpool says what follows from the failure to copy a pipe for the precheck.
func explainSpool(err error) error {
	switch {
	case errors.Is(err, input.ErrNoRoom):
		return diag.Refusef("the dump must be checked before its drops, so nothing was dropped: %w, or pass --no-precheck", err)
	case errors.Is(err, diag.ErrDamaged):
		return fmt.Errorf("%w; nothing was dropped", err)
	}
	return err
}

// refuseIdleNoPrecheck is for archives, which drop nothing without --clean. A compressed pipe may be checked all the same.
func (o *Options) refuseIdleNoPrecheck(a *input.Archive) error {
	if o.Load.NoPrecheck && !o.Statements.Clean && (a.Rereadable() || !a.ChecksLate()) {
		return diag.Refusef("option --no-precheck requires option -c/--clean, unless the input is plain SQL")
	}
	return nil
}

// reportDamage emits an error for each result that has one, and counts them.
func (o *Options) reportDamage(results []verify.Result, toUTF8 func(string) string) (damaged int) {
	for _, r := range results {
		if r.Err != nil {
			damaged++
			o.emit(Event{Level: LevelError, Message: toUTF8(r.Err.Error())})
		}
	}
	return damaged
}

// sameEntries finds entries in a second opening of their archive.
func sameEntries(a *input.Archive, entries []*archive.Entry) (same []*archive.Entry) {
	wanted := map[int]bool{}
	for _, e := range entries {
		wanted[e.DumpID] = true
	}
	for _, e := range a.Entries {
		if wanted[e.DumpID] {
			same = append(same, e)
		}
	}
	return same
}
