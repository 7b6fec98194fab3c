package recovery

import (
	"context"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/catalog"
	"github.com/pgrush/pgrush/restore/internal/journal"
	"github.com/pgrush/pgrush/restore/internal/ledger"
	"github.com/pgrush/pgrush/restore/internal/selection"
	"github.com/pgrush/pgrush/restore/internal/session"
)

// A dry run reads the ledger without the locks of a real one, and repairs
// nothing. So it may look at a restore that is under way.

// Inspection is what a dry run knows that a real run would learn as it goes.
type Inspection struct {
	Items []*selection.Item // of all parts
	// NewDatabase says that without a ledger the run would go into another, empty database.
	NewDatabase bool
}

func (u *Undoing) Inspect(ctx context.Context, _ Inspection) (*session.Session, error) {
	return u.Connect(ctx)
}

func (r *Resuming) Inspect(ctx context.Context, in Inspection) (*session.Session, error) {
	takeUp := func(found *ledger.Ledger) error {
		if err := checkIdentity(found.Identity, r.identity()); err != nil {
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

func (s *ResumingScript) Inspect(ctx context.Context, in Inspection) (*session.Session, error) {
	r := s.resuming
	r.cfg.Items = in.Items
	// A script's own statements may drop or empty the tables that hold rows now.
	return r.inspect(ctx, "", false, func(found *ledger.Ledger) error {
		if err := checkIdentity(found.Identity, s.identity()); err != nil {
			return err
		}
		s.index(found)
		done, _, err := s.match(in.Items)
		r.cfg.Journal.Adopt(done, selection.Of(in.Items))
		return err
	})
}

// inspect connects, and has takeUp fill the journal if there is a ledger. It refuses what a real run would.
func (r *Resuming) inspect(ctx context.Context, database string, keepsTables bool, takeUp func(*ledger.Ledger) error) (*session.Session, error) {
	leader, err := r.openLeader(ctx, database)
	if err != nil {
		return nil, err
	}
	if err := r.inspectLedger(leader, keepsTables, takeUp); err != nil {
		leader.Close()
		return nil, err
	}
	return leader, nil
}

func (r *Resuming) inspectLedger(leader *session.Session, keepsTables bool, takeUp func(*ledger.Ledger) error) error {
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
	if found.Crashed && !slices.ContainsFunc(r.cfg.Items, func(it *selection.Item) bool { return it.Text != nil }) { // see ResumingScript.repair
		rp := &repair{cfg: &r.cfg, session: leader, catalog: cat, emptied: map[*catalog.Family]bool{}, partial: r.cfg.Journal.Partial()}
		if err := rp.forgetUnlogged(); err != nil {
			return err
		}
		r.cfg.Journal.Forget(rp.forgotten)
	}
	return r.refuseOutdated(leader, cat)
}
