package recovery

import (
	"cmp"
	"context"
	"errors"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// A dry run reads the ledger without the locks of a real one, and repairs
// nothing. So it may look at a restore that is under way.

// Inspection is what a dry run knows that a real run would learn as it goes.
type Inspection struct {
	Items []*selection.Item // of all parts
	// NewDatabase says that without a ledger the run would go into another, empty database.
	NewDatabase bool
}

func (r *Recording) Inspect(ctx context.Context, in Inspection) (*session.Session, bool, error) {
	leader, err := r.Connect(ctx)
	if err != nil {
		return nil, false, err
	}
	recorded, err := r.foresee(ctx, leader, in)
	if err != nil {
		leader.Close()
		return nil, false, err
	}
	return leader, recorded, nil
}

// foresee refuses what Vet would, and reports whether Keep would start a ledger.
func (r *Recording) foresee(ctx context.Context, leader *session.Session, in Inspection) (bool, error) {
	if !in.NewDatabase {
		if err := r.refuseUnfinished(ctx, leader, in.Items); err != nil {
			return false, err
		}
	}
	if in.NewDatabase || inLobby(in.Items) {
		r.site = ledger.Site{Fit: true}
	}
	r.site.HasLedger = r.site.HasLedger && !r.stale
	if !r.mayKeep(leader) || isVerbatim(in.Items) || !r.cfg.Generator.IsScript() && r.exposure.add(ctx, &r.cfg, in.Items) {
		return false, nil
	}
	return r.isUnused(leader, r.undropped(in.Items), in.Items)
}

func (r *Resuming) Inspect(ctx context.Context, in Inspection) (*session.Session, bool, error) {
	leader, err := r.inspectArchive(ctx, in)
	return leader, true, err
}

func (r *Resuming) inspectArchive(ctx context.Context, in Inspection) (*session.Session, error) {
	takeUp := func(found *ledger.Ledger) error {
		if err := r.cfg.checkIdentity(found); err != nil {
			return err
		}
		r.cfg.Journal.Replace(found.Records, r.cfg.Selection)
		return nil
	}
	if r.database == nil {
		return r.inspect(ctx, "", !in.NewDatabase, takeUp)
	}
	var leader *session.Session
	err := r.findDatabase(ctx)
	if err == nil {
		leader, err = r.inspect(ctx, r.database.Tag, !r.cfg.Generator.Options().Clean, takeUp)
	}
	switch {
	case isMissingDatabase(err):
	case err != nil || r.cfg.Journal.State() == journal.Continued:
		return leader, err
	default:
		leader.Close()
	}
	r.cfg.Journal.ForgetUnkeyed()
	return r.openLeader(ctx, "")
}

func (s *ResumingByPart) Inspect(ctx context.Context, in Inspection) (*session.Session, bool, error) {
	r := s.Resuming
	r.cfg.Items = in.Items
	// A script's own statements may drop or empty the tables that hold rows now.
	leader, err := r.inspect(ctx, "", false, func(found *ledger.Ledger) error {
		if err := s.cfg.checkIdentity(found); err != nil {
			return err
		}
		s.index(found)
		s.cfg.Ledgers.continued = true
		done, _, err := s.match(in.Items)
		r.cfg.Journal.Adopt(done, selection.Of(in.Items))
		return err
	})
	if err != nil {
		return nil, false, err
	}
	if err := cmp.Or(s.inferLobby(ctx, leader, in.Items), s.refuseVerbatim(in.Items)); err != nil {
		leader.Close()
		return nil, false, err
	}
	return leader, true, nil
}

// inspect connects, and has takeUp fill the journal if there is a ledger. It refuses what a real run would.
func (r *Resuming) inspect(ctx context.Context, database string, keepsTables bool, takeUp func(*ledger.Ledger) error) (*session.Session, error) {
	leader, err := r.openLeader(ctx, database)
	if err != nil {
		return nil, err
	}
	if err := r.inspectLedger(ctx, leader, keepsTables, takeUp); err != nil {
		leader.Close()
		return nil, err
	}
	return leader, nil
}

func (r *Resuming) inspectLedger(ctx context.Context, leader *session.Session, keepsTables bool, takeUp func(*ledger.Ledger) error) error {
	found, err := ledger.Read(leader)
	switch {
	case err != nil:
		return err
	case found == nil && keepsTables:
		return r.refuseOccupied(leader)
	case found == nil:
		return nil
	}
	if err := takeUp(found); err != nil {
		return err
	}
	r.cfg.Journal.SetState(journal.Continued)
	cat, err := catalog.Read(leader, leader.Server())
	if err != nil {
		return err
	}
	if found.RanLastHook() {
		return nil
	}
	rp := r.newRepair(leader, cat)
	if _, err := rp.plan(found.Crashed); err != nil {
		return err
	}
	if err := r.rehearseProofs(ctx, rp.forgotten); err != nil {
		return err
	}
	r.cfg.Journal.Forget(rp.forgotten)
	return r.refuseOutdated(leader, cat, found)
}

// rehearseProofs cannot compare the data of a script that is read front to back, which has passed by now.
func (r *Resuming) rehearseProofs(ctx context.Context, forgotten []ledger.Key) error {
	if script := r.cfg.Archive.Script(); script != nil && !script.Swept() {
		return nil
	}
	err := r.cfg.prove(ctx, forgotten)
	if err == nil {
		err = r.cfg.Archive.FinishProofs(ctx)
	}
	if errors.Is(err, ErrLoadedDamage) {
		r.cfg.Notify.Warn(ErrLoadedDamage.Error()+", so all that came from there would be loaded again", "")
		return nil
	}
	return err
}
