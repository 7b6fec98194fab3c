package bench

import (
	"context"
	"fmt"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(progressSuite) }

func progressSuite() Suite {
	job := func(source *workload.Source, terminal bool) restoreJob {
		return restoreJob{archive: defaultDump(source), jobs: 2, terminal: terminal, unchecked: true}
	}
	return Suite{
		Name: "progress", Title: "Cost of showing progress",
		columns: []string{"Work", "Off", "On", "Cost (range)", "pgrush's CPU, off / on"},
		cases: []benchCase{
			restoreCase("rows", "eight equal tables, on a terminal", job(workload.EqualTables, true), measureProgress),
			restoreCase("entries", "1,500 small tables, on a terminal", job(workload.SmallTables, true), measureProgress),
			restoreCase("plain", "eight equal tables, plain lines", job(workload.EqualTables, false), measureProgress),
		},
	}
}

func measureProgress(ctx context.Context, s *Session, shown restoreJob) (row, error) {
	hidden := shown
	shown.flags, hidden.flags, hidden.terminal = []string{"--progress=on"}, []string{"--progress=off"}, false
	results, err := s.race(ctx, s.runs, s.restore(s.pgrush, shown), s.restore(s.pgrush, hidden))
	if err != nil {
		return row{}, err
	}
	on, off := results[0], results[1]
	cost := measure.Ratios(on.walls(), off.walls())
	percent := func(ratio float64) string { return fmt.Sprintf("%+.1f%%", 100*(ratio-1)) }
	return row{Cells: []string{
		measure.Duration(off.wall()), measure.Duration(on.wall()),
		fmt.Sprintf("%s (%s to %s)", percent(cost.Median), percent(cost.Low), percent(cost.High)),
		measure.Duration(off.cpu()) + " / " + measure.Duration(on.cpu()),
	}}, nil
}
