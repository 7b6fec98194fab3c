package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/discard"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(feedSuite) }

func feedSuite() Suite {
	b := Suite{
		Name: "feed", Title: "One table to a server that discards COPY data", anyPeer: true,
		columns: pairColumns("Codec", "MB/s, theirs / ours"),
	}
	for _, codec := range workload.Codecs {
		a := workload.Archive{Source: workload.Mixed, Codec: codec, Output: workload.File}
		b.cases = append(b.cases, benchCase{string(codec), codecLabel(codec), []workload.Archive{a}, func(ctx context.Context, s *Session) (row, error) {
			var size int64
			p, err := s.duel(ctx, s.feed(s.pgrush, a, &size), s.feed(s.peer, a, &size))
			if err != nil {
				return row{}, err
			}
			rate := func(runs series) string { return megabytes(float64(size) / runs.wall().Seconds()) }
			return p.row(rate(p.peer) + " / " + rate(p.ours)), nil
		}})
	}
	return b
}

// feed restores a cached archive up to its data, of which it notes the size. The rows never reach the server.
func (s *Session) feed(p program, a workload.Archive, size *int64) contender {
	return contender{key: fmt.Sprint("feed", p, a), run: func(ctx context.Context, _ bool) (_ sample, err error) {
		srv, err := s.freshServer(untimed)
		if err != nil {
			return sample{}, err
		}
		config, err := pgconn.ParseConfig(srv.URL(targetDatabase))
		if err != nil {
			return sample{}, err
		}
		_, socket := pgconn.NetworkAddress(config.Host, config.Port)
		proxy, err := discard.Start(filepath.Join(s.scratch, filepath.Base(socket)), socket)
		if err != nil {
			return sample{}, err
		}
		defer func() { err = errors.Join(err, proxy.Close()) }()
		if err := bringIntoCache(s.path(a)); err != nil {
			return sample{}, err
		}
		result, err := s.time(ctx, p, srv.Command(p.path, "--host="+s.scratch, "--dbname="+targetDatabase,
			"--jobs=4", "--section=pre-data", "--section=data", s.path(a)))
		var rows int64
		rows, *size = proxy.Discarded()
		if rows > 0 {
			result.outcome = fmt.Sprintf("%d rows in %d bytes", rows, *size)
		}
		return result, err
	}}
}
