package bench

import (
	"context"
	"fmt"
	"runtime"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(scalingSuite) }

func scalingSuite() Suite {
	b := Suite{Name: "scaling", Title: "Whole restore by job count", anyPeer: true, columns: pairColumns("Work", "CPU floor (share of our time)")}
	add := func(name, label string, source *workload.Source) {
		for _, jobs := range []int{1, 2, 4, 8} {
			b.cases = append(b.cases, restoreCase(fmt.Sprintf("%s-j%d", name, jobs), fmt.Sprintf("%s, `-j%d`", label, jobs),
				restoreJob{archive: defaultDump(source), jobs: jobs}, measureScaling))
		}
	}
	add("pgbench", "pgbench at scale 20", workload.Pgbench20)
	add("eight", "eight equal tables", workload.EqualTables)
	return b
}

func measureScaling(ctx context.Context, s *Session, job restoreJob) (row, error) {
	p, err := s.duel(ctx, s.restore(s.pgrush, job), s.restore(s.peer, job))
	if err != nil {
		return row{}, err
	}
	return p.row(floor(p.ours, runtime.NumCPU())), nil
}
