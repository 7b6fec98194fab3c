package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(freezeSuite) }

// Nothing is timed here, so each row runs once.
func freezeSuite() Suite {
	b := Suite{
		Name: "freeze", Title: "Bytes that the server writes, data files + WAL",
		columns: []string{"Restore", "Loading", "Building indexes", "First VACUUM", "Total"},
	}
	for _, level := range []string{"replica", "minimal"} {
		job := restoreJob{archive: defaultDump(workload.Pgbench20), profile: untimed, jobs: 1}
		job.profile.minimalWAL = level == "minimal"
		b.cases = append(b.cases,
			restoreCase(level+"-plain", "`wal_level="+level+"`, plain COPY (pg_restore)", job, func(ctx context.Context, s *Session, job restoreJob) (row, error) {
				return measureWrites(ctx, s, s.peer, job)
			}),
			restoreCase(level+"-freeze", "`wal_level="+level+"`, COPY FREEZE (pgrush)", job, func(ctx context.Context, s *Session, job restoreJob) (row, error) {
				return measureWrites(ctx, s, s.pgrush, job)
			}))
	}
	return b
}

func measureWrites(ctx context.Context, s *Session, p program, job restoreJob) (row, error) {
	srv, err := s.freshServer(job.profile)
	if err != nil {
		return row{}, err
	}
	load := func() error {
		job.flags = []string{"--section=pre-data", "--section=data"}
		result, err := s.timeRestore(ctx, srv, p, job)
		if err == nil && p.isPgrush && !slices.ContainsFunc(result.report.Entries, func(e reportEntry) bool { return e.Method == "freeze" }) {
			return errors.New("pgrush froze no table")
		}
		return err
	}
	buildIndexes := func() error {
		job.flags = []string{"--section=post-data"}
		_, err := s.timeRestore(ctx, srv, p, job)
		return err
	}
	vacuum := func() error {
		_, err := srv.Exec(targetDatabase, "VACUUM")
		return err
	}
	start, err := srv.written()
	if err != nil {
		return row{}, err
	}
	var cells []string
	last := start
	for _, phase := range []func() error{load, buildIndexes, vacuum} {
		if err := phase(); err != nil {
			return row{}, err
		}
		now, err := srv.written()
		if err != nil {
			return row{}, err
		}
		cells = append(cells, text.Bytes(now.data-last.data)+" + "+text.Bytes(now.wal-last.wal))
		last = now
	}
	return row{Cells: append(cells, text.Bytes(last.data-start.data+last.wal-start.wal))}, nil
}

type writeCounts struct{ data, wal int64 }

// written flushes what is dirty, so that a write counts towards the phase that caused it.
func (srv *server) written() (writeCounts, error) {
	// A process publishes its counts a moment after it has finished.
	answer, err := srv.Exec("postgres", `
		CHECKPOINT;
		DO 'BEGIN PERFORM pg_sleep(0.3); END';
		SELECT sum(write_bytes), pg_current_wal_insert_lsn() - '0/0' FROM pg_stat_io WHERE object = 'relation'`)
	if err != nil {
		return writeCounts{}, err
	}
	var counts writeCounts
	_, err = fmt.Sscanf(answer, "%d|%d", &counts.data, &counts.wal)
	return counts, err
}
