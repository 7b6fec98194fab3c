package recovery

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pgrush/pgrush/restore/internal/journal"
	"github.com/pgrush/pgrush/restore/internal/session"
	"github.com/pgrush/pgrush/restore/internal/wire"
)

const (
	// An interrupted run must exit within a second.
	undoAfterInterrupt = 600 * time.Millisecond
	undoAfterError     = 30 * time.Second
	maxUndoConnections = 8
)

// Undoing is the Strategy of a run without --resume.
type Undoing struct{ cfg Config }

// NewUndoing returns the default strategy.
func NewUndoing(cfg Config) *Undoing { return &Undoing{cfg} }

func (u *Undoing) Connect(ctx context.Context) (*session.Session, error) {
	return u.cfg.OpenLeader(ctx, "")
}

func (u *Undoing) Begin(*session.Session) error { return nil }

func (u *Undoing) EnterDatabase(ctx context.Context, name string) (*session.Session, error) {
	return u.cfg.OpenLeader(ctx, name)
}

func (u *Undoing) Join(ctx context.Context) (*session.Session, error) { return u.cfg.Opener.Open(ctx) }

func (u *Undoing) Finish(leader *session.Session) error { return leader.MakeDurable() }

// End takes back whatever is committed but not whole. Each undo has a new
// connection, so that the server can finish it if our time runs out.
func (u *Undoing) End(ctx context.Context) {
	limit := undoAfterError
	if ctx.Err() != nil {
		limit = undoAfterInterrupt
	}
	undoing, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), limit, wire.ErrLeaveRunning)
	defer cancel()
	var running errgroup.Group
	running.SetLimit(maxUndoConnections)
	for _, undos := range u.cfg.Journal.TakeUndo() {
		running.Go(func() error {
			u.undo(undoing, undos)
			return nil
		})
	}
	_ = running.Wait() // each has warned of its own failure
}

func (u *Undoing) undo(ctx context.Context, undos []journal.Undo) {
	s, err := u.cfg.Opener.Open(ctx)
	if err == nil {
		defer s.Close()
		// A transaction block would need a COMMIT that we may not be there to send.
		err = s.Exec("SET default_transaction_isolation = 'read committed'")
	}
	for _, undo := range undos {
		if err != nil {
			u.cfg.Notify.Warn(undo.Leftover, "")
			continue
		}
		switch failure := s.Undo(undo); {
		case failure != nil && ctx.Err() != nil:
			u.cfg.Notify.Warn(undo.Leftover, "the server may still be taking it back by itself; see pg_stat_activity")
		case failure != nil:
			u.cfg.Notify.Warn(undo.Leftover, "")
		}
	}
}
