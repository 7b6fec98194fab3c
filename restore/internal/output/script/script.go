// Package script writes a dump as text: a listing, or a script for psql.
// An archive's are pg_restore 18's, byte for byte.
package script

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/option"
)

// Config is how a script is written.
type Config struct {
	// A script gets a random RestrictKey if that is empty.
	option.Statements
	diag.Sink
	// Done follows each entry that was tried.
	Done func(it *selection.Item, began time.Time, err error)
}

type writer struct {
	Config
	*output
	source  source.Dump
	input   *input.Archive
	gen     *sqlgen.Generator // of the current database
	tables  *input.Series
	state   sqlgen.State
	actions int // since the last BEGIN, under TransactionSize
	objects largeObjectBuffers
	banners banners
}

// Write writes the script. After an error, what was made up to it has been
// written, and the closing banner has not.
func Write(ctx context.Context, out io.Writer, d source.Dump, cfg Config) error {
	if cfg.RestrictKey == "" {
		cfg.RestrictKey = randomKey()
	}
	w := &writer{Config: cfg, output: newOutput(out), source: d, input: d.Input()}
	err := w.databases(ctx)
	if ctx.Err() != nil && err != nil {
		return err // a flush could block on a reader that has stopped too
	}
	return cmp.Or(err, w.flush())
}

func (w *writer) databases(ctx context.Context) error {
	for {
		db, err := w.source.NextDatabase(ctx)
		if errors.Is(err, io.EOF) {
			w.closing()
			return nil
		}
		if err == nil {
			err = w.database(ctx, db)
		}
		if err != nil {
			return err
		}
	}
}

func (w *writer) database(ctx context.Context, db *dump.Database) error {
	w.opening()
	w.gen = db.Generator
	for started := false; ; started = true {
		part, err := w.source.NextPart(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		w.commands(part.Commands)
		if len(part.Items) == 0 && !db.Whole {
			continue
		}
		w.leaveDump(part.Dump)
		if !started && db.Name != "" {
			if err := w.connect(db.Name); err != nil {
				return err
			}
		}
		w.enterDump(part.Dump)
		if err := w.part(ctx, part, !started); err != nil {
			return err
		}
	}
}

func (w *writer) part(ctx context.Context, part *dump.Part, isFirst bool) error {
	if err := w.input.Expect(ctx, selection.Streams(part.Items)); err != nil {
		return err
	}
	w.tables = w.input.Series(ctx, selection.Streams(part.Items))
	defer w.tables.Close()
	if isFirst {
		w.session()
		for _, it := range w.gen.Drops() {
			if err := w.stopped(ctx); err != nil {
				return err
			}
			w.drop(it)
		}
		w.state.ForgetSchema()
	}
	for _, it := range part.Items {
		if err := w.stopped(ctx); err != nil {
			return err
		}
		began := time.Now()
		err := cmp.Or(w.entry(ctx, it, part.Headed), w.failed)
		w.Done(it, began, err)
		if err != nil {
			return err
		}
		w.count("\n")
	}
	return nil
}

func (w *writer) stopped(ctx context.Context) error { return cmp.Or(context.Cause(ctx), w.failed) }

func (w *writer) inTransaction() bool { return w.SingleTransaction || w.TransactionSize > 0 }

func (w *writer) session() {
	w.state, w.actions = w.gen.Started(), 0
	for _, setting := range w.gen.Session() {
		w.print(setting.SQL)
	}
	if w.TransactionSize > 0 {
		w.print("\nBEGIN;\n")
	}
	w.print("\n")
}

// count adds one action, and starts a new transaction if that fills the current one.
func (w *writer) count(spacing string) {
	w.actions++
	if w.TransactionSize > 0 && w.actions >= w.TransactionSize {
		w.print("COMMIT;\nBEGIN;\n", spacing)
		w.actions = 0
	}
}

func (w *writer) statements(all []sqlgen.Statement) {
	for _, s := range all {
		if s.Warning != "" {
			w.Warn(s.Warning, "")
		}
		switch {
		case s.PerObject:
			w.print(s.SQL, "\n")
			w.count("\n")
			if s.LastObject {
				w.print("\n")
			}
		case s.Kind == sqlgen.Drop:
			w.print(s.SQL)
		default:
			w.print(s.SQL, "\n\n")
			w.actions += s.Actions
		}
	}
}

func (w *writer) drop(it *selection.Item) {
	w.Info("dropping " + it.Desc + " " + it.Tag)
	drop := w.gen.Drop(&w.state, it)
	if w.TransactionSize > 0 && it.IsDatabase() {
		w.print("COMMIT;\n")
		w.statements(drop)
		w.print("BEGIN;\n")
		w.actions = 0
		return
	}
	w.statements(drop)
	w.count("")
}
