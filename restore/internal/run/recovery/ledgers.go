package recovery

import (
	"context"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// Ledgers is what a run knows of its ledgers. A script has one for each database
// that it fills, and a Strategy lasts only as long as one of its connections.
type Ledgers struct {
	// Clean says that the user has asked to start over.
	Clean bool

	// kept holds those that Recording has started.
	kept []keptLedger
	// givenUp says that Recording starts no more.
	givenUp bool
	// changed says that the run has committed some work.
	changed bool
	// continued says that Resuming has found one.
	continued bool
	// connections holds the latest Strategy's, and the earlier ones' if a checksum may yet fail.
	connections []*Config
	// dropped names the databases that the script drops, as far as it has been read.
	dropped []string
}

type keptLedger struct {
	site, owner string
	cfg         *Config
}

// Forgo keeps a run without --resume from starting any ledger.
func (l *Ledgers) Forgo() { l.givenUp = true }

// Forgone reports whether a run without --resume starts no ledger.
func (l *Ledgers) Forgone() bool { return l.givenUp }

// Left reports, after Close, whether --resume can continue a run that was started without it.
func (l *Ledgers) Left() bool { return len(l.kept) > 0 }

func (l *Ledgers) enter(cfg *Config) {
	if !cfg.Archive.ChecksLate() {
		l.connections = nil
	}
	l.connections = append(l.connections, cfg)
}

func (l *Ledgers) add(k keptLedger) { l.kept = append(l.kept, k) }

func (l *Ledgers) find(site string) int {
	return slices.IndexFunc(l.kept, func(k keptLedger) bool { return k.site == site })
}

func (l *Ledgers) forget(site string) {
	l.kept = slices.DeleteFunc(l.kept, func(k keptLedger) bool { return k.site == site })
}

func (l *Ledgers) holds(site ledger.Site) bool { return l.find(site.OID) >= 0 }

// Close follows the run and its error. The ledgers stay if it stopped early and may have changed the target.
// It returns the dump ids of the entries whose rows it has removed, because their stream was damaged.
func (l *Ledgers) Close(ctx context.Context, cause error) (discarded []int) {
	for i := 0; cause != nil && ctx.Err() == nil && i < len(l.connections); i++ {
		for _, load := range l.connections[i].discardDamage(ctx, cause) {
			discarded = append(discarded, load.item.DumpID)
		}
	}
	l.connections = nil
	// A commit may have gone through without its answer.
	partlyRestored := cause != nil && (l.changed || ctx.Err() != nil || session.IsConnectionFault(cause))
	if partlyRestored && !slices.ContainsFunc(l.kept, func(k keptLedger) bool { return k.cfg.Journal.HasUnrecorded() }) {
		return discarded
	}
	limit := undoAfterError
	if ctx.Err() != nil {
		limit = removeAfterInterrupt
	}
	removing, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	l.removeAll(removing)
	return discarded
}

// removeAll goes in the script's order. If it is cut short, a later run then
// starts over or refuses; it never takes a first database for done and a later one for new.
func (l *Ledgers) removeAll(ctx context.Context) {
	for _, k := range slices.Clone(l.kept) {
		s, err := k.cfg.reconnect(ctx)
		if err == nil {
			_, err = l.remove(s, k.site)
			s.Close()
		}
		if err != nil && !isMissingDatabase(err) {
			k.warn(err)
		}
	}
	l.kept = nil
}

// remove drops the ledger in a session's database, and commits durably. If the server refuses, it warns.
func (l *Ledgers) remove(s *session.Session, site string) (removed bool, err error) {
	i := l.find(site)
	if i < 0 {
		return false, nil
	}
	k := l.kept[i]
	existed := false
	err = s.CommitDurably(func() (err error) {
		// The dump may have changed the database's settings, or the session's.
		s.SendWithNext("SET LOCAL transaction_read_only = off; SET LOCAL statement_timeout = 0; SET LOCAL ROLE " + k.owner)
		existed, err = ledger.RemoveIfAny(s)
		return err
	})
	if err != nil && !session.IsServerError(err) {
		return false, err
	}
	l.forget(site)
	if err != nil {
		k.warn(err)
		return false, s.Rollback()
	}
	return existed, nil
}

func (k keptLedger) warn(err error) {
	k.cfg.Notify.Warn("could not remove the ledger: "+k.cfg.Generator.Encoding().ToUTF8(err.Error()), "in the target, "+ledger.ByHand)
}

// A connection that was just closed may count against a limit a little longer.
const (
	reconnectTries = 5
	reconnectPause = 20 * time.Millisecond
)

// reconnect opens a session for what follows the end of an attempt.
func (cfg *Config) reconnect(ctx context.Context) (*session.Session, error) {
	return backoff.Retry(ctx, func() (*session.Session, error) { return cfg.Opener.Open(ctx) },
		backoff.WithBackOff(backoff.NewConstantBackOff(reconnectPause)), backoff.WithMaxTries(reconnectTries))
}
