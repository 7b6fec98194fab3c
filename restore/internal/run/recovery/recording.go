package recovery

import (
	"context"
	"errors"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// Recording is the Strategy of a run without --resume. It makes one attempt.
//
// Nobody has asked for its ledger, so that must change no result. Whatever
// speaks against one is a reason to go without it, and never an error.
type Recording struct {
	cfg Config

	// site is the leader's database, as it was when the leader connected.
	site ledger.Site
	// vetted says that a ledger which was found there has been dealt with, and stale that Clear is to remove it.
	vetted, stale bool
	declined      bool
	exposure      exposure
	// digests are those of the entries of plain SQL that no ledger holds yet.
	digests []ledger.Record
}

// NewRecording returns the default strategy.
func NewRecording(cfg Config) *Recording {
	r := &Recording{cfg: cfg}
	cfg.Ledgers.enter(&r.cfg)
	return r
}

func prober(s *session.Session) *catalog.Prober {
	return catalog.NewProber(s, s.Server(), s.InTransaction())
}

func (r *Recording) Connect(ctx context.Context) (*session.Session, error) {
	return r.EnterDatabase(ctx, "")
}

func (r *Recording) EnterDatabase(ctx context.Context, name string) (*session.Session, error) {
	leader, err := r.cfg.OpenLeader(ctx, name)
	if err != nil {
		return nil, err
	}
	if r.site, err = ledger.Survey(prober(leader)); err != nil {
		leader.Close()
		return nil, err
	}
	if r.site.HasLedger && r.cfg.Ledgers.holds(r.site) {
		// An earlier connection of the script has started it.
		r.vetted = true
		r.cfg.Journal.SetState(journal.Started)
		leader.SendWithNext(ledger.LeadSQL)
	}
	return leader, nil
}

func (r *Recording) Rejoin(ctx context.Context) (*session.Session, error) {
	leader, err := r.cfg.Opener.Open(ctx)
	if err == nil && r.cfg.Journal.State().HasLedger() {
		leader.SendWithNext(ledger.LeadSQL)
	}
	return leader, err
}

func (r *Recording) Vet(ctx context.Context, leader *task.Runner, items []*selection.Item) error {
	if err := r.refuseUnfinished(ctx, leader.Session, items); err != nil {
		return err
	}
	if isVerbatim(items) {
		r.cfg.Ledgers.givenUp = true // no later run could go on from here
	}
	if isVerbatim(items) || r.exposure.add(ctx, &r.cfg, items) {
		return r.MakeWay(ctx, leader)
	}
	return nil
}

func (r *Recording) Admit(context.Context, *session.Session, []*selection.Item) error { return nil }
func (r *Recording) Begin(*session.Session) error                                     { return nil }

// Clear removes a ledger that describes objects which are about to go.
func (r *Recording) Clear(leader *task.Runner) error {
	if !r.stale {
		return nil
	}
	s := leader.Session
	r.stale, r.site.HasLedger = false, false
	if leader.InOuter() {
		return ledger.Remove(s)
	}
	return s.CommitDurably(func() error { return ledger.Remove(s) })
}

// MakeWay gives up the run's ledgers for good, if it has any.
func (r *Recording) MakeWay(ctx context.Context, leader *task.Runner) error {
	if len(r.cfg.Ledgers.kept) == 0 {
		return nil
	}
	return leader.Outside(func() error { return r.giveUp(ctx, leader.Session) })
}

func (r *Recording) giveUp(ctx context.Context, leader *session.Session) error {
	l := r.cfg.Ledgers
	l.givenUp = true
	if r.cfg.Journal.State().HasLedger() {
		if err := r.remove(leader); err != nil {
			return err
		}
		r.cfg.Journal.SetState(journal.GivenUp)
		leader.SendWithNext(ledger.LeaveSQL)
	}
	l.removeAll(ctx)
	return nil
}

func (r *Recording) Keep(leader *task.Runner, items []*selection.Item) error {
	if r.declined || r.cfg.Ledgers.givenUp {
		return nil
	}
	for _, it := range items {
		if it.Text != nil {
			r.digests = append(r.digests, digestOf(it))
		}
	}
	if r.cfg.Journal.State().HasLedger() {
		digests := r.digests
		r.digests = nil
		return leader.Note(digests)
	}
	if r.exposure.inLatest || onlyMakesRoom(items) {
		return nil
	}
	wanted, err := r.wantsLedger(leader.Session, items)
	if wanted {
		err = r.start(leader)
	}
	r.declined = !r.cfg.Journal.State().HasLedger()
	return err
}

// wantsLedger looks at the database again if the drops may have emptied it.
func (r *Recording) wantsLedger(leader *session.Session, items []*selection.Item) (bool, error) {
	if !r.mayKeep(leader) {
		return false, nil
	}
	if (len(r.site.Tables) > 0 || r.site.HasLargeObjects) && len(r.cfg.Journal.Records()) > 0 {
		var err error
		if r.site, err = ledger.Survey(prober(leader)); err != nil {
			return false, err
		}
	}
	return r.isUnused(leader, r.site.Tables, items)
}

func (r *Recording) mayKeep(leader *session.Session) bool {
	database := DatabaseItem(r.cfg.Items)
	return !r.cfg.Ledgers.givenUp && !leader.Pooled() && r.site.Fit && !r.site.HasLedger && (database == nil || database == r.cfg.Items[0])
}

// start need not wait for the disk: no later commit can get there first.
func (r *Recording) start(leader *task.Runner) error {
	var owner string
	err := leader.Guarded(func() (err error) {
		owner, err = r.create(leader.Session)
		return err
	}, func() {
		r.cfg.Journal.SetState(journal.InMemory)
		r.cfg.Ledgers.forget(r.site.OID)
	})
	if err != nil || owner == "" {
		leader.Session.SendWithNext(ledger.LeaveSQL)
		return ignoreRefusal(err)
	}
	r.digests = nil
	r.cfg.Journal.SetState(journal.Started)
	r.cfg.Ledgers.add(keptLedger{site: r.site.OID, owner: owner, cfg: &r.cfg})
	r.cfg.Notify.Info("keeping a ledger, from which --resume can continue if this run is cut short")
	return nil
}

// create returns the ledger's owner, or "" if a run with --resume has the database.
func (r *Recording) create(leader *session.Session) (owner string, err error) {
	if owner, err = ledger.Lead(leader); owner == "" {
		return "", err
	}
	decoded, err := ledger.IsDecoded(leader, leader.Server().Major())
	if err != nil {
		return "", err
	}
	return owner, ledger.Create(leader, r.cfg.Identity.Identity, append(r.digests, r.cfg.Journal.Records()...), decoded || r.exposure.published)
}

func ignoreRefusal(err error) error {
	if session.IsServerError(err) || errors.Is(err, diag.ErrRefused) {
		return nil
	}
	return err
}

func (r *Recording) Join(ctx context.Context) (*session.Session, error) {
	if !r.cfg.Journal.State().HasLedger() {
		return r.cfg.Opener.Open(ctx)
	}
	return joined(r.cfg.Opener.Open(ctx))
}

// Finish leaves the ledger to Ledgers.Close if the script goes on in another connection.
func (r *Recording) Finish(ctx context.Context, leader *session.Session) error {
	switch {
	case !r.cfg.Journal.State().HasLedger():
		return leader.MakeDurable()
	case !r.cfg.spansDatabases():
		return r.remove(leader)
	}
	// Coming back to remove it would fire an event trigger on login.
	triggers, err := leader.Query("SELECT FROM pg_catalog.pg_event_trigger WHERE evtevent = 'login' AND evtenabled <> 'D'")
	switch {
	case ignoreRefusal(err) != nil:
		return err
	case len(triggers) > 0:
		return r.giveUp(ctx, leader)
	}
	return leader.MakeDurable()
}

// remove makes all earlier commits durable, whether or not the ledger goes.
func (r *Recording) remove(leader *session.Session) error {
	removed, err := r.cfg.Ledgers.remove(leader, r.site.OID)
	if removed || err != nil {
		return err
	}
	return leader.MakeDurable()
}

func isVerbatim(items []*selection.Item) bool { return len(items) > 0 && items[0].Text.Verbatim() }

// onlyMakesRoom reports whether a part of a script does nothing but drop objects
// and create databases. It has then not come to the database that it fills, or not emptied it yet.
func onlyMakesRoom(items []*selection.Item) bool {
	return !slices.ContainsFunc(items, func(it *selection.Item) bool { return !it.IsScriptDrop() && !createsDatabase(it) })
}
