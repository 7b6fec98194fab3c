package recovery

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// A script that was started without --resume differs in two ways from one that
// was started with it. It has no ledger in the database from which it only
// created another. And it was not refused for relying on its session.

// Vet makes up for both.
func (s *ResumingByPart) Vet(ctx context.Context, runner *task.Runner, items []*selection.Item) error {
	leader := runner.Session
	if err := s.inferLobby(ctx, leader, items); err != nil {
		return err
	}
	if err := s.refuseVerbatim(items); err != nil || !isVerbatim(items) || !s.cfg.Journal.State().HasLedger() {
		return err
	}
	s.cfg.Journal.SetState(journal.GivenUp)
	return leader.CommitDurably(func() error { return ledger.Remove(leader) })
}

// refuseVerbatim keeps a first run from a promise that it could not hold.
func (s *ResumingByPart) refuseVerbatim(items []*selection.Item) error {
	line := s.cfg.FirstVerbatim
	for i := 0; line == 0 && i < len(items); i++ {
		if items[i].Text.Verbatim() {
			line = items[i].Text.Line
		}
	}
	if line == 0 || s.cfg.Ledgers.continued {
		return nil
	}
	return psql.Refusef(line, "from here on the script may rely on the state of its session, such as a transaction or a temporary table, "+
		"which a later run could not have; leave out --resume, or remove the statement")
}

// inferLobby takes a database as dropped and created if it holds a ledger of plain SQL with the same options.
func (s *ResumingByPart) inferLobby(ctx context.Context, leader *session.Session, items []*selection.Item) error {
	s.inferred = nil
	if !inLobby(items) {
		return nil
	}
	for _, it := range items {
		key := journal.KeyOf(graph.IDOf(graph.Define, it))
		if len(s.records[it.DumpID]) > 0 {
			continue
		}
		err := s.cfg.visit(ctx, leader, it.Tag, func(other *session.Session) error {
			found, err := ledger.Read(other)
			if found != nil && s.cfg.checkIdentity(found) == nil {
				s.inferred, s.cfg.Ledgers.continued = append(s.inferred, ledger.Record{Key: key}), true
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
