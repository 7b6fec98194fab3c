package restore

import (
	"context"
	"errors"
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/source/verify"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// Verify decodes the selected data without a server. It checks framing,
// checksums, end markers and each row's column count.
//
// Each damaged entry is a Failure in the report, and is not Verify's error.
// Load.Jobs entries are read at once; 0 means one for each processor. The rows
// of a BLOBS entry are its large objects, which Report.Rows leaves out.
func Verify(ctx context.Context, o Options) (*Report, error) {
	if o.Load.Jobs == 0 {
		o.Load.Jobs = AutoJobs
	}
	j := newJob(o, dump.Verifying)
	return j.report, j.withInput(ctx, func(a *input.Archive) error {
		d, err := source.Open(ctx, a, j.dumpOptions())
		if err != nil {
			return err
		}
		if !a.Sequential() {
			j.report.Jobs = j.readers()
		}
		check := verify.Check{Jobs: j.readers(), Conversions: verify.NoTarget}
		var checkErr error
		err = source.EachPart(ctx, d, func(part *dump.Part) error {
			j.report.Selected += len(selection.Streams(part.Items))
			checkErr = check.Items(ctx, a, part.Items)
			return checkErr
		})
		if checkErr == nil && errors.Is(err, ErrDamaged) {
			check.Ended(err)
			err = nil
		}
		if j.reportVerified(d, check.Results); len(j.report.Errors) > 0 {
			return err
		}
		return d.Finish(err)
	})
}

func (j *job) reportVerified(d source.Dump, results []verify.Result) {
	report, unchecked := j.report, 0
	for _, r := range results {
		ref := entryRef(r.Entry, d.ToUTF8)
		if r.Entry != nil {
			report.Entries = append(report.Entries, EntryReport{
				EntryRef: ref, Method: "verify", Rows: r.Rows, Failed: r.Err != nil,
				Start: r.Started.Sub(j.start).Seconds(), Seconds: r.Elapsed.Seconds(),
			})
		}
		if kind.Of(ref.Type) == kind.TableData {
			report.Rows += r.Rows
		}
		if r.Unchecked {
			unchecked++
		}
		if r.Err != nil {
			failure := Failure{Entry: ref, Message: d.ToUTF8(r.Err.Error()), DataLost: true, Class: ClassData, Line: lineOf(r.Err)}
			report.Errors = append(report.Errors, failure)
			j.fail(failure)
		}
	}
	if unchecked > 0 {
		checksumHint := "of pg_dump's compression methods, only gzip stores a checksum"
		if d.About().Plain {
			checksumHint = "plain SQL has none unless it is compressed with gzip or xz"
		}
		j.warn(fmt.Sprintf("the data of %d of %d entries has no checksum, so a changed byte may go unseen", unchecked, len(results)), checksumHint)
	}
}

// lineOf returns the line of plain SQL that an error names, or 0.
func lineOf(err error) int64 {
	if at, ok := errors.AsType[*psql.LineError](err); ok {
		return at.Line
	}
	return 0
}
