package source

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// scriptDump is plain SQL. Unless it is a file that could be swept, its entries become known as they are read.
type scriptDump struct {
	*plainselect.Work
	input *input.Archive
	opts  plainselect.Options // as they were before this reading
	// editsChecked says that an earlier reading has found no edit that the options must refuse.
	editsChecked bool
}

func openScript(ctx context.Context, a *input.Archive, opts dump.Options) (_ Dump, err error) {
	d := &scriptDump{input: a, opts: plainselect.Options{Options: opts, ReadsThrough: opts.Purpose == dump.Listing}}
	if opts.Load.Resume && opts.Ask != nil && !opts.FreshTarget {
		rows, err := opts.Ask(ctx, "", "SELECT pg_catalog.current_database()")
		if err != nil {
			return nil, err
		}
		d.opts.LedgerDatabase = rows[0][0]
	}
	if d.opts.Select.List, err = readList(&opts, math.MaxInt); err != nil {
		return nil, err
	}
	switch err = d.start(ctx); {
	case d.Work == nil:
		return nil, err
	case err != nil:
	case opts.Purpose == dump.Listing:
		err = d.Finish(d.Skip(ctx))
	case opts.Purpose == dump.Restoring && d.needsRereading():
		err = d.refuseEarly(ctx)
	}
	return d, err
}

// start begins a reading. Where it refuses the options, the Work may be there all the same.
func (d *scriptDump) start(ctx context.Context) (err error) {
	opts := d.opts
	opts.Refiner = newRefiner(ctx, &opts.Options)
	if err := d.learnAhead(ctx, &opts); err != nil {
		return err
	}
	if d.Work, err = plainselect.New(ctx, d.input.Script(), opts); d.Work == nil {
		return err
	}
	if errors.Is(err, input.ErrNoRoom) && opts.Spool && !picksDependents(&opts) {
		return diag.Refusef("the options must be checked against all of the script before it runs, so nothing was changed: %w, or pass --no-precheck", err)
	}
	return suggestName(d, err)
}

func picksDependents(opts *plainselect.Options) bool {
	return opts.Refiner != nil && opts.Refiner.PicksDependents()
}

// learnAhead is for options that depend on the end of a script that has not been swept. Only
// there is it known what belongs to a table, and whether an edit must be refused.
func (d *scriptDump) learnAhead(ctx context.Context, opts *plainselect.Options) (err error) {
	checksEdits := opts.Purpose == dump.Restoring && !opts.Load.NoPrecheck
	switch {
	case opts.ReadsThrough || d.input.Script().Swept():
	case !d.input.Rereadable():
		if opts.Spool = picksDependents(opts) || checksEdits && opts.PicksSome(); opts.Spool {
			err = announceSpool(ctx, opts)
		}
	case picksDependents(opts) || opts.Refiner != nil && len(opts.Refiner.Exclude.Tables) > 0:
		opts.Notify.Info("reading the script through, to learn what belongs to each table")
		opts.Refined, err = d.readThrough(ctx, *opts)
	case checksEdits && opts.MayRefuseEdits() && !d.editsChecked:
		opts.Notify.Info("reading the script through, to check that the options hold for all of it")
		trial := *opts
		trial.Notify, d.editsChecked = diag.Quiet, true
		trial.Refiner = newRefiner(ctx, &trial.Options)
		if _, err = d.readThrough(ctx, trial); errors.Is(err, diag.ErrDamaged) {
			return nil // it is met in its turn
		}
	}
	return err
}

// announceSpool connects first, since a wrong address must not use up a pipe.
func announceSpool(ctx context.Context, opts *plainselect.Options) error {
	if opts.Ask != nil && !opts.FreshTarget {
		if _, err := opts.Ask(ctx, "", "SELECT"); err != nil {
			return err
		}
	}
	opts.Notify.Info("copying the selected data to a temporary file, to check that the options hold for all of the script")
	return nil
}

