package recovery

import (
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// isDecoded reports whether the ledger must be unlogged, and says what that costs.
func (r *Resuming) isDecoded(leader *session.Session) (bool, error) {
	decoded, err := ledger.IsDecoded(leader, leader.Server().Major())
	if decoded && !r.warnedOfDecoding {
		r.warnedOfDecoding = true
		r.cfg.Notify.Warn("the target replicates all its tables, so the ledger is unlogged to keep it from subscribers",
			"the restore can be resumed after anything but a crash or failover of the server")
	}
	return decoded, err
}

// readyForWriting prepares a ledger that an earlier run left. Replication may have begun since.
func (r *Resuming) readyForWriting(leader *session.Session, found *ledger.Ledger, id ledger.Identity) error {
	decoded, err := r.isDecoded(leader)
	if err != nil || !decoded && !found.Outdated {
		return err
	}
	return leader.CommitDurably(func() error {
		if decoded {
			if err := ledger.Unlog(leader); err != nil {
				return err
			}
		}
		return ledger.Migrate(leader, id)
	})
}
