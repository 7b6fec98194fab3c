package bench

import (
	"context"
	"fmt"
	"strconv"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(memorySuite) }

// Nothing is timed here, so each row runs once.
func memorySuite() Suite {
	b := Suite{Name: "memory", Title: "Peak memory of a whole restore with four jobs", columns: []string{"Archive", "Rows", "Peak memory"}}
	for _, codec := range []workload.Codec{workload.Gzip, workload.Zstd} {
		for _, from := range []string{"file", "pipe"} {
			job := restoreJob{archive: bulk(codec, workload.Pipe), profile: untimed, jobs: 4, piped: from == "pipe", unchecked: true}
			b.cases = append(b.cases, restoreCase(fmt.Sprintf("%s-%s", codec, from), fmt.Sprintf("%s, from a %s", codec, from), job, measureMemory))
		}
	}
	return b
}

func measureMemory(ctx context.Context, s *Session, job restoreJob) (row, error) {
	result, err := s.restore(s.pgrush, job).run(ctx, true)
	if err != nil {
		return row{}, err
	}
	return row{Cells: []string{strconv.FormatInt(result.report.Rows, 10), result.Peak.String()}}, nil
}
