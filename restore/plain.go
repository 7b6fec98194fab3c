package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"time"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/output/script"
	"github.com/pgrush/pgrush/restore/internal/output/verify"
	"github.com/pgrush/pgrush/restore/internal/run/cluster"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// plainWork is plain SQL with the options applied.
type plainWork struct {
	options *Options
	archive *input.Archive
	script  *plainselect.Script
	list    []int // of Selection.UseList
}

// openPlain applies the options. Where it refuses them, the work may come with the error.
func (o *Options) openPlain(ctx context.Context, a *input.Archive, purpose plainselect.Purpose) (*plainWork, error) {
	opts := plainselect.Options{
		Purpose: purpose, Select: o.selectOptions(), Statements: o.Statements, FromDatabase: o.Select.FromDatabase,
		Load:           o.Load,
		LedgerDatabase: o.ledgerDatabase, OneDatabase: o.oneDatabaseOption(), HookBeforeData: o.Hooks.BeforeData != "", Warn: o.warn,
		ReadsThrough: o.listOnly,
	}
	if opts.Select.UseList {
		var err error
		if opts.Select.List, err = o.readUseList(math.MaxInt); err != nil {
			return nil, err
		}
	}
	if err := o.refinePlain(ctx, a, &opts); err != nil {
		return nil, err
	}
	work, err := plainselect.New(ctx, a.Script(), opts)
	if work == nil {
		return nil, err
	}
	p := &plainWork{options: o, archive: a, script: work, list: opts.Select.List}
	return p, p.explain(explainSpoolForEdits(&opts, err))
}

// toUTF8 converts names by the encoding of the connection that has been reached.
func (p *plainWork) toUTF8(s string) string {
	if p == nil { // a notice may come before any is read
		return s
	}
	return p.script.Encoding().ToUTF8(s)
}

// explain adds advice to the failure of StrictNames.
func (p *plainWork) explain(err error) error {
	if notFound, ok := errors.AsType[*selection.NotFoundError](err); ok {
		return fmt.Errorf("%w; %s", err, p.script.Selection().Suggest(notFound.Name, p.toUTF8))
	}
	return err
}

// finish follows the last entry, or the error that ended the work.
func (p *plainWork) finish(err error) error {
	if err == nil {
		p.options.warnOfUnmatched(p.script.Selection(), p.toUTF8)
	}
	return p.explain(err)
}

// eachPart reads the rest of the script.
func (p *plainWork) eachPart(ctx context.Context, use func(*plainselect.Part) error) error {
	for {
		part, err := p.script.NextPart(ctx)
		switch {
		case errors.Is(err, io.EOF):
			_, err = p.script.NextConnection(ctx)
			if errors.Is(err, io.EOF) {
				return nil
			}
		case err == nil:
			err = use(part)
		}
		if err != nil {
			return err
		}
	}
}

func (o *Options) listPlain(ctx context.Context, w io.Writer, a *input.Archive, report *Report) error {
	p, err := o.openPlain(ctx, a, plainselect.Reading)
	if p == nil {
		return err
	}
	if err == nil {
		err = p.finish(p.script.Skip(ctx))
	}
	if errors.Is(err, diag.ErrRefused) {
		return err
	}
	report.Selected = len(p.script.Selection().Ordered())
	return cmp.Or(script.ListPlain(ctx, w, a.Script().Info(), p.script, o.Statements.Verbose), err)
}

func (o *Options) scriptPlain(ctx context.Context, w io.Writer, a *input.Archive, report *Report, start time.Time) error {
	p, err := o.openPlain(ctx, a, plainselect.Scripting)
	if err != nil {
		return err
	}
	cfg := o.scriptConfig(a)
	cfg.Done = func(it *selection.Item, began time.Time, err error) {
		report.Entries = append(report.Entries, scriptedEntry(entryRef(it.Entry, p.toUTF8), start, began, err))
	}
	err = script.WritePlain(ctx, w, cfg, p.script)
	report.Selected = len(p.script.Selection().Ordered())
	return p.finish(err)
}

