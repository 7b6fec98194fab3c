package bench

import (
	"context"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(defaultsSuite) }

func defaultsSuite() Suite {
	b := Suite{Name: "defaults", Title: "Whole restore with no option but -d", anyPeer: true, columns: pairColumns("Work")}
	add := func(name, label string, source *workload.Source) {
		b.cases = append(b.cases, restoreCase(name, label, restoreJob{archive: defaultDump(source)}, func(ctx context.Context, s *Session, job restoreJob) (row, error) {
			p, err := s.duel(ctx, s.restore(s.pgrush, job), s.restore(s.peer, job))
			if err != nil {
				return row{}, err
			}
			return p.row(), nil
		}))
	}
	add("shop", "the shop", workload.Shop)
	add("mixed", "2 million mixed rows", workload.Mixed)
	return b
}
