package restore

import (
	"context"
	"errors"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// readAhead lends the data of some entries to a check, and leaves it for the restore to read again.
// Damage ends it quietly, since the precheck reports that.
func (o *Options) readAhead(ctx context.Context, a *input.Archive, entries []*archive.Entry, use func(dumpID int, data *input.Data) error) (err error) {
	switch {
	case isPlain(a) && !a.Script().Swept() && a.Rereadable():
		err = (&plainWork{options: o, archive: a}).readAgain(ctx, entries, use)
	case isPlain(a) || !a.Sequential(): // a script's pipe has been spooled
		err = readEach(ctx, a, entries, use)
	case !a.Rereadable():
		o.info(spoolingMessage)
		if err = a.Spool(ctx); err == nil {
			err = readEach(ctx, a, entries, use)
		}
	default:
		var again *input.Archive
		if again, err = a.Reopen(ctx); err == nil {
			defer func() { _ = again.Close() }()
			err = readEach(ctx, again, sameEntries(again, entries), use)
		}
	}
	if errors.Is(err, diag.ErrDamaged) && (isPlain(a) || a.Rereadable() || !a.Sequential()) {
		return nil
	}
	return err
}

func (p *plainWork) readAgain(ctx context.Context, entries []*archive.Entry, use func(int, *input.Data) error) error {
	wanted := map[int]bool{}
	for _, e := range entries {
		wanted[e.DumpID] = true
	}
	return p.reread(ctx, func(again *plainWork) error {
		return again.eachPart(ctx, func(part *plainselect.Part) error {
			var entries []*archive.Entry
			for _, it := range part.Items {
				if wanted[it.DumpID] {
					entries = append(entries, it.Entry)
				}
			}
			return readEach(ctx, again.archive, entries, use)
		})
	})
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
