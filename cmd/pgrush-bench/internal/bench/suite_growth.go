package bench

import (
	"context"
	"os"
	"strconv"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(growthSuite) }

func growthSuite() Suite {
	b := Suite{
		Name: "growth", Title: "Last table as a gzip archive grows", anyPeer: true,
		columns: pairColumns("Archive", "Size", "Reads", "Bytes read"),
	}
	add := func(name, label string, source *workload.Source, flags ...string) {
		a := workload.Archive{Source: source, Codec: workload.Gzip, Output: workload.Pipe}
		b.cases = append(b.cases, benchCase{name, label, []workload.Archive{a}, func(ctx context.Context, s *Session) (row, error) {
			info, err := os.Stat(s.path(a))
			if err != nil {
				return row{}, err
			}
			p, err := s.duel(ctx, s.lastTable(s.pgrush, a, flags...), s.lastTable(s.peer, a))
			if err != nil {
				return row{}, err
			}
			return p.row(text.Bytes(info.Size()), strconv.FormatInt(p.ours.reads(), 10), text.Bytes(p.ours.bytesRead())), nil
		}})
	}
	add("tenth", "eight tables", workload.BulkTenth)
	add("full", "eight tables, ten times as large", workload.Bulk)
	add("many", "20,000 small tables", workload.ManyTables)
	add("many-sweep", "the same, forced to sweep", workload.ManyTables, "--locate=exact", "--gap=1MiB")
	return b
}
