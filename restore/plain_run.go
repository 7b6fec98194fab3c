package restore

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/run/cluster"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

func (o *Options) runPlain(ctx context.Context, a *input.Archive, report *Report, start time.Time) error {
	p, cfg, err := o.preparePlain(ctx, a, o.Load.Resume)
	if err != nil {
		return err
	}
	if err := p.refuseAhead(ctx); err != nil {
		return err
	}
	if err := p.refusePooler(ctx, cfg.Target); err != nil {
		return err
	}
	cfg.Done = func(account engine.Account) { o.addAccount(report, account, start) }
	work := cluster.New(cfg)
	if o.OnProgress != nil {
		defer o.watch(work, a, start, p.toUTF8)()
	}
	err = work.Run(ctx)
	report.Jobs, report.Selected = work.Jobs(), work.Selected()
	return p.finish(err)
}

func (o *Options) dryRunPlain(ctx context.Context, a *input.Archive, checkTarget bool) (*Plan, error) {
	p, cfg, err := o.preparePlain(ctx, a, o.Load.Resume && checkTarget)
	if err != nil {
		return nil, err
	}
	if checkTarget {
		if err := p.refusePooler(ctx, cfg.Target); err != nil {
			return nil, err
		}
	}
	plan := &Plan{Locate: a.LocateMethod(), Backend: a.Stats().Backend, Checked: checkTarget}
	cfg.Done = plan.addAccount
	work := cluster.New(cfg)
	err = work.Preview(ctx, checkTarget, func(loads []engine.LoadPreview) { plan.addLoads(loads, p.toUTF8) })
	if err := p.finish(err); err != nil {
		return nil, err
	}
	plan.Archive, plan.Jobs, plan.Entries = a.Describe(), work.Jobs(), work.Selected()
	return plan, nil
}

// preparePlain applies the options. With keepsLedger it connects, to learn which database the script must not drop.
func (o *Options) preparePlain(ctx context.Context, a *input.Archive, keepsLedger bool) (*plainWork, cluster.Config, error) {
	o.plain = true
	var p *plainWork
	shared, err := o.engineConfig(a, func(s string) string { return p.toUTF8(s) })
	if err != nil {
		return nil, cluster.Config{}, err
	}
	shared.Notify.Warn = warnOnce(o.warn)
	shared.CheckWrapper = func(ctx context.Context) error { return o.checkWrapper(ctx, a, p.script.ReadRest) }
	target := &cluster.Target{Dial: shared.Dial, Notify: shared.Notify}
	if keepsLedger && !o.Load.Swap {
		facts, err := target.Facts(ctx)
		if err != nil {
			return nil, cluster.Config{}, err
		}
		o.ledgerDatabase = facts.Database
	}
	if p, err = o.openPlain(ctx, a, plainselect.Restoring); err != nil {
		return nil, cluster.Config{}, err
	}
	if err := o.swapping.learnScript(p); err != nil {
		return nil, cluster.Config{}, err
	}
	if p.needsRereading() {
		if err := p.script.LookAhead(ctx); err != nil {
			return nil, cluster.Config{}, p.explain(err)
		}
	}
	return p, cluster.Config{
		Script: p.script, Engine: shared, Target: target, OptionsDigest: o.digest(p.list), Precheck: p.precheck, Foresee: p.foresee,
	}, nil
}

// warnOnce keeps each part and each database from repeating what the first has said.
func warnOnce(warn func(message, hint string)) func(message, hint string) {
	var said sync.Map
	return func(message, hint string) {
		if _, repeated := said.LoadOrStore(message, true); !repeated {
			warn(message, hint)
		}
	}
}

// refuseAhead finds what would be refused in a file that had to be
// decoded, and so could not be swept. Damage is met in its turn.
func (p *plainWork) refuseAhead(ctx context.Context) error {
	if !p.needsRereading() || p.archive.Wrapped() {
		return nil
	}
	err := p.reread(ctx, func(again *plainWork) error { return again.explain(again.script.Skip(ctx)) })
	if errors.Is(err, diag.ErrDamaged) {
		return nil
	}
	return err
}
