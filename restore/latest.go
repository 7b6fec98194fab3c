package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/source/store/remote"
)

// findLatest settles which dump Source.Latest reads.
func (j *job) findLatest(ctx context.Context) error {
	if !j.Source.Latest {
		return nil
	}
	found, err := input.FindLatest(ctx, j.Source.Path, j.info, func(message string) { j.warn(message, "") })
	if err != nil {
		return err
	}
	j.latest = &found
	j.take(found.Name)
	j.emit(Event{Level: LevelInfo, Notice: true, Message: fmt.Sprintf(`the latest dump is "%s", of %s`, j.report.Dump, found.Written.Local().Format("2006-01-02 15:04:05 MST"))})
	return nil
}

func (j *job) take(name string) {
	j.path = j.latest.Folder + name
	if j.report.Dump = j.path; j.report.Drill != nil {
		j.report.Drill.Dump = j.path
	}
}

// dumpName is how Source.Latest would know the dump. It is empty for one that it could not find.
func (j *job) dumpName() string {
	if scheme, isURL := remote.Scheme(j.path); j.path == "" || isURL && scheme != "s3" {
		return ""
	}
	return filepath.Base(j.path)
}

// followingLedger does the work again with the dump that a ledger began, if that is not the latest.
// Where the ledger is depends on the dump and the target, so only the work itself can find it.
func (r *restoring) followingLedger(ctx context.Context, a *input.Archive, work func(*input.Archive) error) error {
	r.beforeDump, r.followsLedger = *r.report, r.Source.Latest && r.Load.Resume
	err := work(a)
	begun, isOther := errors.AsType[*recovery.OtherDumpError](err)
	if !isOther {
		return err
	}
	if begun.Name != filepath.Base(begun.Name) || !filepath.IsLocal(begun.Name) {
		return diag.Refusef("%v, which cannot be in that folder; to start over, %s", begun, ledger.StartOver)
	}
	*r.report, r.followsLedger = r.beforeDump, false
	r.take(begun.Name)
	r.emit(Event{Level: LevelInfo, Notice: true, Message: fmt.Sprintf(`staying with "%s", which the unfinished restore began`, r.path)})
	if err = r.read(ctx, work); errors.Is(err, fs.ErrNotExist) && len(r.report.Entries) == 0 {
		return diag.Refusef("%w; bring it back, or to start over, %s", err, ledger.StartOver)
	}
	return err
}

// stumbledOverLatest reports whether a run that was to follow a ledger has found the latest dump unusable before it got to one.
func (r *restoring) stumbledOverLatest(err error) bool {
	isLatest := r.latest != nil && r.path == r.latest.Folder+r.latest.Name
	return isLatest && r.Load.Resume && len(r.report.Entries) == 0 && (errors.Is(err, diag.ErrDamaged) || errors.Is(err, archive.ErrNotArchive))
}
