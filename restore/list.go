package restore

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/pgrush/pgrush/restore/internal/output/script"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// List writes the archive's table of contents to w, as pg_restore -l does. If
// Select.StrictNames fails, the listing is written before the error is returned.
func List(ctx context.Context, w io.Writer, o Options) (*Report, error) {
	o.listOnly, o.readsOnly = true, true
	return o.withArchive(ctx, func(a *input.Archive, report *Report, _ time.Time) error {
		if isPlain(a) {
			return o.listPlain(ctx, w, a, report)
		}
		sel, _, err := o.selectEntries(a)
		if sel == nil {
			return err
		}
		report.Selected = len(sel.Ordered())
		return cmp.Or(script.List(ctx, w, a.TOC, sel, o.Statements.Verbose), err)
	})
}

// withArchive opens the archive for some work, and accounts for that work.
func (o *Options) withArchive(ctx context.Context, work func(a *input.Archive, report *Report, start time.Time) error) (report *Report, err error) {
	o.serializeCallbacks()
	report, start := newReport(), time.Now()
	defer func() { report.finish(ctx, start, err) }()
	if err := o.Validate(); err != nil {
		return report, err
	}
	a, err := o.open(ctx)
	if err != nil {
		return report, err
	}
	err = work(a, report, start)
	report.IO = ioReport(a.Stats())
	return report, cmp.Or(err, a.Close())
}
