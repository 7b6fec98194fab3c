package input

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/source/forward"
)

// ErrNoRoom marks the failure to make or to fill a temporary copy of the input.
var ErrNoRoom = forward.ErrNoRoom

// Spool copies the data of a Sequential archive to a temporary file, so that
// it is Sequential no more. No entry may have been opened.
func (a *Archive) Spool(ctx context.Context) error {
	s, sequential := a.current().(*forward.Sequence)
	if !sequential {
		return nil
	}
	spooled, spool, err := s.Spool(ctx)
	if err != nil {
		return err
	}
	a.spool.Store(spool)
	a.totalSize.Store(spool.File.Size())
	a.container.Store(&spooled)
	return nil
}
