// Package script writes an archive as text, byte for byte as pg_restore 18 does:
// a listing, or a script for psql.
package script

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/option"
)

// Config is what a script is made from.
type Config struct {
	Archive   *input.Archive
	Selection *selection.Selection
	Generator *sqlgen.Generator

	// A script gets a random RestrictKey if that is empty.
	option.Statements

	// All three must be set. Done follows each entry that was tried.
	Info, Warn func(message string)
	Done       func(it *selection.Item, began time.Time, err error)
}

type writer struct {
	Config
	*output
	tables  *input.Series
	state   sqlgen.State
	actions int // since the last BEGIN, under TransactionSize
	objects largeObjectBuffers
}

// Write writes the script. After an error, what was made up to it has been
// written, and the closing banner has not.
func Write(ctx context.Context, out io.Writer, cfg Config) error {
	w := newWriter(out, cfg)
	return w.finish(ctx, w.run(ctx))
}

func newWriter(out io.Writer, cfg Config) *writer {
	if cfg.RestrictKey == "" {
		cfg.RestrictKey = randomKey()
	}
	return &writer{Config: cfg, output: newOutput(out)}
}

// finish flushes the script after the error that ended it, if any.
func (w *writer) finish(ctx context.Context, err error) error {
	if ctx.Err() != nil && err != nil {
		return err // a flush could block on a reader that has stopped too
	}
	return cmp.Or(err, w.flush())
}

func (w *writer) run(ctx context.Context) error {
	items := w.Selection.Ordered()
	if err := w.Archive.Expect(ctx, selection.Streams(items)); err != nil {
		return err
	}
	w.tables = w.Archive.Series(ctx, selection.Streams(items))
	defer w.tables.Close()
	w.opening(dumpTitle, w.Archive.ServerVersion, w.Archive.DumpVersion)
	w.session()
	for _, it := range w.Generator.Drops() {
		if err := w.stopped(ctx); err != nil {
			return err
		}
		w.drop(it)
	}
	w.state.ForgetSchema()
	for _, it := range items {
		if err := w.stopped(ctx); err != nil {
			return err
		}
		began := time.Now()
		err := cmp.Or(w.entry(ctx, it), w.failed)
		w.Done(it, began, err)
		if err != nil {
			return err
		}
	}
	w.closing(dumpTitle)
	return nil
}

func (w *writer) stopped(ctx context.Context) error { return cmp.Or(context.Cause(ctx), w.failed) }

const (
	dumpTitle    = "-- PostgreSQL database dump"
	clusterTitle = "-- PostgreSQL database cluster dump"
)

func (w *writer) opening(title, serverVersion, dumpVersion string) {
	w.print("--\n", title, "\n--\n\n", `\restrict `, w.RestrictKey, "\n\n")
	isArchive := w.Archive.Format != archive.Plain
	if isArchive || dumpVersion != "" {
		w.print("-- Dumped from database version ", oneLine(serverVersion), "\n", "-- Dumped by pg_dump version ", oneLine(dumpVersion), "\n\n")
	}
	if w.Verbose && isArchive {
		w.print("-- Started on ", timestamp(w.Archive.Created), "\n\n")
	}
	if w.SingleTransaction {
		w.print("BEGIN;\n\n")
	}
}

func (w *writer) closing(title string) {
	if w.inTransaction() {
		w.print("COMMIT;\n\n")
	}
	if w.Verbose {
		w.print("-- Completed on ", timestamp(time.Now()), "\n\n")
	}
	w.print("--\n", title, " complete\n--\n\n", `\unrestrict `, w.RestrictKey, "\n\n")
}

func (w *writer) inTransaction() bool { return w.SingleTransaction || w.TransactionSize > 0 }

func (w *writer) session() {
	w.state, w.actions = w.Generator.Started(), 0
	for _, setting := range w.Generator.Session() {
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
			w.Warn(s.Warning)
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
	drop := w.Generator.Drop(&w.state, it)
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
