package source

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// checkMasks finds in a file whatever would stop a masked run later. Of a pipe it
// reads no more than it takes to match every mask, which is mostly the schema.
func checkMasks(ctx context.Context, d Dump, opts *dump.Options) error {
	known, err := d.Look(ctx, ToData)
	switch {
	case err != nil:
	case d.Input().Rereadable() && !opts.Load.NoPrecheck:
		opts.Notify.Info("checking that the rows can be masked")
		known, err = d.ReadAhead(ctx, nil, func(a *input.Archive, items []*selection.Item) error { return checkMaskedRows(ctx, a, items) })
	case opts.Masks().CheckMatched() != nil:
		opts.Notify.Info("reading the script through, to find the masked columns before any row is sent")
		known, err = d.Look(ctx, ToEnd)
	}
	if unmatched := opts.Masks().CheckMatched(); err == nil && unmatched != nil {
		return cmp.Or(known.Damage, unmatched)
	}
	return err
}

func checkMaskedRows(ctx context.Context, a *input.Archive, items []*selection.Item) error {
	masked := slices.DeleteFunc(slices.Clone(items), func(it *selection.Item) bool { return it.Mask == nil })
	return EachStream(ctx, a, masked, runtime.GOMAXPROCS(0), func(ctx context.Context, it *selection.Item) error {
		return WithData(ctx, a, it, it.Mask.Check)
	})
}
