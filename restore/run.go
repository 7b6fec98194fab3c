package restore

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/server/connect"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Run restores the selected entries into the target database.
//
// An SQL error does not end the run unless Load.ExitOnError is set: it is an
// event, and a Failure in the report. Run's own error is nil if every entry was
// tried and the result is durable. The report is never nil.
//
// Cancelling ctx cancels the server's queries, and Run returns within a second.
func Run(ctx context.Context, o Options) (*Report, error) {
	o.prepareLedgers()
	o.mayAskTarget(ctx)
	report, err := o.withArchive(ctx, func(a *input.Archive, report *Report, start time.Time) error {
		report.FailOn = o.FailOn
		return o.withLater(report, func() error {
			return o.withSwap(ctx, report, func() error { return o.restoreSoundly(ctx, a, report, start) })
		})
	})
	report.Advice = o.adviseNext(report, err)
	return report, err
}

func (o *Options) prepareLedgers() {
	o.ledgers = &recovery.Ledgers{Clean: o.Statements.Clean}
	if o.Load.NoLedger {
		o.ledgers.Forgo()
	}
}

func (o *Options) restore(ctx context.Context, a *input.Archive, report *Report, start time.Time) (err error) {
	defer func() { report.discard(o.ledgers.Close(ctx, err)) }()
	if isPlain(a) {
		return o.runPlain(ctx, a, report, start)
	}
	e, toUTF8, err := o.newEngine(a)
	if err != nil {
		return err
	}
	if o.OnProgress != nil {
		defer o.watch(e, a, start, toUTF8)()
	}
	err = e.Run(ctx)
	report.Jobs, report.Selected = e.Jobs(), e.Selected()
	o.addAccount(report, e.Account(), start)
	return err
}

// DryRun says what Run would do, and changes nothing. With checkTarget it also
// connects, and makes the checks that Run begins with: it gives their warnings,
// and their refusal if Run would not start.
func DryRun(ctx context.Context, o Options, checkTarget bool) (*Plan, error) {
	if checkTarget {
		o.mayAskTarget(ctx)
	} else {
		o.Target = Target{}
	}
	if _, err := o.prepareLater(); err != nil {
		return nil, err
	}
	o.prepareLedgers()
	defer o.rehearseSwap(ctx)()
	var plan *Plan
	_, err := o.withArchive(ctx, func(a *input.Archive, _ *Report, _ time.Time) (err error) {
		if isPlain(a) {
			plan, err = o.dryRunPlain(ctx, a, checkTarget)
			return err
		}
		e, toUTF8, err := o.newEngine(a)
		if err != nil {
			return err
		}
		locate := a.LocateMethod()
		loads, err := e.Preview(ctx, checkTarget)
		if err != nil {
			return err
		}
		plan = &Plan{Archive: a.Describe(), Locate: locate, Backend: a.Stats().Backend, Jobs: e.Jobs(), Entries: e.Selected(), Checked: checkTarget}
		plan.addLoads(loads, toUTF8)
		plan.addAccount(e.Account())
		return nil
	})
	return plan, err
}

func (plan *Plan) addLoads(loads []engine.LoadPreview, toUTF8 func(string) string) {
	for _, load := range loads {
		plan.Tables = append(plan.Tables, TablePlan{Entry: entryRef(load.Entry, toUTF8), Bytes: load.Bytes, Method: string(load.Method), Reason: load.Reason})
	}
}

// serializeCallbacks lets workers emit events without the caller having to lock.
func (o *Options) serializeCallbacks() {
	var mu sync.Mutex
	o.OnEvent, o.OnProgress = locked(&mu, o.OnEvent), locked(&mu, o.OnProgress)
}

func locked[T Event | Progress](mu *sync.Mutex, callback func(T)) func(T) {
	if callback == nil {
		return nil
	}
	return func(value T) {
		mu.Lock()
		defer mu.Unlock()
		callback(value)
	}
}

func (o *Options) newEngine(a *input.Archive) (e *engine.Engine, toUTF8 func(string) string, err error) {
	if err := o.refuseIdleNoPrecheck(a); err != nil {
		return nil, nil, err
	}
	sel, gen, err := o.selectEntries(a)
	if err != nil {
		return nil, nil, err
	}
	toUTF8 = gen.Encoding().ToUTF8
	o.swapping.learnArchive(sel, toUTF8)
	for _, it := range sel.Ordered() {
		o.warnOfEntry(it, sel)
	}
	cfg, err := o.engineConfig(a, toUTF8)
	if err != nil {
		return nil, nil, err
	}
	cfg.Selection, cfg.Generator = sel, gen
	return engine.New(cfg), toUTF8, nil
}

// engineConfig is all that does not depend on the entries.
func (o *Options) engineConfig(a *input.Archive, toUTF8 func(string) string) (engine.Config, error) {
	if o.Statements.RestrictKey != "" {
		return engine.Config{}, diag.Refusef("a restrict key applies only to scripts")
	}
	hooks, err := o.readHooks()
	if err != nil {
		return engine.Config{}, err
	}
	dialer, err := connect.New(connect.Settings{
		Database: o.Target.Database, Host: o.Target.Host, Port: o.Target.Port, User: o.Target.User,
		Password: o.Target.Password, AskPassword: o.Target.AskPassword,
		OnNotice: func(n *pgconn.Notice) {
			if !o.plain || !wire.IsWarning(n.SeverityUnlocalized) { // the runner gives those their line
				o.info(toUTF8(noticeText(n)))
			}
		},
		Warn: func(message string) { o.warn(message, "") },
	})
	if err != nil {
		return engine.Config{}, err
	}
	return engine.Config{
		Archive: a,
		Dial:    o.redirect(dialWith(dialer)), ServerIsLocal: dialer.Local,
		Load:        o.Load,
		NewDatabase: o.Load.Swap, KeepLedger: o.Load.Swap, Ledgers: o.ledgers, FormerOptions: o.formerDigest(), Amendment: o.amendment,
		Hooks: hooks, Echo: o.echo, ReadAhead: o.readAhead,
		Shuffle: o.shuffle, WatchBuilds: o.OnProgress != nil, WatchLocks: o.OnProgress != nil || o.Statements.Verbose,
		Precheck: func(ctx context.Context, items []*selection.Item, conversion sqltext.Conversion) error {
			return o.precheck(ctx, a, items, conversion, toUTF8)
		},
		CheckWrapper: func(ctx context.Context) error { return o.checkWrapper(ctx, a, a.Spool) },
		Notify:       diag.Sink{Info: o.info, Warn: o.warn},
		Fail: func(entry *archive.Entry, f diag.Failure) {
			failure := failureOf(entryRef(entry, toUTF8), f)
			o.emit(Event{Level: LevelError, Message: failure.Message, Failure: &failure})
		},
	}, nil
}

func dialWith(dialer *connect.Dialer) session.Dial {
	return func(ctx context.Context, database string) (session.Conn, error) {
		pg, err := dialer.Dial(ctx, database)
		if err != nil {
			return nil, err
		}
		return wire.New(ctx, pg), nil
	}
}

func noticeText(n *pgconn.Notice) string {
	text := n.Severity + ":  " + n.Message
	if n.Detail != "" {
		text += "\nDETAIL:  " + n.Detail
	}
	if n.Hint != "" {
		text += "\nHINT:  " + n.Hint
	}
	return text
}
