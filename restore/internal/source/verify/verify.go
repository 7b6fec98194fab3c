// Package verify decodes a dump's data without a server, and reports what is damaged.
package verify

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Result is the verdict on one entry.
type Result struct {
	Entry *archive.Entry
	// Rows counts table rows, or large objects, up to any damage.
	Rows    int64
	Started time.Time
	Elapsed time.Duration
	// Unchecked is true when no checksum covers the data, so that a changed byte may have passed.
	Unchecked bool
	Err       error // the damage; it names the entry and the byte offset
	// Unstorable is text that the target would refuse. Its line is that in plain SQL, or else 0.
	Unstorable *sqltext.Unstorable
}

// Check gathers the results of one dump.
type Check struct {
	Jobs        int // entries that are read at once
	Conversions Conversions
	Results     []Result
}

// Items checks the data of some items, and adds their results in the order given. A definition gets
// one only if the target cannot store it. Damage is a Result's error; this one means that not all were tried.
//
// It replaces the input's expected order, and uses up a Sequential one.
func (c *Check) Items(ctx context.Context, a *input.Archive, items []*selection.Item) error {
	dialect, err := sqlgen.DialectOf(a.TOC)
	if err != nil {
		return err
	}
	places := make(map[*archive.Entry]int, len(items))
	for place, it := range items {
		places[it.Entry] = place
	}
	results, err := checkAll(ctx, a, a.InStoredOrder(selection.Streams(items)), c.Jobs, func(r *Result) error {
		switch it := items[places[r.Entry]]; {
		case it.Text != nil:
			return r.checkWritten(ctx, a, it, c.Conversions(it))
		case it.Kind == kind.Blobs:
			return r.checkLargeObjects(ctx, a)
		default:
			return r.checkText(ctx, a, newChecker(it.CopyStmt, dialect), c.Conversions(it), 0)
		}
	})
	slices.SortFunc(results, func(x, y Result) int { return cmp.Compare(places[x.Entry], places[y.Entry]) })
	c.Results = append(append(c.Results, definitions(items, c.Conversions)...), results...)
	return err
}

// Ended adds the damage that ended a dump, as a result without an entry.
func (c *Check) Ended(damage error) {
	// An entry that was cut while it was being read has met the same error.
	if last := len(c.Results) - 1; damage != nil && (last < 0 || !errors.Is(c.Results[last].Err, damage)) {
		c.Results = append(c.Results, Result{Err: damage})
	}
}

// checkAll returns the results in the order of reading.
func checkAll(ctx context.Context, a *input.Archive, order []*archive.Entry, jobs int, check func(*Result) error) ([]Result, error) {
	if err := a.Expect(ctx, order); err != nil {
		return nil, err
	}
	if a.Sequential() {
		jobs = 1
	}
	results := make([]Result, len(order))
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range min(max(jobs, 1), len(order)) {
		workers.Go(func() {
			for i := int(taken.Add(1)) - 1; i < len(order) && ctx.Err() == nil; i = int(taken.Add(1)) - 1 {
				result := Result{Entry: order[i], Started: time.Now()}
				result.Err = check(&result)
				result.Elapsed = time.Since(result.Started)
				if ctx.Err() == nil {
					results[i] = result
				}
			}
		})
	}
	workers.Wait()
	return slices.DeleteFunc(results, func(r Result) bool { return r.Entry == nil }), ctx.Err()
}

// checker follows the text of one entry, which comes in pieces cut anywhere.
type checker interface {
	// Feed returns the first fault in piece, and its index.
	Feed(piece []byte) (index int, err error)
	End() error
	Rows() int64
}

func newChecker(copyStmt string, dialect sqltext.Dialect) checker {
	if copyStmt == "" {
		return newInsertChecker(dialect)
	}
	statement, _ := stmt.ParseCopy(dialect, copyStmt, "")
	return copytext.NewChecker(statement.Fields())
}

// checkText takes the line at which the data starts in plain SQL.
func (r *Result) checkText(ctx context.Context, a *input.Archive, text checker, conversion sqltext.Conversion, line int64) error {
	data, err := a.Open(ctx, r.Entry)
	if err != nil {
		return err
	}
	characters := sqltext.TextChecker{Conversion: conversion}
	defer func() {
		r.Rows, r.Unchecked = text.Rows(), !data.Checksummed()
		r.noteUnstorable(characters.Found, line)
		_ = data.Close()
	}()
	for size := 0; ; {
		piece, err := data.Next()
		if errors.Is(err, io.EOF) {
			if err := text.End(); err != nil {
				return data.Damage(size, err)
			}
			return nil
		} else if err != nil {
			return err
		}
		if index, err := text.Feed(piece); err != nil {
			return data.Damage(index, err)
		}
		characters.Feed(piece)
		size = len(piece)
	}
}

// checkLargeObjects goes on after a damaged object where it can, and names the first few.
func (r *Result) checkLargeObjects(ctx context.Context, a *input.Archive) error {
	const maxNamed = 10
	objects, err := a.OpenLargeObjects(ctx, r.Entry)
	if err != nil {
		return err
	}
	defer func() {
		r.Unchecked = !objects.Checksummed()
		_ = objects.Close()
	}()
	var damage []error
	for len(damage) < maxNamed {
		if _, err := objects.NextObject(); err != nil {
			// After damage to the framing, this would only repeat it.
			if !errors.Is(err, io.EOF) && len(damage) == 0 {
				return err
			}
			break
		}
		if err := objects.Drain(); err != nil {
			damage = append(damage, err)
		} else {
			r.Rows++
		}
	}
	return errors.Join(damage...)
}
