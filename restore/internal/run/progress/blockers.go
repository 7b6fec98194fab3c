package progress

import (
	"context"
	"fmt"
	"time"

	"github.com/pgrush/pgrush/restore/internal/server/session"
)

const (
	// The pause between two looks doubles, since a long run of statements is seldom a blocked one.
	firstLook = time.Second
	lastLook  = 8 * time.Second

	// Process 0 stands for a prepared transaction. A role sees the state of its own sessions only.
	blockersSQL = `SELECT DISTINCT blocker, usename, application_name, state, coalesce(relation::regclass::text, 'an object')
FROM pg_locks waiting, unnest(pg_blocking_pids(waiting.pid)) blocker LEFT JOIN pg_stat_activity a ON a.pid = blocker
WHERE waiting.pid = %d AND NOT granted ORDER BY 1`
)

// Blockers names the sessions that keep one server process waiting for a lock.
// It connects for each look, so that it holds no connection that a worker could use.
type Blockers struct {
	Opener *session.Opener
	PID    uint32
	Warn   func(message, hint string)
}

// Watch warns of each blocker once, until the returned function is called.
func (b Blockers) Watch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		named := map[string]bool{}
		for pause := firstLook; sleep(ctx, pause); pause = min(2*pause, lastLook) {
			b.look(ctx, named)
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// look ignores errors: the restore does not need it.
func (b Blockers) look(ctx context.Context, named map[string]bool) {
	s, err := b.Opener.Open(ctx)
	if err != nil {
		return
	}
	defer s.Close()
	answers, err := s.Inspect(fmt.Sprintf(blockersSQL, b.PID))
	if err != nil {
		return
	}
	for _, row := range answers[0] {
		blocker, cure := describeBlocker(row[0], row[1], row[2], row[3])
		message := "waiting for a lock on " + row[4] + ", behind " + blocker
		if key := row[0] + " " + row[4]; !named[key] {
			named[key] = true
			b.Warn(message, cure)
		}
	}
}

func describeBlocker(pid, user, application, state string) (blocker, cure string) {
	if pid == "0" {
		return "a prepared transaction", "find it in pg_prepared_xacts, and commit it or roll it back"
	}
	blocker = "process " + pid
	if user != "" {
		blocker += " of " + user
	}
	if application != "" {
		blocker += " (" + application + ")"
	}
	if state != "" {
		blocker += ", which is " + state
	}
	return blocker, "let its transaction end, or run SELECT pg_terminate_backend(" + pid + "), which destroys its uncommitted work"
}
