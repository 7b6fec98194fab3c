package bench

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/calibrate"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(plainSuite) }

// Each row that is a tenth of another shows whether time grows linearly.
func plainSuite() Suite {
	b := Suite{Name: "plain", Title: "Plain SQL at `-j2`", columns: pairColumns("Work")}
	b.columns[slices.Index(b.columns, peerColumn)] = "psql or sed"
	restore := func(name, label string, source *workload.Source, codec workload.Codec, output workload.Output) {
		job := restoreJob{archive: workload.Archive{Source: source, Codec: codec, Output: output}, jobs: 2}
		b.cases = append(b.cases, restoreCase(name, label, job, func(ctx context.Context, s *Session, job restoreJob) (row, error) {
			return s.duelRow(ctx, s.restore(s.pgrush, job), s.psql(job.archive))
		}))
	}
	restore("shop", "shop", workload.Shop, workload.None, workload.Plain)
	restore("shop-gzip", "shop, gzipped", workload.Shop, workload.Gzip, workload.Plain)
	restore("tables", "1,500 small tables", workload.SmallTables, workload.None, workload.Plain)
	restore("tables-tenth", "150 small tables", workload.SmallTablesTenth, workload.None, workload.Plain)
	restore("inserts", "200,000 single-row INSERTs", workload.Events, workload.None, workload.Inserts)
	restore("inserts-tenth", "20,000 single-row INSERTs", workload.EventsTenth, workload.None, workload.Inserts)
	extract := func(name, label string, source *workload.Source) {
		a := workload.Archive{Source: source, Codec: workload.None, Output: workload.Plain}
		b.cases = append(b.cases, benchCase{name, label, []workload.Archive{a}, func(ctx context.Context, s *Session) (row, error) {
			return s.duelRow(ctx, rowsOnly(s.lastTable(s.pgrush, a)), rowsOnly(sedRange(s.path(a))))
		}})
	}
	extract("last", "last table of a cold 2 GB dump", workload.Bulk)
	extract("last-tenth", "last table of a cold 200 MB dump", workload.BulkTenth)
	return b
}

func (s *Session) duelRow(ctx context.Context, ours, peer contender) (row, error) {
	p, err := s.duel(ctx, ours, peer)
	if err != nil {
		return row{}, err
	}
	return p.row(), nil
}

// psql restores a script as its manual says to, fed by zcat if it is compressed.
func (s *Session) psql(a workload.Archive) contender {
	return contender{key: fmt.Sprint("psql", a), run: func(ctx context.Context, first bool) (sample, error) {
		srv, err := s.freshServer(profile{})
		if err != nil {
			return sample{}, err
		}
		if err := bringIntoCache(s.path(a)); err != nil {
			return sample{}, err
		}
		cmd := srv.Command("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--dbname="+targetDatabase)
		if a.Codec == workload.Gzip {
			shell := exec.Command("sh", slices.Concat([]string{"-c", `zcat < "$0" | "$@"`, s.path(a), cmd.Path}, cmd.Args[1:])...)
			shell.Env, cmd = cmd.Env, shell
		} else {
			cmd.Args = append(cmd.Args, "--file="+s.path(a))
		}
		var result sample
		result.Usage, err = measure.Run(ctx, cmd)
		if err == nil && first {
			result.outcome, err = srv.Snapshot(targetDatabase)
		}
		return result, err
	}}
}

const (
	lastCopy  = "COPY public." + workload.LastTable + " "
	endOfRows = "\n\\.\n"
)

// sedRange is the usual way to get one table's rows out of a script. sed is faster in the C locale.
func sedRange(path string) contender {
	return contender{key: "sed " + path, run: func(ctx context.Context, _ bool) (sample, error) {
		if err := calibrate.Evict(path); err != nil {
			return sample{}, err
		}
		var script strings.Builder
		cmd := exec.Command("sed", "-n", `/^`+lastCopy+`/,/^\\\.$/p`, path)
		cmd.Env, cmd.Stdout = []string{"LC_ALL=C"}, &script
		usage, err := measure.Run(ctx, cmd)
		return sample{Usage: usage, outcome: script.String()}, err
	}}
}

// rowsOnly compares just the last table's COPY and its rows, which is all that sed finds.
func rowsOnly(c contender) contender {
	return contender{key: c.key, run: func(ctx context.Context, first bool) (sample, error) {
		result, err := c.run(ctx, first)
		_, result.outcome, _ = strings.Cut(result.outcome, lastCopy)
		result.outcome, _, _ = strings.Cut(result.outcome, endOfRows)
		return result, err
	}}
}
