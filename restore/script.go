package restore

import (
	"context"
	"io"
	"time"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/output/script"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// Script writes the selected entries to w as a script for psql, as pg_restore -f
// does. It buffers its own writes, and counts no rows. After an error the script
// is incomplete. Cancelling ctx does not interrupt a Write that is blocked.
func Script(ctx context.Context, w io.Writer, o Options) (*Report, error) {
	o.decodeBound, o.readsOnly = true, true
	return o.withArchive(ctx, func(a *input.Archive, report *Report, start time.Time) error {
		if err := o.refuseRowFilter(); err != nil {
			return err
		}
		if isPlain(a) {
			return o.scriptPlain(ctx, w, a, report, start)
		}
		sel, gen, err := o.selectEntries(a)
		if err != nil {
			return err
		}
		if sel.Schemaless && !o.Select.NoSchema {
			o.info("implied no-schema restore")
		}
		report.Selected = len(sel.Ordered())
		tried := make(map[*selection.Item]EntryReport, report.Selected)
		cfg := o.scriptConfig(a)
		cfg.Selection, cfg.Generator = sel, gen
		cfg.Done = func(it *selection.Item, began time.Time, err error) {
			o.warnOfEntry(it, sel)
			tried[it] = scriptedEntry(entryRef(it.Entry, gen.Encoding().ToUTF8), start, began, err)
		}
		err = script.Write(ctx, w, cfg)
		for _, it := range sel.Items {
			if entry, ok := tried[it]; ok {
				report.Entries = append(report.Entries, entry)
			}
		}
		return err
	})
}

func (o *Options) scriptConfig(a *input.Archive) script.Config {
	return script.Config{
		Archive:    a,
		Statements: o.Statements,
		Info:       o.info,
		Warn:       func(message string) { o.warn(message, "") },
	}
}

func scriptedEntry(ref EntryRef, start, began time.Time, err error) EntryReport {
	return EntryReport{EntryRef: ref, Method: "script", Start: began.Sub(start).Seconds(), Seconds: time.Since(began).Seconds(), Failed: err != nil}
}
