package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
	"github.com/pgrush/pgrush/restore/restoretest"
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
	return s.demoDataDir(ctx, job)
}

// demoDataDir restores the same dump without a server, and then starts one to compare.
func (s *Session) demoDataDir(ctx context.Context, job restoreJob) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := restoretest.Dir()
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	bin, err := restoretest.BinDir(s.config.Store.Version)
	if err != nil {
		return err
	}
	s.printf("\nNow without a server: pgrush -D %s --pg-bin=%s DUMP\n", dir, bin)
	cmd := exec.CommandContext(ctx, s.pgrush.path, "-D", dir, "--pg-bin="+bin, "-d", targetDatabase, s.path(job.archive))
	start := time.Now()
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("pgrush -D: %w: %s", err, out)
	}
	s.printf("\n%s\nThat took %s, with initdb, ANALYZE and the flush.\n", out, measure.Duration(time.Since(start)))
	srv, err := restoretest.Start(restoretest.Config{Version: s.config.Store.Version, DataDir: dir})
	if err != nil {
		return err
	}
	defer func() { _ = srv.Close() }()
	made, err := srv.Snapshot(targetDatabase)
	if err != nil {
		return err
	}
	if restored, err := s.server.Snapshot(targetDatabase); err != nil || made != restored {
		return cmp.Or(err, errors.New("the new data directory differs from the server's database"))
	}
	s.printf("A server on it has the same database. The demo now removes it.\n")
	return nil
}
