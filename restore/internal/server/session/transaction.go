package session

import (
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// beginSQL names the level because COPY FREEZE and concurrent workers need it,
// whatever the database's default.
const beginSQL = "BEGIN ISOLATION LEVEL READ COMMITTED"

// Begin starts a transaction with the next request.
func (s *Session) Begin() { s.begin(beginSQL) }

// BeginAtDefaultLevel is Begin as pg_restore does it, at the isolation level that the database has.
func (s *Session) BeginAtDefaultLevel() { s.begin("BEGIN") }

func (s *Session) begin(sql string) {
	s.SendWithNext(sql)
	s.inTransaction, s.subtransactions = true, 0
}

// InTransaction reports whether a transaction of ours is open.
func (s *Session) InTransaction() bool { return s.inTransaction }

// Commit ends the transaction. A refusal is an error, so deferred constraints must have been checked.
func (s *Session) Commit() error {
	s.inTransaction = false
	results, err := s.Exchange(wire.Request{SQL: "COMMIT"})
	if err != nil {
		return err
	}
	s.warnAtCommit(results[0])
	if refusal := results[0].Err; refusal != nil {
		return fmt.Errorf(`could not run "COMMIT": %w`, refusal)
	}
	return nil
}

// Rollback ends the transaction.
func (s *Session) Rollback() error {
	s.SendWithNext("ROLLBACK")
	s.inTransaction = false
	return s.Flush()
}

// Savepoint marks the place that EndSavepoint can return to.
func (s *Session) Savepoint() {
	// Each query costs both sides a system call or two, which shows when steps are small.
	if last := len(s.unsent) - 1; last >= 0 && s.unsent[last].SQL == releaseSQL {
		s.unsent[last].SQL = KeepSQL
	} else {
		s.SendWithNext("SAVEPOINT step")
	}
}

const releaseSQL = "RELEASE step"

// EndSavepoint keeps or takes back what was done since Savepoint.
func (s *Session) EndSavepoint(keep bool) {
	if keep {
		s.KeptSavepoints(1)
	} else {
		s.SendWithNext("ROLLBACK TO step")
	}
	s.SendWithNext(releaseSQL)
}

// MaxSubtransactions leaves a few of the 64 that a server process can cache.
// Beyond those, every session's snapshots slow down until the transaction ends.
const MaxSubtransactions = 58

// KeptSavepoints counts savepoints that a caller has released by itself.
func (s *Session) KeptSavepoints(count int) { s.subtransactions += count }

// SavepointRoom returns how many more savepoints the transaction can keep at no cost to others.
func (s *Session) SavepointRoom() int { return max(MaxSubtransactions-s.subtransactions, 0) }

// Try runs requests so that their failure spoils no open transaction. Inside one, they fail together.
func (s *Session) Try(requests ...wire.Request) ([]wire.Result, error) {
	if !s.inTransaction {
		return s.Exchange(requests...)
	}
	s.Savepoint()
	results, err := s.Exchange(requests...)
	s.EndSavepoint(FirstError(results) == nil)
	return results, err
}

// exchangeAndRollBack runs requests in one round trip, and keeps nothing that they did.
func (s *Session) exchangeAndRollBack(requests []wire.Request) ([]wire.Result, error) {
	rollback := "ROLLBACK"
	if s.inTransaction {
		s.Savepoint()
		rollback = "ROLLBACK TO step; RELEASE step"
	} else {
		s.SendWithNext(beginSQL)
	}
	return s.Exchange(append(requests, wire.Request{SQL: rollback})...)
}

// BecomeFirstUser returns to the user that sessions start as, who owns the
// ledger. It lasts until the transaction ends.
func (s *Session) BecomeFirstUser() {
	if s.switched {
		s.SendWithNext("SET LOCAL SESSION AUTHORIZATION DEFAULT")
	}
	if s.gen.Options().Role != "" {
		s.SendWithNext("SET LOCAL ROLE " + s.gen.Ident(s.target.user))
	}
}

// ActiveTransaction is the SQLSTATE of a statement that cannot run inside a transaction.
const ActiveTransaction = "25001"
