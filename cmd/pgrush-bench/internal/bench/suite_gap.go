package bench

import (
	"context"
	"errors"
	"time"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(gapSuite) }

// hopelessAfter cuts short a run that is known to be very slow, such as one read for each of ten million rows.
const hopelessAfter = 10 * time.Second

func withTimeLimit(c contender) contender {
	return contender{key: c.key, run: func(ctx context.Context, first bool) (sample, error) {
		ctx, cancel := context.WithTimeout(ctx, hopelessAfter)
		defer cancel()
		result, err := c.run(ctx, first)
		if errors.Is(err, context.DeadlineExceeded) {
			return sample{timedOut: true}, nil
		}
		return result, err
	}}
}

func gapSuite() Suite {
	b := Suite{
		Name: "gap", Title: "Last table by gap limit: time and bytes read",
		columns: []string{"Archive", "pg_restore", "`cat`", "`--gap=0`", "`--gap=1MiB`", "`--gap=auto`"},
	}
	add := func(name, label string, a workload.Archive, flags ...string) {
		b.cases = append(b.cases, benchCase{name, label, []workload.Archive{a}, func(ctx context.Context, s *Session) (row, error) {
			results, err := s.race(ctx, s.runs,
				withTimeLimit(s.lastTable(s.pgrush, a, append([]string{"--gap=0"}, flags...)...)),
				s.lastTable(s.pgrush, a, append([]string{"--gap=1MiB"}, flags...)...),
				s.lastTable(s.pgrush, a, flags...),
				s.lastTable(s.peer, a),
				plainReader(s.path(a), "cat", s.path(a)))
			if err != nil {
				return row{}, err
			}
			peer, cat := results[3], results[4]
			cells := []string{measure.Duration(peer.wall()), measure.Duration(cat.wall())}
			for _, ours := range results[:3] {
				if ours.timedOut() {
					cells = append(cells, "over "+measure.Duration(hopelessAfter))
					continue
				}
				if err := agree(ours[0].outcome, peer[0].outcome); err != nil {
					return row{}, err
				}
				cells = append(cells, measure.Duration(ours.wall())+", "+text.Bytes(ours.bytesRead()))
			}
			return row{Cells: cells}, nil
		}})
	}
	add("rows", "uncompressed, one row a chunk", bulk(workload.None, workload.Pipe))
	add("gzip", "gzip", bulk(workload.Gzip, workload.Pipe))
	add("gzip-exact", "gzip, `--locate=exact`", bulk(workload.Gzip, workload.Pipe), "--locate=exact")
	add("zstd", "zstd", bulk(workload.Zstd, workload.Pipe))
	return b
}
