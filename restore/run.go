package restore

import (
	"context"
	"errors"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/run"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/run/target"
	"github.com/pgrush/pgrush/restore/internal/run/validatelater"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// Run restores the selected entries into the target database.
//
// An SQL error does not end the run unless Load.ExitOnError is set: it is an
// event, and a Failure in the report. Run's own error is nil if every entry was
// tried and the result is durable. The report is never nil.
//
// Cancelling ctx cancels the server's queries, and Run returns within a second.
func Run(ctx context.Context, o Options) (*Report, error) {
	r := newRestoring(o, false)
	defer r.target.Close()
	err := r.withInput(ctx, func(a *input.Archive) error {
		r.report.FailOn = o.FailOn
		if err := r.prepareLater(); err != nil {
			return err
		}
		if err := r.finishTarget(ctx, r.restoreSoundly(ctx, a)); err != nil {
			return err
		}
		return r.reportLater()
	})
	r.report.Advice = r.adviseNext(err)
	return r.report, err
}

// DryRun says what Run would do, and changes nothing. With checkTarget it also
// connects, and makes the checks that Run begins with: it gives their warnings,
// and their refusal if Run would not start.
func DryRun(ctx context.Context, o Options, checkTarget bool) (*Plan, error) {
	if !checkTarget {
		o.Target = Target{}
	}
	r := newRestoring(o, true)
	defer r.target.Close()
	if checkTarget {
		r.ask = r.target.Ask
	}
	if err := r.prepareLater(); err != nil {
		return nil, err
	}
	plan := &Plan{Checked: checkTarget}
	err := r.withInput(ctx, func(a *input.Archive) error {
		plan.Locate = a.LocateMethod()
		d, work, err := r.prepare(ctx, a, plan.addAccount)
		if err != nil {
			return err
		}
		err = work.Preview(ctx, checkTarget, func(loads []engine.LoadPreview) { plan.addLoads(loads, d.ToUTF8) })
		plan.Archive, plan.Backend, plan.Jobs, plan.Entries = a.Describe(), a.Stats().Backend, work.Jobs(), work.Selected()
		return d.Finish(err)
	})
	if err != nil {
		return nil, err
	}
	return plan, nil
}

// restoring is the job of Run or DryRun.
type restoring struct {
	*job
	target  target.Target
	ask     dump.Ask // nil if the target must not be reached
	ledgers *recovery.Ledgers
	later   *validatelater.Keys // nil without Load.ValidateLater
	plain   bool                // the input has turned out to be a script
}

func newRestoring(o Options, dryRun bool) *restoring {
	r := &restoring{job: newJob(o, dump.Restoring), ledgers: &recovery.Ledgers{Clean: o.Statements.Clean}}
	if r.target = r.newTarget(dryRun); !dryRun {
		r.ask = r.target.Ask
	}
	if o.Load.NoLedger {
		r.ledgers.Forgo()
	}
	return r
}

// restoreSoundly starts once more if the restore finds that an earlier run loaded damaged
// data. It has read past that by then, and the ledger says what must be loaded again.
func (r *restoring) restoreSoundly(ctx context.Context, a *input.Archive) error {
	untouched := *r.report
	err := r.restore(ctx, a)
	if !errors.Is(err, recovery.ErrLoadedDamage) || !a.Rereadable() {
		return err
	}
	r.warn(recovery.ErrLoadedDamage.Error()+", so all that came from there is loaded again", "")
	return a.Reread(ctx, func(again *input.Archive) error {
		*r.report = untouched
		return r.restore(ctx, again)
	})
}

func (r *restoring) restore(ctx context.Context, a *input.Archive) (err error) {
	defer func() { r.report.discard(r.ledgers.Close(ctx, err)) }()
	d, work, err := r.prepare(ctx, a, r.addAccount)
	if err != nil {
		return err
	}
	if r.OnProgress != nil {
		defer r.watch(work, d)()
	}
	err = work.Run(ctx)
	r.report.Jobs, r.report.Selected = work.Jobs(), work.Selected()
	return d.Finish(err)
}

// prepare joins the dump to the target. done follows each of the dump's databases.
func (r *restoring) prepare(ctx context.Context, a *input.Archive, done func(engine.Account)) (source.Dump, *run.Restore, error) {
	r.plain = a.Format == archive.Plain
	if r.Statements.RestrictKey != "" {
		return nil, nil, diag.Refusef("a restrict key applies only to scripts")
	}
	hooks, err := r.readHooks()
	if err != nil {
		return nil, nil, err
	}
	opts := r.dumpOptions()
	opts.Ask, opts.FreshTarget = r.ask, r.target.Fresh()
	d, err := source.Open(ctx, a, opts)
	if err != nil {
		return nil, nil, err
	}
	way, err := r.target.Open(ctx, d)
	if err != nil {
		return nil, nil, err
	}
	shared := engine.Config{
		Dial: way.Dial, ServerIsLocal: way.IsLocal, NewDatabase: r.target.Fresh(),
		Load: r.Load, Ledgers: r.ledgers, Identity: r.identity(d), Hooks: hooks,
		WatchBuilds: r.OnProgress != nil, WatchLocks: r.OnProgress != nil || r.Statements.Verbose,
		Notify: r.sink(), Echo: r.echo,
		Fail: func(entry *archive.Entry, f diag.Failure) { r.fail(failureOf(entryRef(entry, d.ToUTF8), f)) },
	}
	if r.later != nil {
		shared.Amendment = r.later
	}
	damaged := func(message string) { r.emit(Event{Level: LevelError, Message: message}) }
	return d, run.New(run.Config{Dump: d, Statements: r.Statements, Engine: shared, Ask: r.ask, Damaged: damaged, Done: done}), nil
}
