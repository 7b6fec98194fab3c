package task

import (
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// Undo takes back committed work, and spoils no open transaction if it cannot.
func Undo(s *session.Session, u journal.Undo) error {
	results, err := s.Try(wire.Request{SQL: u.SQL})
	if err == nil && results[0].Err != nil && u.Fallback != "" {
		results, err = s.Try(wire.Request{SQL: u.Fallback})
	}
	if err == nil && results[0].Err != nil {
		return results[0].Err
	}
	return err
}
