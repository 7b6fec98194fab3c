//go:build unix

package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func init() { register(dataDirSuite) }

// dataDirJob goes from nothing to a data directory that is durable, analyzed and stopped.
type dataDirJob struct {
	archive workload.Archive
	initdb  string
}

func dataDirSuite() Suite {
	b := Suite{Name: "datadir", Title: "From nothing to a data directory, with two jobs", columns: pairColumns("Work", "The server's share of our CPU")}
	add := func(name, label string, source *workload.Source, initdb string, againstOwn bool) {
		job := dataDirJob{defaultDump(source), initdb}
		b.cases = append(b.cases, benchCase{name, label, []workload.Archive{job.archive}, func(ctx context.Context, s *Session) (row, error) {
			peer := s.dataDir("peer", job, s.byHand)
			if againstOwn {
				peer = s.dataDir("off", job, s.byPgrush("--pages=off"))
			}
			p, err := s.duel(ctx, s.dataDir("ours", job, s.byPgrush()), peer)
			if err != nil {
				return row{}, err
			}
			share := measure.Ratios(each(p.ours, func(run sample) time.Duration { return run.Children }), p.ours.cpus())
			return p.row(fmt.Sprintf("%.0f%%", 100*share.Median)), nil
		}})
	}
	const bytewise, icu = "--locale=C", "--locale=C --locale-provider=icu --icu-locale=en-US"
	add("pgbench", "pgbench at scale 100", workload.Pgbench100, bytewise, false)
	add("mixed", "2 million mixed rows, three indexes", workload.Mixed, bytewise, false)
	add("shop", "the shop", workload.Shop, bytewise, false)
	add("icu", "the shop under ICU", workload.Shop, icu, false)
	add("long", "long values, against --pages=off", workload.LongValues, bytewise, true)
	add("odd", "types without an encoder, against --pages=off", workload.OddTypes, bytewise, true)
	add("tables", "1,500 small tables, against --pages=off", workload.SmallTables, bytewise, true)
	return b
}

// dataDirMaker fills an empty directory, given that of PostgreSQL's programs.
type dataDirMaker func(ctx context.Context, job dataDirJob, dir, bin string) (sample, error)

func (s *Session) dataDir(name string, job dataDirJob, fill dataDirMaker) contender {
	return contender{key: fmt.Sprint("datadir", name, job), run: func(ctx context.Context, first bool) (result sample, err error) {
		bin, err := restoretest.BinDir(s.config.Store.Version)
		if err != nil {
			return sample{}, err
		}
		dir, err := restoretest.Dir()
		if err != nil {
			return sample{}, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
		if err := bringIntoCache(s.path(job.archive)); err != nil {
			return sample{}, err
		}
		// No run pays for the writes of the one before.
		if err := measure.Execute(ctx, exec.Command("sync")); err != nil {
			return sample{}, err
		}
		if result, err = fill(ctx, job, dir, bin); err != nil || !first {
			return result, err
		}
		srv, err := restoretest.Start(restoretest.Config{Version: s.config.Store.Version, DataDir: dir})
		if err != nil {
			return sample{}, err
		}
		result.outcome, err = srv.Snapshot(targetDatabase)
		return result, errors.Join(err, srv.Close())
	}}
}

func (s *Session) byPgrush(flags ...string) dataDirMaker {
	return func(ctx context.Context, job dataDirJob, dir, bin string) (sample, error) {
		args := append([]string{"-j2", "-D", dir, "--pg-bin=" + bin, "--initdb=" + job.initdb, "-d", targetDatabase, s.path(job.archive)}, flags...)
		return s.time(ctx, s.pgrush, exec.Command(s.pgrush.path, args...))
	}
}

// loadingSettings are those of a DBA who knows that a crash only means starting over.
const loadingSettings = "-c fsync=off -c full_page_writes=off -c synchronous_commit=off -c wal_level=minimal -c max_wal_senders=0 " +
	"-c shared_buffers=1GB -c maintenance_work_mem=512MB -c autovacuum=off -c listen_addresses= -k "

// byHand is what pgrush replaces. Its CPU time leaves out the server's.
func (s *Session) byHand(ctx context.Context, job dataDirJob, dir, bin string) (total sample, err error) {
	info, err := os.Stat(dir)
	if err != nil {
		return sample{}, err
	}
	run := func(asOwner bool, program string, args ...string) {
		cmd := exec.Command(filepath.Join(bin, program), args...)
		cmd.Env = []string{"PGDATA=" + dir, "PGHOST=" + dir, "PGUSER=postgres", "PGDATABASE=" + targetDatabase}
		if owner := info.Sys().(*syscall.Stat_t); asOwner && os.Geteuid() == 0 {
			cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}
		}
		if err != nil && program != "pg_ctl" { // which must still stop the server
			return
		}
		usage, runErr := measure.Run(context.WithoutCancel(ctx), cmd)
		total.Wall, total.CPU, err = total.Wall+usage.Wall, total.CPU+usage.CPU, errors.Join(err, runErr, ctx.Err())
	}
	run(true, "initdb", append(strings.Fields(job.initdb), "--no-sync", "--username=postgres", "--encoding=UTF8")...)
	run(true, "pg_ctl", "start", "--log", filepath.Join(dir, "server.log"), "--options", loadingSettings+dir)
	run(false, "createdb")
	run(false, "pg_restore", "--jobs=2", "--dbname="+targetDatabase, s.path(job.archive))
	run(false, "vacuumdb", "--analyze-only", "--jobs=2")
	run(true, "pg_ctl", "stop")
	run(true, "initdb", "--sync-only")
	return total, err
}
