package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(compareSuite) }

func compareSuite() Suite {
	b := Suite{Name: "compare", Title: "Comparing a database with its dump, beside dumping it with -Fc -Z0", columns: pairColumns("Work")}
	b.columns[1] = "pg_dump"
	add := func(name, label string, source *workload.Source, change string) {
		b.cases = append(b.cases, restoreCase(name, label, restoreJob{archive: defaultDump(source), profile: untimed}, func(ctx context.Context, s *Session, job restoreJob) (row, error) {
			return measureCompare(ctx, s, job, change)
		}))
	}
	add("shop", "the shop, equal", workload.Shop, "")
	add("mixed", "2 million mixed rows, equal", workload.Mixed, "")
	add("some", "the shop, with 1% of its orders changed", workload.Shop, "UPDATE orders SET total = total + 1 WHERE id % 100 = 0")
	add("all", "2 million mixed rows, all changed", workload.Mixed, "UPDATE events SET amount = amount + 1")
	return b
}

// measureCompare restores a dump and changes the database, outside the timing. Every comparison must then count just those rows.
func measureCompare(ctx context.Context, s *Session, job restoreJob, change string) (row, error) {
	restored, err := s.restore(s.pgrush, restoreJob{archive: job.archive, profile: job.profile, unchecked: true}).run(ctx, true)
	if err != nil {
		return row{}, err
	}
	changed := "0"
	if change != "" {
		changed, err = s.server.Exec(targetDatabase, "WITH changed AS ("+change+" RETURNING 1) SELECT count(*) FROM changed")
	}
	if _, vacuumErr := s.server.Exec(targetDatabase, "VACUUM; CHECKPOINT"); err != nil || vacuumErr != nil {
		return row{}, errors.Join(err, vacuumErr)
	}
	output := filepath.Join(s.scratch, "output")
	defer func() { _ = os.Remove(output) }() // the scratch folder goes in any case
	ours := contender{key: fmt.Sprint("compare", job.archive, change), run: func(ctx context.Context, _ bool) (sample, error) {
		usage, failure := measure.Run(ctx, s.server.Command(s.pgrush.path, "--compare", "--report="+output, "--dbname="+targetDatabase, s.path(job.archive)))
		found, err := readComparison(output)
		if want := fmt.Sprint(restored.report.Rows, " rows, of which ", changed, " differ"); err != nil || found != want {
			return sample{}, errors.Join(failure, err, fmt.Errorf("the comparison found %s, and not %s", found, want))
		}
		return sample{Usage: usage}, os.Remove(output)
	}}
	peer := contender{key: fmt.Sprint("pg_dump", job.archive, change), run: func(ctx context.Context, _ bool) (sample, error) {
		usage, err := measure.Run(ctx, s.server.Command("pg_dump", "-Fc", "-Z0", "--no-sync", "--file="+output, targetDatabase))
		return sample{Usage: usage}, cmp.Or(err, os.Remove(output))
	}}
	results, err := s.race(ctx, s.runs, ours, peer)
	if err != nil {
		return row{}, err
	}
	return pair{ours: results[0], peer: results[1]}.row(), nil
}

func readComparison(path string) (string, error) {
	written, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	var report struct {
		Rows       int64
		Comparison struct {
			Tables []struct{ Missing, Added, Changed int64 }
		}
	}
	err = json.Unmarshal(written, &report)
	var differing int64
	for _, table := range report.Comparison.Tables {
		differing += table.Missing + table.Added + table.Changed
	}
	return fmt.Sprint(report.Rows, " rows, of which ", differing, " differ"), err
}
