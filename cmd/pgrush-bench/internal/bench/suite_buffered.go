package bench

import (
	"context"

	"github.com/pgrush/pgrush/cmd/internal/calibrate"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(bufferedSuite) }

func bufferedSuite() Suite {
	b := Suite{
		Name: "buffered", Title: "Cold sweep through the page cache, against direct reads",
		columns: []string{"Back end", "`--direct=on`", "`--direct=off`", "Speed ratio (range)", "CPU, direct / buffered", "CPU ratio (range)"},
	}
	// With a chunk for each row, the last table is found only by reading the whole archive.
	a := bulk(workload.None, workload.Pipe)
	for _, method := range []calibrate.Method{calibrate.Ring, calibrate.Pread} {
		b.cases = append(b.cases, benchCase{method.String(), method.String(), []workload.Archive{a, diskFile}, func(ctx context.Context, s *Session) (row, error) {
			if !s.possible(calibrate.Pass{Method: method, Direct: true}) {
				return row{Cells: []string{unavailable}}, nil
			}
			backend := "--io=" + method.String()
			p, err := s.duel(ctx, s.lastTable(s.pgrush, a, backend, "--direct=off"), s.lastTable(s.pgrush, a, backend, "--direct=on"))
			if err != nil {
				return row{}, err
			}
			off, on := p.ours, p.peer
			return row{Cells: []string{
				measure.Duration(on.wall()), measure.Duration(off.wall()), p.ratio().String(),
				measure.Duration(on.cpu()) + " / " + measure.Duration(off.cpu()), measure.Ratios(off.cpus(), on.cpus()).String(),
			}}, nil
		}})
	}
	return b
}
