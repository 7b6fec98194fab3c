package input

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
	"github.com/pgrush/pgrush/restore/internal/source/sqlscript"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// The functions in this file settle how the input's text is to be read.

// formOf learns how a script file is stored, and reports whether it must be decoded.
func (a *Archive) formOf(ctx context.Context, file *readahead.File, in *stream.Cursor) (form sqlscript.Form, encoded bool, err error) {
	form.Stated = a.cfg.Stated
	start, _ := in.Peek(psql.SampleBytes) // it has been read already
	if start = bytes.Clone(start[:min(len(start), psql.SampleBytes)]); plain.NeedsSurvey(start) {
		a.options.Info("the script may have been converted as it was saved: reading it through to see how")
		whole := a.options.Pool.Queue(readahead.Extent{File: file, Length: file.Size()})[0]
		defer whole.Close()
		err = form.Survey(start, stream.NewCursor(func() ([]byte, error) { return whole.Next(ctx) }, 0), a.options.Origin)
	}
	return form, form.NeedsDecoding(start), err
}

// needsSurvey reports whether a script cannot be judged as it comes.
func needsSurvey(in *stream.Cursor) bool {
	start, _ := in.Peek(psql.SampleBytes) // reading meets the error again
	return plain.NeedsSurvey(start[:min(len(start), psql.SampleBytes)])
}

// openSurveyedPipe copies a script that must be read through before its first statement can be trusted.
func (a *Archive) openSurveyedPipe(ctx context.Context, in *stream.Cursor) error {
	a.options.Info("the script is in UTF-16, or has a byte order mark or CRLF: copying the input to a temporary file")
	spool, err := forward.NewSpool(a.options.Pool, in)
	if err != nil {
		return err
	}
	a.readCopy(spool)
	return a.openScriptFile(ctx, spool.File, a.options.Probe(ctx, spool.File, 0))
}

// restateEncoding makes an archive's table of contents name the encoding that the user states.
func (a *Archive) restateEncoding() error {
	stated := a.cfg.Stated.Encoding
	if stated == nil || a.Format == archive.Plain {
		return nil
	}
	named, err := sqlgen.DialectOf(a.TOC)
	if err != nil {
		return err
	}
	if err := named.Encoding.CheckRestating(*stated); err != nil {
		return diag.Refused(err)
	}
	isEncoding := func(e *archive.Entry) bool { return kind.Of(e.Desc) == kind.Encoding }
	if !slices.ContainsFunc(a.Entries, isEncoding) {
		return diag.Refusef("the archive is too old to name an encoding, so --encoding cannot change it; write a script with -f, and restore that with --encoding")
	}
	for _, e := range a.Entries {
		if isEncoding(e) {
			e.Defn = fmt.Sprintf("SET client_encoding = '%s';\n", stated.Name())
		}
	}
	return nil
}
