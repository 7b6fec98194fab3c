package restore

import (
	"cmp"
	"context"
	"errors"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/run"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/run/hook"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/run/target"
	"github.com/pgrush/pgrush/restore/internal/run/validatelater"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// Run restores the selected entries into the target database, or into a new data directory.
//
// An SQL error does not end the run unless Load.ExitOnError is set: it is an
// event, and a Failure in the report. Run's own error is nil if every entry was
// tried and the result is durable. The report is never nil.
//
// Cancelling ctx cancels the server's queries, and Run returns within a second,
// or once it has removed an unfinished data directory.
func Run(ctx context.Context, o Options) (*Report, error) {
	return newRestoring(o, nil, false).run(ctx)
}

func (r *restoring) run(ctx context.Context) (*Report, error) {
	defer r.close()
	err := r.withInput(ctx, func(a *input.Archive) error {
		r.report.FailOn = r.FailOn
		r.checkAge(a)
		restored := r.followingLedger(ctx, a, func(a *input.Archive) error { return r.restoreSoundly(ctx, a) })
		if err := r.finishTarget(ctx, restored); err != nil {
			return err
		}
		return cmp.Or(r.reportLater(), r.reportChecksum(ctx, a))
	}, r.begin)
	r.report.Advice = r.adviseNext(err)
	return r.report, err
}

// DryRun says what Run would do, and changes nothing. With checkTarget it also
// connects, and makes the checks that Run begins with: it gives their warnings,
// and their refusal if Run would not start. A DataDir is checked in either case.
func DryRun(ctx context.Context, o Options, checkTarget bool) (*Plan, error) {
	if o.DataDir.Path != "" {
		checkTarget = false // there is no server yet
	} else if !checkTarget {
		o.Target = Target{}
	}
	r := newRestoring(o, nil, true)
	defer r.close()
	if checkTarget {
		r.ask = r.target.Ask
	}
	var plan *Plan
	preview := func(a *input.Archive) error {
		plan = &Plan{Checked: checkTarget}
		return r.preview(ctx, a, plan)
	}
	err := r.withInput(ctx, func(a *input.Archive) error { return r.followingLedger(ctx, a, preview) }, r.begin)
	if err != nil {
		return nil, err
	}
	return plan, nil
}

func (r *restoring) preview(ctx context.Context, a *input.Archive, plan *Plan) error {
	plan.Locate = a.LocateMethod()
	if err := r.openDump(ctx, a); err != nil {
		return err
	}
	disk := r.room(ctx, r.dump)
	space := disk.Measure(ctx, r.dump)
	if err := disk.Refuse(space); err != nil && !r.Load.NoPrecheck {
		return err
	}
	work, err := r.join(ctx, plan.addAccount)
	if err != nil {
		return err
	}
	if r.globals != nil && plan.Checked {
		r.warn("a dry run does not restore --globals, so the checks do not allow for its roles and tablespaces", "")
	}
	err = work.Preview(ctx, plan.Checked, func(account engine.Account, loads []engine.LoadPreview) {
		plan.addLoads(loads, r.dump.ToUTF8)
		r.foreseePages(plan, account, loads)
	})
	plan.Archive, plan.Backend, plan.Jobs, plan.Entries = a.Describe(), a.Stats().Backend, work.Jobs(), work.Selected()
	plan.Server, plan.Space, plan.Free = r.way.Server, space.Expected, disk.Free
	return r.dump.Finish(err)
}

// restoring is the job of Run, Drill or DryRun.
type restoring struct {
	*job
	target  target.Target
	ask     dump.Ask // nil if the target must not be reached
	ledgers *recovery.Ledgers

	// Each of these is nil unless it is asked for.
	drilling *drilling
	later    *validatelater.Keys
	globals  source.Dump

	hooks  []*hook.File
	ownSQL []string // their statements
	plain  bool     // the input has turned out to be a script
	dump   source.Dump
	way    target.Way
	// beforeDump is the report to which a run that starts over goes back. The globals do not run again, so it has their errors.
	beforeDump Report
	// followsLedger says that the dump gives way to the one that a ledger began.
	followsLedger bool
}

func newRestoring(o Options, drilling *drilling, dryRun bool) *restoring {
	r := &restoring{job: newJob(o, dump.Restoring), drilling: drilling, ledgers: &recovery.Ledgers{Clean: o.Statements.Clean}}
	if r.target = r.newTarget(dryRun); !dryRun {
		r.ask = r.target.Ask
	}
	if o.Load.NoLedger {
		r.ledgers.Forgo()
	}
	return r
}

// begin reads the files that the options name, and then reserves the target.
func (r *restoring) begin(ctx context.Context) (err error) {
	if r.Statements.RestrictKey != "" {
		return diag.Refusef("a restrict key applies only to scripts")
	}
	for _, prepare := range []func() error{r.validateTarget, r.prepareLater, r.prepareDrill, r.readHooks} {
		if err := prepare(); err != nil {
			return err
		}
	}
	if r.globals, err = r.openGlobals(ctx); err != nil {
		return err
	}
	return r.target.Reserve(ctx)
}

func (r *restoring) close() {
	r.target.Close()
	if r.globals != nil {
		_ = r.globals.Input().Close() // whatever matters was reported by reading
	}
}

// restoreSoundly starts once more if the restore finds that an earlier run loaded damaged
// data. It has read past that by then, and the ledger says what must be loaded again.
func (r *restoring) restoreSoundly(ctx context.Context, a *input.Archive) error {
	err := r.restore(ctx, a)
	if !errors.Is(err, recovery.ErrLoadedDamage) || !a.Rereadable() {
		return err
	}
	r.warn(recovery.ErrLoadedDamage.Error()+", so all that came from there is loaded again", "")
	return a.Reread(ctx, func(again *input.Archive) error {
		*r.report = r.beforeDump
		return r.restore(ctx, again)
	})
}

func (r *restoring) restore(ctx context.Context, a *input.Archive) (err error) {
	var work *run.Restore
	defer func() {
		if r.report.discard(r.ledgers.Close(ctx, err)); err == nil {
			err = work.Conclude(ctx, r.failOutsideEngine)
		}
	}()
	if err := r.openDump(ctx, a); err != nil {
		return err
	}
	if !r.Load.NoPrecheck {
		if err := r.room(ctx, r.dump).Check(ctx, r.dump); err != nil {
			return err
		}
	}
	work, err = r.join(ctx, func(account engine.Account) { r.addAccount(ctx, account) })
	if err == nil {
		err = r.restoreGlobals(ctx)
	}
	if err != nil {
		return err
	}
	r.beforeDump = *r.report
	if r.OnProgress != nil {
		defer r.watch(work, r.dump)()
	}
	err = work.Run(ctx)
	r.report.Jobs, r.report.Selected = work.Jobs(), work.Selected()
	return r.dump.Finish(err)
}

func (r *restoring) openDump(ctx context.Context, a *input.Archive) (err error) {
	r.plain = a.Format == archive.Plain
	opts := r.dumpOptions()
	opts.Ask, opts.FreshTarget, opts.NewCluster = r.ask, r.target.Fresh(), r.makesCluster()
	r.dump, err = source.Open(ctx, a, opts)
	return err
}

// join opens the target for the dump. done follows each of the dump's databases.
func (r *restoring) join(ctx context.Context, done func(engine.Account)) (_ *run.Restore, err error) {
	if r.way, err = r.target.Open(ctx, r.dump); err != nil {
		return nil, err
	}
	shared := engine.Config{
		Dial: r.way.Dial, ServerIsLocal: r.way.IsLocal, Provide: r.way.Provide, Pages: r.way.Pages, NewDatabase: r.target.Fresh(),
		Load: r.Load, Ledgers: r.ledgers, Identity: r.identity(r.dump), Hooks: r.hooks,
		WatchBuilds: r.OnProgress != nil, WatchLocks: r.OnProgress != nil || r.Statements.Verbose,
		Notify: r.sink(), Echo: r.echo, Fail: r.failInEngine,
	}
	if r.later != nil {
		shared.Amendment = r.later
	}
	damaged := func(message string) { r.emit(Event{Level: LevelError, Message: message}) }
	return run.New(run.Config{Dump: r.dump, Statements: r.Statements, Engine: shared, Ask: r.ask, Damaged: damaged, Done: done}), nil
}
