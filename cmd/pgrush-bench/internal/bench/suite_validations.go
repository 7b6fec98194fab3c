package bench

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(validationsSuite) }

// hubAndRays gives tables ray1 to ray4 a million rows each, which refer to those of hub.
func hubAndRays(scaled workload.Scaler) string {
	return fmt.Sprintf(`CREATE TABLE hub (id int PRIMARY KEY); INSERT INTO hub SELECT generate_series(1, %[1]d);
SELECT format('CREATE TABLE ray%%1$s AS SELECT %%1$s AS ray, 1 + abs(hashint4(g) %%%% %[1]d) AS id FROM generate_series(1, %[2]d) g', r)
FROM generate_series(1, 4) r \gexec
`, scaled(200_000), scaled(1_000_000))
}

var (
	starSource = workload.Script("star", func(scaled workload.Scaler) string {
		return hubAndRays(scaled) + `SELECT format('ALTER TABLE ray%s ADD FOREIGN KEY (id) REFERENCES hub', r) FROM generate_series(1, 4) r \gexec`
	})
	partitionedSource = workload.Script("partitioned", func(scaled workload.Scaler) string {
		return hubAndRays(scaled) + `CREATE TABLE rays (LIKE ray1) PARTITION BY LIST (ray);
SELECT format('ALTER TABLE rays ATTACH PARTITION ray%1$s FOR VALUES IN (%1$s)', r) FROM generate_series(1, 4) r \gexec
ALTER TABLE rays ADD FOREIGN KEY (id) REFERENCES hub;`
	})
)

// Nothing is timed here, so each row runs once.
func validationsSuite() Suite {
	job := func(source *workload.Source) restoreJob {
		return restoreJob{archive: defaultDump(source), profile: untimed, jobs: 4}
	}
	return Suite{
		Name: "validations", Title: "Foreign keys validated at once, with four jobs", anyPeer: true, columns: []string{"Schema", peerColumn, "pgrush"},
		cases: []benchCase{
			restoreCase("star", "four tables that refer to one", job(starSource), compareValidations),
			restoreCase("partitions", "one table of four partitions", job(partitionedSource), compareValidations),
		},
	}
}

func compareValidations(ctx context.Context, s *Session, job restoreJob) (row, error) {
	ours, ourDatabase, err := s.countValidations(ctx, s.pgrush, job)
	if err != nil {
		return row{}, err
	}
	theirs, theirDatabase, err := s.countValidations(ctx, s.peer, job)
	if err != nil {
		return row{}, err
	}
	return row{Cells: []string{strconv.Itoa(theirs), strconv.Itoa(ours)}}, agree(ourDatabase, theirDatabase)
}

// countValidations loads the rows first, and watches the server during a second run for post-data.
func (s *Session) countValidations(ctx context.Context, p program, job restoreJob) (most int, snapshot string, err error) {
	srv, err := s.freshServer(job.profile)
	if err != nil {
		return 0, "", err
	}
	job.flags = []string{"--section=pre-data", "--section=data"}
	if _, err := s.timeRestore(ctx, srv, p, job); err != nil {
		return 0, "", err
	}
	watcher, err := pgx.Connect(ctx, srv.URL(targetDatabase))
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = watcher.Close(ctx) }()

	job.flags = []string{"--section=post-data"}
	ended := make(chan error, 1)
	go func() {
		_, err := s.timeRestore(ctx, srv, p, job)
		ended <- err
	}()
	var watchErr error
	for len(ended) == 0 && watchErr == nil {
		var now int
		watchErr = watcher.QueryRow(ctx, validatingSQL).Scan(&now)
		most = max(most, now)
		time.Sleep(5 * time.Millisecond)
	}
	if err := cmp.Or(<-ended, watchErr); err != nil {
		return 0, "", err
	}
	snapshot, err = srv.Snapshot(targetDatabase)
	return most, snapshot, err
}

// validatingSQL counts the sessions that have got as far as the query that checks
// the rows. Only planning that takes this lock on the referenced index.
const validatingSQL = `SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE relation = to_regclass('hub_pkey') AND mode = 'AccessShareLock' AND granted AND backend_type = 'client backend' AND query ~ 'FOREIGN KEY|VALIDATE'`
