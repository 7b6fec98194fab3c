package recovery

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

const (
	// An interrupted run must exit within a second.
	undoAfterInterrupt   = 600 * time.Millisecond
	removeAfterInterrupt = 200 * time.Millisecond
	undoAfterError       = 30 * time.Second
	maxUndoConnections   = 8
)

// End takes back whatever is committed but not whole, for those who will not
// resume. Each undo has a new connection, so that the server can finish it if our time runs out.
func (r *Recording) End(ctx context.Context) {
	r.cfg.Ledgers.changed = r.cfg.Ledgers.changed || r.cfg.Journal.HasWork()
	limit := undoAfterError
	if ctx.Err() != nil {
		limit = undoAfterInterrupt
	}
	undoing, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), limit, wire.ErrLeaveRunning)
	defer cancel()
	var running errgroup.Group
	running.SetLimit(maxUndoConnections)
	for step, undos := range r.cfg.Journal.TakeUndo() {
		running.Go(func() error {
			r.undo(undoing, step, undos)
			return nil
		})
	}
	_ = running.Wait() // each has warned of its own failure
}

func (r *Recording) undo(ctx context.Context, step ledger.Key, undos []journal.Undo) {
	const repaired = "--resume puts that right"
	s, err := r.cfg.reconnect(ctx)
	if err == nil {
		defer s.Close()
		err = prepareUndo(s)
	}
	for _, undo := range undos {
		failure := err
		if err == nil {
			failure = task.Undo(s, unrecording(undo, step))
		}
		switch {
		case failure == nil:
		case err == nil && ctx.Err() != nil:
			r.cfg.Notify.Warn(undo.Leftover, "the server may still be taking it back by itself; if not, "+repaired)
		default:
			r.cfg.Notify.Warn(undo.Leftover, repaired)
		}
	}
}

// unrecording makes an undo delete the step's record too, in the same transaction.
// The commit that finished the step may have gone through, though its answer never came.
func unrecording(undo journal.Undo, step ledger.Key) journal.Undo {
	forget := ";\n" + ledger.DeleteSQL(step)
	undo.SQL += forget
	if undo.Fallback != "" {
		undo.Fallback += forget
	}
	return undo
}

func prepareUndo(s *session.Session) error {
	// A transaction block would need a COMMIT that we may not be there to send.
	s.SendWithNext("SET default_transaction_isolation = 'read committed'")
	if s.Server().Knows(connectionCheck) {
		s.SendWithNext("SET " + connectionCheck + " = 0")
	}
	// After a crash, the ids of our lost transactions are given out again, and would name the rows of others.
	crashed, err := ledger.HasCrashed(s)
	if crashed {
		return errors.New("the server has crashed")
	}
	return err
}
