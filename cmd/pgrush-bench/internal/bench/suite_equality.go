package bench

import (
	"context"
	"fmt"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(equalitySuite) }

var (
	equalityBackends = []string{"uring", "pread"}
	equalityJobs     = []int{1, 4}
)

func equalitySuite() Suite {
	b := Suite{Name: "equality", Title: "pgbench at scale 20 against a serial pg_restore", columns: []string{"Archive"}}
	for _, backend := range equalityBackends {
		for _, jobs := range equalityJobs {
			b.columns = append(b.columns, fmt.Sprintf("`--io=%s -j%d`", backend, jobs))
		}
	}
	for _, codec := range workload.Codecs {
		for _, output := range []workload.Output{workload.File, workload.Pipe} {
			job := restoreJob{archive: workload.Archive{Source: workload.Pgbench20, Codec: codec, Output: output}, profile: untimed, jobs: 1}
			b.cases = append(b.cases, restoreCase(fmt.Sprintf("%s-%s", codec, output), fmt.Sprintf("%s, dumped to a %s", codecLabel(codec), output), job, checkEquality))
		}
	}
	return b
}

func checkEquality(ctx context.Context, s *Session, job restoreJob) (row, error) {
	if _, known := s.databases[job.archive.Source]; !known {
		if _, err := s.restore(s.peer, job).run(ctx, true); err != nil {
			return row{}, err
		}
	}
	var cells []string
	for _, backend := range equalityBackends {
		for _, jobs := range equalityJobs {
			if backend == "uring" && !ringAvailable() {
				cells = append(cells, "no io_uring here")
				continue
			}
			job.jobs, job.flags = jobs, []string{"--io=" + backend}
			result, err := s.restore(s.pgrush, job).run(ctx, true)
			if err == nil && result.report.IO.Backend != backend {
				err = fmt.Errorf("pgrush read with %q", result.report.IO.Backend)
			}
			if err == nil {
				err = agree(result.outcome, s.databases[job.archive.Source])
			}
			if err != nil {
				return row{}, fmt.Errorf("--io=%s -j%d: %w", backend, jobs, err)
			}
			cells = append(cells, "equal")
		}
	}
	return row{Cells: cells}, nil
}
