package bench

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"time"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(restoreSuite) }

func restoreSuite() Suite {
	b := Suite{
		Name: "restore", Title: "Whole restore with two jobs", charted: true, anyPeer: true,
		columns: pairColumns("Work", "Their jobs", "CPU floor (share of our time)"),
	}
	add := func(name, label string, job restoreJob) {
		b.cases = append(b.cases, restoreCase(name, label, job.withJobs(2), func(ctx context.Context, s *Session, job restoreJob) (row, error) {
			p, peerJobs, err := s.duelFasterPeer(ctx, job)
			if err != nil {
				return row{}, err
			}
			return p.row(strconv.Itoa(peerJobs), floor(p.ours, runtime.NumCPU())), nil
		}))
	}
	pgbench := workload.Archive{Source: workload.Pgbench100, Codec: workload.Gzip, Output: workload.Pipe}
	distant := profile{roundTrip: 2 * time.Millisecond}
	add("mixed", "2 million mixed rows, three indexes", restoreJob{archive: defaultDump(workload.Mixed)})
	add("pgbench", "pgbench at scale 100, from a pipe", restoreJob{archive: pgbench, piped: true})
	add("shop", "a shop: 4.4 million rows, 8 foreign keys", restoreJob{archive: defaultDump(workload.Shop)})
	add("tables", "1,500 small tables with keys", restoreJob{archive: defaultDump(workload.SmallTables)})
	add("distant", "the same, 2 ms a round trip", restoreJob{archive: defaultDump(workload.SmallTables), profile: distant})
	add("objects", "30,000 large objects of 2 KB", restoreJob{archive: defaultDump(workload.LargeObjects)})
	add("eight", "eight equal tables", restoreJob{archive: defaultDump(workload.EqualTables)})
	add("tiny", "a 50 KB archive", restoreJob{archive: defaultDump(workload.Tiny)})
	return b
}

// duelFasterPeer races pgrush against pg_restore with one job and with as many as pgrush has, and keeps the faster.
func (s *Session) duelFasterPeer(ctx context.Context, job restoreJob) (best pair, peerJobs int, err error) {
	ours, serial, parallel := s.restore(s.pgrush, job), s.restore(s.peer, job.withJobs(1)), s.restore(s.peer, job)
	if s.peer.isPgrush {
		best, err = s.duel(ctx, ours, parallel)
		return best, job.jobs, err
	}
	if job.piped { // pg_restore refuses jobs on a pipe
		best, err = s.duel(ctx, ours, serial)
		return best, 1, err
	}
	trial, err := s.race(ctx, 1, ours, serial, parallel)
	if err != nil {
		return pair{}, 0, err
	}
	// A setting that is clearly the slower is not worth repeating.
	const margin = 1.15
	serialOverParallel := trial[1].wall().Seconds() / trial[2].wall().Seconds()
	if 1/margin < serialOverParallel && serialOverParallel < margin {
		trial, err = s.race(ctx, s.runs, ours, serial, parallel)
		if err != nil {
			return pair{}, 0, err
		}
	}
	faster, peerJobs := parallel, job.jobs
	if trial[1].wall() < trial[2].wall() {
		faster, peerJobs = serial, 1
	}
	best, err = s.duel(ctx, ours, faster)
	return best, peerJobs, err
}

// floor is the time that the runs would take if they kept every core busy.
func floor(runs series, cores int) string {
	if runs[0].serverCPU == 0 {
		return unavailable
	}
	floors := each(runs, func(run sample) time.Duration { return (run.serverCPU + run.CPU) / time.Duration(cores) })
	return fmt.Sprintf("%s (%.0f%%)", measure.Duration(measure.Median(floors)), 100*measure.Ratios(floors, runs.walls()).Median)
}
