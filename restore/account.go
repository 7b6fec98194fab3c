package restore

import (
	"context"
	"time"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
)

func (o *Options) emit(e Event) {
	if o.OnEvent != nil {
		o.OnEvent(e)
	}
}

func (o *Options) info(message string) {
	o.emit(Event{Level: LevelInfo, Message: message})
}

func (o *Options) echo(text string) {
	o.emit(Event{Level: LevelInfo, Message: text, Echo: true})
}

func (o *Options) warn(message, hint string) {
	o.emit(Event{Level: LevelWarning, Message: message, Hint: hint})
}

func (o *Options) fail(f Failure) { o.emit(Event{Level: LevelError, Message: f.Message, Failure: &f}) }

func (o *Options) sink() diag.Sink { return diag.Sink{Info: o.info, Warn: o.warn} }

func newReport() *Report {
	return &Report{Version: reportVersion, Jobs: 1, Entries: []EntryReport{}, Errors: []Failure{}}
}

// finish sets the status from what ended the run.
func (r *Report) finish(ctx context.Context, start time.Time, err error) {
	r.Seconds = time.Since(start).Seconds()
	switch {
	case err != nil && ctx.Err() != nil:
		r.Status, r.Fatal = StatusInterrupted, err.Error()
	case err != nil:
		r.Status, r.Fatal = StatusFailed, err.Error()
	case len(r.Errors) > 0 || r.hasFailedCheck():
		r.Status = StatusErrors
	case r.hasDifference():
		r.Status = StatusDifferent
	default:
		r.Status = StatusOK
	}
}

func entryRef(e *archive.Entry, toUTF8 func(string) string) EntryRef {
	if e == nil {
		return EntryRef{}
	}
	return EntryRef{ID: e.DumpID, Type: e.Desc, Schema: toUTF8(e.Namespace.String), Name: toUTF8(e.Tag)}
}
