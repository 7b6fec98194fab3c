package sieve

import (
	"errors"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Trial runs conditions on a dump's rows, and stores none. It needs a transaction that the caller rolls back.
type Trial struct {
	Session *session.Session
	Dialect sqltext.Dialect
	// Buffer holds one piece.
	Buffer []byte
}

// Try receives an item's rows with the types of a table that stands in for their own.
// It returns the server's refusal of the rows or of the condition, if there is one.
func (t Trial) Try(it *selection.Item, data copytext.Source, standIn sqltext.Name) (*diag.Failure, error) {
	l := &receiver{session: t.Session, dialect: t.Dialect, item: it, data: data, buffer: t.Buffer, standIn: standIn, filled: func(int64) {}}
	err := l.receive()
	if refusal, refused := errors.AsType[failed](err); refused {
		return refusal.Failure, nil
	}
	return nil, err
}
