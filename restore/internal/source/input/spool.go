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
	a.keepSpool(spool)
	a.totalSize.Store(spool.File.Size())
	a.container.Store(&spooled)
	return nil
}

func (a *Archive) keepSpool(spool *forward.Spool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spools = append(a.spools, spool)
}

// readCopy has the opening go on in a copy. That is local, and the wrappers so far have been read to their ends.
func (a *Archive) readCopy(spool *forward.Spool) {
	a.keepSpool(spool)
	a.options.Remote, a.checkedLayers = false, len(a.options.Origin.Wrappers)
}
