package bench

import (
	"context"
	"os"
	"runtime"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

// Demo dumps a sample database, restores it with both programs and compares the results.
func (s *Session) Demo(ctx context.Context) error {
	job := restoreJob{
		archive: workload.Archive{Source: workload.Sample, Codec: workload.Gzip, Output: workload.Pipe},
		jobs:    min(runtime.NumCPU(), 4),
	}
	s.printf("Filling a throwaway server with rows, small tables and large objects, and dumping it through a pipe...\n")
	if err := s.config.Store.Build(ctx, job.archive); err != nil {
		return err
	}
	info, err := os.Stat(s.path(job.archive))
	if err != nil {
		return err
	}
	s.printf("Restoring the dump (%s) with pgrush and with %s...\n", text.Bytes(info.Size()), s.peer.version)
	p, err := s.duel(ctx, s.restore(s.pgrush, job), s.restore(s.peer, job))
	if err != nil {
		return err
	}
	s.printf("\n  pg_restore -j%d  %8s\n", job.jobs, measure.Duration(p.peer.wall()))
	s.printf("  pgrush     -j%d  %8s   %s times as fast\n\n", job.jobs, measure.Duration(p.ours.wall()), p.ratio())
	s.printf("The two databases are equal: schema, %d rows and large objects.\n", p.ours[0].report.Rows)
	return nil
}
