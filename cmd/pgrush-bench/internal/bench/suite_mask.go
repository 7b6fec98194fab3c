package bench

import (
	"context"
	"fmt"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(maskSuite) }

func maskSuite() Suite {
	b := Suite{Name: "mask", Title: "Whole restore with masks, beside one without", columns: pairColumns("Work")}
	b.columns[1] = "Without masks"
	add := func(name, label string, source *workload.Source, realValuesSQL string, masks ...string) {
		b.cases = append(b.cases, restoreCase(name, label, restoreJob{archive: defaultDump(source), unchecked: true}, func(ctx context.Context, s *Session, job restoreJob) (row, error) {
			masked := job
			for _, mask := range masks {
				masked.flags = append(masked.flags, "--mask="+mask)
			}
			results, err := s.race(ctx, s.runs, s.restoreMasked(masked, realValuesSQL), s.restore(s.pgrush, job))
			if err != nil {
				return row{}, err
			}
			return pair{ours: results[0], peer: results[1]}.row(), agree(fmt.Sprint(results[0][0].report.Rows), fmt.Sprint(results[1][0].report.Rows))
		}))
	}
	add("shop", "the shop, four columns", workload.Shop, "SELECT count(*) FROM users WHERE email LIKE '%.org' OR name IS NOT NULL",
		"users.email=email", "users.name=null", "reviews.nick=hash", "orders.ip=null")
	add("mixed", "2 million mixed rows, a hash in each", workload.Mixed, "SELECT count(*) FROM events WHERE note LIKE 'order %'", "events.note=hash")
	return b
}

// restoreMasked fails if a query counts any real value after the first run.
func (s *Session) restoreMasked(job restoreJob, realValuesSQL string) contender {
	plain := s.restore(s.pgrush, job)
	return contender{key: plain.key, run: func(ctx context.Context, first bool) (sample, error) {
		result, err := plain.run(ctx, first)
		if err != nil || !first {
			return result, err
		}
		count, err := s.server.Exec(targetDatabase, realValuesSQL)
		if err == nil && count != "0" {
			err = fmt.Errorf("%s real values got through", count)
		}
		return result, err
	}}
}
