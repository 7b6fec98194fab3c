package restore

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/output/script"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// List writes the archive's table of contents to w, as pg_restore -l does. If
// Select.StrictNames fails, the listing is written before the error is returned.
func List(ctx context.Context, w io.Writer, o Options) (*Report, error) {
	j := newJob(o, dump.Listing)
	return j.report, j.withInput(ctx, func(a *input.Archive) error {
		d, err := source.Open(ctx, a, j.dumpOptions())
		if d == nil || errors.Is(err, ErrRefused) {
			return err
		}
		j.report.Selected = len(d.Selection().Ordered())
		return cmp.Or(script.List(ctx, w, d, o.Statements.Verbose), err)
	})
}
