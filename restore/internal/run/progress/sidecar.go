package progress

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// A Sidecar asks the server about long tasks, from one more connection.
// It only reads. It connects once there is such a task and every worker has its
// connection, and it gives up quietly: the restore does not need it.

const (
	// longTask is how long a task runs before the sidecar is worth a connection.
	longTask = 200 * time.Millisecond
	// pollInterval keeps the sidecar from filling a server's statement log.
	pollInterval = time.Second

	buildsSQL = `SELECT pid, phase, CASE WHEN phase LIKE '%scanning%' THEN blocks_done::float8 / nullif(blocks_total, 0)
ELSE tuples_done::float8 / nullif(tuples_total, 0) END FROM pg_catalog.pg_stat_progress_create_index`
)

// SidecarConfig says whom a sidecar serves.
type SidecarConfig struct {
	Opener *session.Opener
	Meter  *Meter
	// ConnectWorkers opens all the stage's connections, and reports whether the server allowed that.
	ConnectWorkers func() bool
}

// Sidecar belongs to one stage. It is safe for concurrent use.
type Sidecar struct {
	cfg SidecarConfig

	mu        sync.Mutex
	started   map[uint32]time.Time // the watched tasks, by server process
	forbidden bool
}

// NewSidecar does not connect yet.
func NewSidecar(cfg SidecarConfig) *Sidecar {
	return &Sidecar{cfg: cfg, started: map[uint32]time.Time{}}
}

// Forbid keeps the sidecar from connecting, if it has not yet.
func (sc *Sidecar) Forbid() {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	sc.forbidden = true
}

// Watch says that a server process is at a task worth asking about, until the returned function is called.
func (sc *Sidecar) Watch(pid uint32) (done func()) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	sc.started[pid] = time.Now()
	return func() {
		sc.mu.Lock()
		defer sc.mu.Unlock()
		delete(sc.started, pid)
	}
}

// Run returns when ctx ends, or at the first error.
func (sc *Sidecar) Run(ctx context.Context) {
	for !sc.busy() {
		if !sleep(ctx, longTask/4) {
			return
		}
	}
	if !sc.allowed() || !sc.cfg.ConnectWorkers() || !sc.allowed() {
		return
	}
	s, err := sc.cfg.Opener.Open(ctx)
	if err != nil {
		return
	}
	defer s.Close()
	// Only the role that the other sessions logged in as may see their progress.
	err = s.Exec("SET ROLE NONE")
	for more := true; more && err == nil; more = sleep(ctx, pollInterval) {
		if sc.busy() && s.Server().Major() >= 12 {
			err = sc.showBuilds(s)
		}
	}
}

func (sc *Sidecar) allowed() bool {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	return !sc.forbidden
}

func (sc *Sidecar) busy() bool {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for _, start := range sc.started {
		if time.Since(start) >= longTask {
			return true
		}
	}
	return false
}

func (sc *Sidecar) showBuilds(s *session.Session) error {
	builds, err := s.Query(buildsSQL)
	for _, row := range builds {
		pid, _ := strconv.ParseUint(row[0], 10, 32)
		fraction, unknown := strconv.ParseFloat(row[2], 64)
		if unknown != nil {
			fraction = -1
		}
		sc.cfg.Meter.ShowBuild(uint32(pid), Build{Phase: row[1], Fraction: fraction})
	}
	return err
}

// sleep reports whether ctx outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
