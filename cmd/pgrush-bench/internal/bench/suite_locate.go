package bench

import (
	"context"
	"strconv"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(locateSuite) }

func locateSuite() Suite {
	b := Suite{
		Name: "locate", Title: "Last table of a cold archive without offsets", charted: true, anyPeer: true,
		columns: pairColumns("Archive", "Reads", "Bytes read"),
	}
	add := func(name, label string, a workload.Archive) {
		b.cases = append(b.cases, benchCase{name, label, []workload.Archive{a}, func(ctx context.Context, s *Session) (row, error) {
			p, err := s.duel(ctx, s.lastTable(s.pgrush, a), s.lastTable(s.peer, a))
			if err != nil {
				return row{}, err
			}
			return p.row(strconv.FormatInt(p.ours.reads(), 10), text.Bytes(p.ours.bytesRead())), nil
		}})
	}
	add("gzip", "gzip", bulk(workload.Gzip, workload.Pipe))
	add("128k", "uncompressed, 128 KiB chunks", bulk(workload.None, workload.Reframed))
	add("rows", "uncompressed, one row a chunk", bulk(workload.None, workload.Pipe))
	add("zstd", "zstd", bulk(workload.Zstd, workload.Pipe))
	add("lz4", "lz4", bulk(workload.LZ4, workload.Pipe))
	for _, codec := range workload.Codecs {
		add("redirect-"+string(codec), "`pg_dump -Fc > file`, "+codecLabel(codec), bulk(codec, workload.Redirect))
	}
	return b
}
