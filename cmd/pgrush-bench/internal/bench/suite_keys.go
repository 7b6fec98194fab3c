package bench

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(keysSuite) }

func keysSuite() Suite {
	job := restoreJob{archive: defaultDump(workload.Shop), jobs: 2}
	// All three take turns, so both rows are measured against the same runs of pg_restore.
	measureRow := func(ours int) func(context.Context, *Session, restoreJob) (row, error) {
		return func(ctx context.Context, s *Session, job restoreJob) (row, error) {
			results, err := s.race(ctx, s.runs, s.restore(s.pgrush, job), s.restore(s.peer, job), s.restoreValidatingLater(job))
			if err != nil {
				return row{}, err
			}
			p := pair{ours: results[ours], peer: results[1]}
			return p.row(floor(p.ours, runtime.NumCPU())), agree(p.ours[0].outcome, p.peer[0].outcome)
		}
	}
	return Suite{
		Name: "keys", Title: "A shop with eight foreign keys, with two jobs", columns: pairColumns("Work", "CPU floor (share of our time)"),
		cases: []benchCase{
			restoreCase("whole", "a whole restore", job, measureRow(0)),
			restoreCase("later", "with `--validate-later`", job, measureRow(2)),
		},
	}
}

// restoreValidatingLater runs the file, outside the timing, before it takes its snapshot.
func (s *Session) restoreValidatingLater(job restoreJob) contender {
	file := filepath.Join(s.scratch, "validate.sql")
	job.flags = []string{"--validate-later=" + file}
	return contender{key: fmt.Sprint("restore", job.archive, job), run: func(ctx context.Context, first bool) (sample, error) {
		srv, err := s.freshServer(job.profile)
		if err != nil {
			return sample{}, err
		}
		result, err := s.timeRestore(ctx, srv, s.pgrush, job)
		if err != nil || !first {
			return result, err
		}
		validate := srv.Command("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname="+targetDatabase, "--file="+file)
		if err := measure.Execute(ctx, validate); err != nil {
			return result, err
		}
		result.outcome, err = srv.Snapshot(targetDatabase)
		return result, err
	}}
}
