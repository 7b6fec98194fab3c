package run

import (
	"cmp"
	"context"
	"errors"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// The engine's checks read ahead through the functions in this file.

// lendData leaves damage to the precheck, or to the load, unless a pipe has been used up by it.
func (r *Restore) lendData(ctx context.Context, items []*selection.Item, use func(dumpID int, data *input.Data) error) error {
	if len(items) == 0 { // to ReadAhead, that would mean all
		return nil
	}
	_, err := r.cfg.Dump.ReadAhead(ctx, items, func(a *input.Archive, items []*selection.Item) error {
		return readEach(ctx, a, selection.Streams(items), use)
	})
	if a := r.cfg.Dump.Input(); errors.Is(err, diag.ErrDamaged) && (a.Rereadable() || !a.Sequential()) {
		return nil
	}
	return err
}

func readEach(ctx context.Context, a *input.Archive, entries []*archive.Entry, use func(int, *input.Data) error) error {
	if err := a.Expect(ctx, entries); err != nil {
		return err
	}
	for _, e := range entries {
		data, err := a.Open(ctx, e)
		if err != nil {
			return err
		}
		err = use(e.DumpID, data)
		_ = data.Close() // whatever matters was reported by reading
		if err != nil {
			return err
		}
	}
	return nil
}

// checkWrapper reads a file a second time. The rest of a pipe goes to a temporary file.
func (r *Restore) checkWrapper(ctx context.Context) error {
	a := r.cfg.Dump.Input()
	if !a.Rereadable() && r.cfg.Engine.Load.NoPrecheck {
		return nil
	}
	r.cfg.Engine.Notify.Info("checking the compressed input, because its rows could not be taken back")
	if !a.Rereadable() {
		err := r.cfg.Dump.Spool(ctx)
		if errors.Is(err, input.ErrNoRoom) {
			return diag.Refusef("the compressed input must be checked first, because its rows could not be taken back: %w, or pass --no-precheck", err)
		}
		return cmp.Or(a.WrapperDamage(), err)
	}
	return a.Reread(ctx, func(again *input.Archive) error { return again.CheckWrapper(ctx) })
}
