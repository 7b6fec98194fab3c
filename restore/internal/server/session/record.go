package session

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// keyed leaves out the records of steps that leave nothing to remember.
func keyed(records []ledger.Record) []ledger.Record {
	return slices.DeleteFunc(records, func(r ledger.Record) bool { return r.Key == ledger.Key{} })
}

// CommitRecorded commits the open transaction only together with the records.
func (s *Session) CommitRecorded(records []ledger.Record) error {
	if records = keyed(records); len(records) > 0 {
		s.BecomeFirstUser()
		s.Savepoint() // the records' transaction id is then younger than any of their work
		s.SendWithNext(ledger.InsertSQL(records))
	}
	return s.Commit()
}

// CommitWhetherRecorded commits the open transaction, and the records too if the
// server takes them. If not, it calls unrecorded.
func (s *Session) CommitWhetherRecorded(records []ledger.Record, unrecorded func()) error {
	if records = keyed(records); len(records) == 0 {
		return s.Commit()
	}
	s.BecomeFirstUser()
	s.Savepoint()
	s.inTransaction = false
	results, err := s.Exchange(wire.Request{SQL: ledger.InsertSQL(records) + KeepSQL}, wire.Request{SQL: TakeBackSQL}, wire.Request{SQL: "COMMIT"})
	if err != nil {
		return err
	}
	s.warnAtCommit(results[2])
	if results[0].Err != nil {
		unrecorded()
	}
	if refusal := FirstError(results[1:]); refusal != nil {
		return refusal
	}
	return nil
}

// Sent after a statement, these two take back only one that has failed. So a pipeline need not wait to learn which did.
const (
	KeepSQL     = "RELEASE step; SAVEPOINT step"
	TakeBackSQL = "ROLLBACK TO step"
)