func (d *scriptDump) readThrough(ctx context.Context, opts plainselect.Options) (refined *selection.Selection, err error) {
	err = d.input.Reread(ctx, func(again *input.Archive) (err error) {
		refined, err = plainselect.ReadThrough(ctx, again.Script(), opts)
		return err
	})
	return refined, err
}

// refuseEarly finds what would be refused in a file that could not be swept. It reads
// all of one that only had to be decoded, and of a compressed one what fits into memory.
func (d *scriptDump) refuseEarly(ctx context.Context) error {
	if err := d.LookAhead(ctx); err != nil || d.input.Wrapped() {
		return suggestName(d, err)
	}
	_, err := d.Look(ctx, ToEnd)
	return err
}

func (d *scriptDump) Input() *input.Archive           { return d.input }
func (d *scriptDump) ToUTF8(s string) string          { return d.Dialect().Encoding.ToUTF8(s) }
func (d *scriptDump) Spool(ctx context.Context) error { return suggestName(d, d.ReadRest(ctx)) }

func (d *scriptDump) About() About {
	info := d.input.Script().Info()
	return About{
		ServerVersion: info.ServerVersion, DumpVersion: info.DumpVersion, Plain: true, Cluster: info.Cluster, Dialect: d.Dialect(),
		OwnDatabases: d.opts.FollowsScript(), Foreseen: d.Foreseen(), OnePart: d.IsOnePart(),
	}
}

// Identity cannot sum up entries that are yet to be read. The ledger holds a digest of each instead.
func (d *scriptDump) Identity(picking string) (name, picked string) {
	return "plain SQL", fmt.Sprint(picking, d.opts.Select.List)
}

func (d *scriptDump) Finish(err error) error {
	if err == nil {
		warnOfUnmatched(d, d.opts.Notify)
	}
	return suggestName(d, err)
}

func (d *scriptDump) Look(ctx context.Context, distance Distance) (outlook plainselect.Outlook, err error) {
	switch {
	case distance == ToData:
		d.ReadToData(ctx)
	case distance == ToEnd && d.needsRereading():
		return d.reread(ctx, func(again *scriptDump) error { return suggestName(again, again.Skip(ctx)) })
	case distance == ToEnd:
		err = d.Spool(ctx)
	}
	return d.Outlook(), err
}

func (d *scriptDump) ReadAhead(ctx context.Context, only []*selection.Item, use Borrower) (plainselect.Outlook, error) {
	if d.needsRereading() {
		wanted := selection.Of(only)
		isUnwanted := func(it *selection.Item) bool { return only != nil && wanted.ByID(it.DumpID) == nil }
		return d.reread(ctx, func(again *scriptDump) error {
			return EachPart(ctx, again, func(part *dump.Part) error { return use(again.input, slices.DeleteFunc(part.Items, isUnwanted)) })
		})
	}
	outlook, err := d.Look(ctx, ToEnd)
	switch {
	case err != nil:
	case only != nil:
		err = use(d.input, only)
	case outlook.Damage == nil:
		err = use(d.input, d.Pending())
	}
	return outlook, err
}

// needsRereading reports whether the way to learn the rest of the script is to open it again.
func (d *scriptDump) needsRereading() bool {
	return d.input.Rereadable() && !d.input.Script().Swept() && !d.Spooling()
}

// reread opens the script a second time, and keeps quiet about what has been said of it.
func (d *scriptDump) reread(ctx context.Context, use func(again *scriptDump) error) (outlook plainselect.Outlook, err error) {
	err = d.input.Reread(ctx, func(a *input.Archive) error {
		again := &scriptDump{input: a, opts: d.opts, editsChecked: d.editsChecked}
		again.opts.Notify = diag.Quiet
		if err := again.start(ctx); err != nil {
			return err
		}
		err := use(again)
		if outlook = again.Outlook(); errors.Is(err, diag.ErrDamaged) {
			outlook.Damage = err
			return nil
		}
		return err
	})
	return outlook, err
}
