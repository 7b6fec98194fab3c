package input

import (
	"context"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/sqlscript"
)

// Script returns the source of the entries if the input is plain SQL, whose
// table of contents is empty. Otherwise it returns nil.
func (a *Archive) Script() *sqlscript.Spooling {
	script, _ := a.current().(*sqlscript.Spooling)
	return script
}

// Wrapped reports whether the input is inside a wrapper or a bundle.
func (a *Archive) Wrapped() bool { return len(a.options.Origin.Wrappers) > 0 }

// holdsObjects reports whether an entry's data is large objects. In plain SQL they are statements.
func (a *Archive) holdsObjects(e *archive.Entry) bool {
	return a.Format != archive.Plain && container.HoldsObjects(e)
}

// allowScript comes before any reading, which a refusal would waste.
func (a *Archive) allowScript() error {
	switch want := a.cfg.Format; {
	case want == archive.Plain:
	case a.cfg.ArchivesOnly:
		return diag.Refusef("input file appears to be a text format dump. Please use psql, or pass -Fp to restore it with this program")
	case want != 0:
		return diag.Refusef("the input is plain SQL, not a %s archive; leave out -F (--format), and the format is detected", want)
	}
	return nil
}

func (a *Archive) useScript(script sqlscript.Container) error {
	return a.use(&archive.TOC{Header: archive.Header{Format: archive.Plain}}, sqlscript.NewSpooling(script))
}

func (a *Archive) openScriptFile(ctx context.Context, file *readahead.File, in *stream.Cursor) error {
	if err := a.allowScript(); err != nil {
		return err
	}
	form, encoded, err := a.formOf(ctx, file, in)
	if err != nil {
		return err
	}
	if encoded || a.options.Remote && a.cfg.OnePass {
		whole := a.options.Pool.Queue(readahead.Extent{File: file, Length: file.Size()})[0]
		a.onClose(func() error { whole.Close(); return nil })
		return a.useStream(ctx, stream.NewCursor(func() ([]byte, error) { return whole.Next(ctx) }, 0), whole.Next, form)
	}
	a.options.Info("the input is plain SQL: reading it through to find its entries")
	script, err := sqlscript.Sweep(ctx, a.options.Pool, file, form.Stated)
	if err != nil {
		return err
	}
	a.totalSize.Store(file.Size())
	return a.useScript(script)
}

func (a *Archive) openScriptPipe(ctx context.Context, in *stream.Cursor, next func(context.Context) ([]byte, error)) error {
	if err := a.allowScript(); err != nil {
		return err
	}
	if needsSurvey(in) {
		return a.openSurveyedPipe(ctx, in)
	}
	return a.useStream(ctx, in, next, sqlscript.Form{Stated: a.cfg.Stated})
}

func (a *Archive) useStream(ctx context.Context, in *stream.Cursor, next func(context.Context) ([]byte, error), form sqlscript.Form) error {
	return a.useScript(sqlscript.NewStream(ctx, in, next, sqlscript.Config{Form: form, Memory: a.memory, OnlyReads: a.cfg.OnePass}))
}