// checkItems reads their data. A definition has a result only if the target cannot store it.
func (p *plainWork) checkItems(ctx context.Context, items []*selection.Item, jobs int, target *cluster.Facts) ([]verify.Result, error) {
	conversions := p.conversions(target)
	results, err := verify.Written(ctx, p.archive, items, jobs, conversions)
	return append(verify.Definitions(items, conversions), results...), err
}

// check reads all selected data. Damage to the script as a whole is a result without an entry.
func (p *plainWork) check(ctx context.Context, jobs int, target *cluster.Facts) (results []verify.Result, err error) {
	err = p.eachPart(ctx, func(part *plainselect.Part) error {
		found, err := p.checkItems(ctx, part.Items, jobs, target)
		results = append(results, found...)
		return err
	})
	if !errors.Is(err, diag.ErrDamaged) {
		return results, err
	}
	// An entry that was cut while it was being read has met the same error.
	if len(results) == 0 || !errors.Is(results[len(results)-1].Err, err) {
		results = append(results, verify.Result{Err: err})
	}
	return results, nil
}

func (o *Options) verifyPlain(ctx context.Context, a *input.Archive, report *Report, start time.Time) error {
	p, err := o.openPlain(ctx, a, plainselect.Reading)
	if err != nil {
		return err
	}
	report.Jobs = o.readers()
	results, err := p.check(ctx, o.readers(), nil)
	o.reportVerified(report, start, results, p.toUTF8, "plain SQL has none unless it is compressed with gzip or xz")
	report.Selected = len(report.Entries)
	if len(report.Errors) > 0 {
		return err
	}
	return p.finish(err)
}

// precheck reads the script through before it drops anything, and returns that reading.
func (p *plainWork) precheck(ctx context.Context, target *cluster.Facts) (*plainselect.Script, error) {
	o := p.options
	switch {
	case o.Load.NoPrecheck && p.archive.Script().Swept():
		return p.script, nil
	case o.Load.NoPrecheck:
		return nil, nil
	case !p.archive.Rereadable():
		o.info(spoolingMessage)
	}
	o.info("checking the script before dropping anything")
	results, whole, err := p.checkAhead(ctx, target)
	if damaged := o.reportDamage(results, p.toUTF8); err == nil && damaged > 0 {
		return nil, diag.Damagef("the script is damaged, so nothing was dropped: get a sound copy of it, or pass --no-precheck")
	}
	return whole, cmp.Or(explainSpool(err), refuseUnstorable(results, p.toUTF8))
}

func (p *plainWork) checkAhead(ctx context.Context, target *cluster.Facts) (results []verify.Result, whole *plainselect.Script, err error) {
	jobs := max(p.options.readers(), runtime.GOMAXPROCS(0))
	if p.needsRereading() {
		err = p.reread(ctx, func(again *plainWork) (err error) {
			whole = again.script
			results, err = again.check(ctx, jobs, target)
			return err
		})
		return results, whole, err
	}
	if err := p.script.ReadRest(ctx); err != nil {
		return nil, nil, err
	}
	if err := p.script.Damage(); err != nil {
		return []verify.Result{{Err: err}}, nil, nil
	}
	results, err = p.checkItems(ctx, p.script.Pending(), jobs, target)
	return results, p.script, err
}

// needsRereading reports whether the way to learn the rest of the script is to open it again.
func (p *plainWork) needsRereading() bool {
	return p.archive.Rereadable() && !p.archive.Script().Swept() && !p.script.Spooling()
}

// reread opens the script a second time, and keeps quiet about what has been said of it.
func (p *plainWork) reread(ctx context.Context, use func(*plainWork) error) error {
	a, err := p.archive.Reopen(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = a.Close() }()
	again, err := p.options.quiet().openPlain(ctx, a, plainselect.Restoring)
	if err != nil {
		return err
	}
	return use(again)
}

// lineOf returns the line of plain SQL that an error names, or 0.
func lineOf(err error) int64 {
	if at, ok := errors.AsType[*psql.LineError](err); ok {
		return at.Line
	}
	return 0
}

func isPlain(a *input.Archive) bool { return a.Format == archive.Plain }
