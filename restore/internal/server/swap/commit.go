package swap

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

const (
	// limitsSQL bounds how long the target's users are locked out if this machine stalls or vanishes.
	limitsSQL = "SET LOCAL lock_timeout = '30s'; SET LOCAL idle_in_transaction_session_timeout = '30s'"

	objectInUse = "55006"
	// renameTries allows for sessions that are slow to exit. The server waits five seconds for them each time.
	renameTries = 3
)

// ErrUnsure marks a Commit whose answer never came, so that the target may be old or new.
var ErrUnsure = errors.New("the swap may or may not have been committed")

// Commit puts the new database in the target's place. Its connections are new,
// because the restore may have outlived the server's last start.
func (sw *Swap) Commit(ctx context.Context) error {
	if err := sw.nameWhatStays(ctx); err != nil {
		return err
	}
	s, err := sw.connect(ctx, sw.lobby)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.Exec(sw.lockSQL()); err != nil {
		return err
	}
	sw.Close()
	if err := sw.checkObstacles(ctx, s); err != nil {
		return err
	}
	if err := sw.nameStandbys(s); err != nil {
		return err
	}
	stop, err := sw.endSessionsFor(ctx, s)
	if err != nil {
		return err
	}
	sw.cfg.Notify.Info(fmt.Sprintf(`ending the sessions of database "%s", and swapping it`, sw.Names.Target))
	renamed := false
	err = s.CommitDurably(func() error {
		defer stop()
		err := sw.renameAll(ctx, s)
		renamed = err == nil
		return err
	})
	switch {
	case err != nil && renamed && !session.IsServerError(err):
		return fmt.Errorf("%w: %w", ErrUnsure, err)
	case err != nil:
		return fmt.Errorf("could not swap the databases: %w", err)
	}
	sw.cfg.Notify.Info(fmt.Sprintf(`swapped; the old database is now "%s"`, sw.Names.Previous))
	if err := sw.dropExpired(s); err != nil {
		sw.cfg.Notify.Warn(err.Error(), fmt.Sprintf(`the swap is done; drop database "%s" by hand, or leave it to the next swap`, sw.Names.Expired))
	}
	return nil
}

// renameAll does first what disturbs nobody, and may fail.
func (sw *Swap) renameAll(ctx context.Context, s *session.Session) error {
	names := sw.Names
	s.SendWithNext(limitsSQL)
	target, err := mustDescribe(s, names.Target)
	if err != nil {
		return err
	}
	restored, err := mustDescribe(s, names.New)
	if err != nil {
		return err
	}
	if restored.oid != sw.newOID {
		return fmt.Errorf(`database "%s" has been replaced meanwhile`, names.New)
	}
	// This also locks both databases against a rename or a drop by others.
	if err := apply(s, append(target.forService(restored), target.retire()...)); err != nil {
		return err
	}
	previous, err := describe(s, names.Previous)
	if previous != nil && previous.isPrevious() && sw.cfg.DropPrevious {
		err = rename(s, names.Previous, names.Expired)
	}
	if err != nil {
		return err
	}
	if err := rename(s, names.Target, names.Previous); err != nil {
		return err
	}
	// The ledger goes at the last moment at which its database can be entered, so that any failure before can be resumed.
	if err := sw.removeLedger(ctx); err != nil {
		return err
	}
	return rename(s, names.New, names.Target)
}

func rename(s *session.Session, from, to string) error {
	for try := 1; ; try++ {
		results, err := s.Try(wire.Request{SQL: "ALTER DATABASE " + ident(from) + " RENAME TO " + ident(to)})
		if err != nil || results[0].Err == nil {
			return err
		}
		if results[0].Err.Code != objectInUse || try == renameTries {
			return results[0].Err
		}
	}
}

// endSessionsFor clears each database that renamer has locked, until stop is
// called. A rename first locks out new sessions, and then waits for the others
// to go. Ended any earlier, they would only be replaced.
func (sw *Swap) endSessionsFor(ctx context.Context, renamer *session.Session) (stop func(), err error) {
	pid, err := renamer.Query("SELECT pg_backend_pid()")
	if err != nil {
		return nil, err
	}
	s, err := sw.connect(ctx, sw.lobby)
	if err != nil {
		return nil, err
	}
	sql := endSessionsSQL("SELECT objid FROM pg_locks WHERE classid = 'pg_database'::regclass AND mode = 'AccessExclusiveLock' AND granted AND pid = " + pid[0][0])
	running, cancel := context.WithCancel(ctx)
	var ending sync.WaitGroup
	ending.Go(func() {
		defer s.Close()
		// If this fails, so does the rename, which says who was in the way.
		for running.Err() == nil && s.Exec(sql) == nil {
			pause(running)
		}
	})
	return func() {
		cancel()
		ending.Wait()
	}, nil
}
