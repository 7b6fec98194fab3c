package restore

import (
	"context"
	"fmt"
	"time"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/output/verify"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// Verify decodes the selected data without a server. It checks framing,
// checksums, end markers and each row's column count.
//
// Each damaged entry is a Failure in the report, and is not Verify's error.
// Load.Jobs entries are read at once; 0 means one for each processor. The rows
// of a BLOBS entry are its large objects, which Report.Rows leaves out.
func Verify(ctx context.Context, o Options) (*Report, error) {
	o.readsOnly = true
	if o.Load.Jobs == 0 {
		o.Load.Jobs = AutoJobs
	}
	return o.withArchive(ctx, func(a *input.Archive, report *Report, start time.Time) error {
		if isPlain(a) {
			return o.verifyPlain(ctx, a, report, start)
		}
		return o.verify(ctx, a, report, start)
	})
}

func (o *Options) verify(ctx context.Context, a *input.Archive, report *Report, start time.Time) error {
	sel, gen, err := o.selectEntries(a)
	if err != nil {
		return err
	}
	entries := selection.Streams(sel.Items)
	report.Selected = len(entries)
	if !a.Sequential() {
		report.Jobs = o.readers()
	}
	results, err := verify.Run(ctx, a, entries, o.readers())
	o.reportVerified(report, start, results, gen.Encoding().ToUTF8, "of pg_dump's compression methods, only gzip stores a checksum")
	return err
}

func (o *Options) reportVerified(report *Report, start time.Time, results []verify.Result, toUTF8 func(string) string, checksumHint string) {
	unchecked := 0
	for _, r := range results {
		ref := entryRef(r.Entry, toUTF8)
		if r.Entry != nil {
			report.Entries = append(report.Entries, EntryReport{
				EntryRef: ref, Method: "verify", Rows: r.Rows, Failed: r.Err != nil,
				Start: r.Started.Sub(start).Seconds(), Seconds: r.Elapsed.Seconds(),
			})
		}
		if kind.Of(ref.Type) == kind.TableData {
			report.Rows += r.Rows
		}
		if r.Unchecked {
			unchecked++
		}
		if r.Err != nil {
			failure := Failure{Entry: ref, Message: toUTF8(r.Err.Error()), DataLost: true, Class: ClassData, Line: lineOf(r.Err)}
			report.Errors = append(report.Errors, failure)
			o.emit(Event{Level: LevelError, Message: failure.Message, Failure: &failure})
		}
	}
	if unchecked > 0 {
		o.warn(fmt.Sprintf("the data of %d of %d entries has no checksum, so a changed byte may go unseen", unchecked, len(results)), checksumHint)
	}
}
