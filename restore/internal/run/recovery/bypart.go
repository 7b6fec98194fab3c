package recovery

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// ResumingByPart is Resuming for plain SQL, whose entries become known part by
// part. So there is no digest of the whole. The ledger holds one of each entry
// instead, and each part is checked and repaired when it is reached.
type ResumingByPart struct {
	*Resuming // for the part at hand

	admitted []*selection.Item
	found    *ledger.Ledger
	// records holds what the attempt found, by dump id.
	records map[int][]ledger.Record
	// inferred holds the steps of the part at hand that the ledger of another database shows to be done.
	inferred []ledger.Record
}

// NewResumingByPart returns the strategy that keeps a ledger for plain SQL.
func NewResumingByPart(cfg Config) *ResumingByPart {
	return &ResumingByPart{Resuming: NewResuming(cfg)}
}

func (s *ResumingByPart) Connect(ctx context.Context) (*session.Session, error) {
	r := s.Resuming
	r.former = r.cfg.Opener.Backends()
	return r.open(ctx, "", s.takeUpLedger)
}

func (s *ResumingByPart) takeUpLedger(leader *session.Session) (err error) {
	j := s.cfg.Journal
	s.records = map[int][]ledger.Record{}
	s.found, err = ledger.Read(leader)
	switch {
	case err != nil:
		return err
	case s.found == nil && (j.State() == journal.Removing || j.State() == journal.Removed):
		j.SetState(journal.Removed)
		return nil
	case s.found == nil:
		j.Replace(nil, selection.Of(nil))
		j.SetState(journal.InMemory)
		return nil
	}
	if err := s.cfg.checkIdentity(s.found); err != nil {
		return err
	}
	if err := s.readyForWriting(leader, s.found, s.found.Identity); err != nil {
		return err
	}
	s.index(s.found)
	s.cfg.Ledgers.continued = true
	j.SetState(journal.Continued)
	s.warnOfLateCrash(s.found)
	j.ReportAgain(j.Replace(s.found.Records, selection.Of(s.admitted)))
	s.admitted = nil // the attempt goes through them again
	return nil
}

func (s *ResumingByPart) index(found *ledger.Ledger) {
	s.found = found
	s.records = map[int][]ledger.Record{}
	for _, record := range found.Records {
		s.records[record.Key.DumpID] = append(s.records[record.Key.DumpID], record)
	}
}

func digestOf(it *selection.Item) ledger.Record {
	return ledger.Record{Key: ledger.Key{Kind: ledger.Digest, DumpID: it.DumpID}, Rows: it.Text.Digest}
}

// match returns the steps that earlier runs finished of some items, and the digests that the ledger lacks.
func (s *ResumingByPart) match(items []*selection.Item) (found, digests []ledger.Record, err error) {
	for _, it := range items {
		own := s.records[it.DumpID]
		digest := digestOf(it)
		done := slices.DeleteFunc(slices.Clone(own), func(record ledger.Record) bool { return record.Key == digest.Key })
		switch {
		case slices.ContainsFunc(own, func(record ledger.Record) bool { return record.Key == digest.Key && record.Rows == digest.Rows }):
		case len(done) > 0:
			return nil, nil, diag.Refusef("the target holds an unfinished restore of a different script: what it restored as entry %d is not what line %d has now; to start over, %s",
				it.DumpID, it.Text.Line, ledger.StartOver)
		default: // it is new, or has been mended since it stopped a run
			digests = append(digests, digest)
		}
		found = append(found, done...)
	}
	return found, digests, s.checkFormerList(items, found)
}

// Admit takes up what earlier runs did of a part, and notes its entries in the ledger.
func (s *ResumingByPart) Admit(ctx context.Context, leader *session.Session, items []*selection.Item) error {
	r, j := s.Resuming, s.cfg.Journal
	r.cfg.Items = items
	found, digests, err := s.match(items)
	if err != nil {
		return err
	}
	s.admitted = append(s.admitted, items...)
	unseen := j.Adopt(found, selection.Of(items))
	if len(found) > 0 && !s.found.RanLastHook() {
		r.cfg.Notify.Info(fmt.Sprintf("continuing from a ledger that has %d finished steps for the entries from line %d", len(found), items[0].Text.Line))
		if err := s.repairPart(ctx, leader); err != nil {
			return err
		}
	}
	j.ReportAgain(unseen)
	if err := s.skipUnrecorded(leader, items); err != nil {
		return err
	}
	if slices.ContainsFunc(j.Pending(graph.Load, items), func(it *selection.Item) bool { return it.Kind == kind.TableData }) {
		if err := r.refuseOccupied(leader); err != nil {
			return err
		}
	}
	j.Adopt(s.inferred, selection.Of(items))
	return s.note(leader, append(digests, s.inferred...))
}

func (s *ResumingByPart) repairPart(ctx context.Context, leader *session.Session) error {
	cat, err := catalog.Read(leader, leader.Server())
	if err != nil {
		return err
	}
	if err := s.repair(ctx, leader, cat, s.found.Crashed); err != nil {
		return err
	}
	return s.refuseOutdated(leader, cat, s.found)
}

// note creates the ledger if there is none, and replaces some of its digests.
func (s *ResumingByPart) note(leader *session.Session, digests []ledger.Record) error {
	if !s.cfg.Journal.State().HasLedger() {
		return s.createLedger(leader, s.cfg.Identity.Identity, digests)
	}
	if len(digests) == 0 {
		return nil
	}
	leader.Begin()
	leader.BecomeFirstUser()
	leader.SendWithNext(ledger.InsertSQL(digests))
	return leader.Commit()
}

func (s *ResumingByPart) Begin(*session.Session) error { return nil }

func (s *ResumingByPart) Finish(ctx context.Context, leader *session.Session) error {
	if s.cfg.spansDatabases() {
		return leader.MakeDurable()
	}
	return s.Resuming.Finish(ctx, leader)
}
