package restore

import (
	"context"
	"io"
	"time"

	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/output/script"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// Script writes the selected entries to w as a script for psql, as pg_restore -f
// does. It buffers its own writes, and counts no rows. After an error the script
// is incomplete. Cancelling ctx does not interrupt a Write that is blocked.
func Script(ctx context.Context, w io.Writer, o Options) (*Report, error) {
	j := newJob(o, dump.Scripting)
	return j.report, j.withInput(ctx, func(a *input.Archive) error {
		if err := j.refuseRowFilter(); err != nil {
			return err
		}
		d, err := source.Open(ctx, a, j.dumpOptions())
		if err != nil {
			return err
		}
		tried := map[*selection.Item]EntryReport{}
		err = script.Write(ctx, w, d, script.Config{Statements: o.Statements, Sink: j.sink(), Done: func(it *selection.Item, began time.Time, err error) {
			tried[it] = EntryReport{
				EntryRef: entryRef(it.Entry, d.ToUTF8), Method: "script", Failed: err != nil,
				Start: began.Sub(j.start).Seconds(), Seconds: time.Since(began).Seconds(),
			}
		}})
		j.report.Selected = len(d.Selection().Ordered())
		for _, it := range d.Selection().Items {
			if entry, ok := tried[it]; ok {
				j.report.Entries = append(j.report.Entries, entry)
			}
		}
		return d.Finish(err)
	})
}
