package bench

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"

	"github.com/creack/pty"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

// defaultDump is what "pg_dump -Fc -f file" writes.
func defaultDump(source *workload.Source) workload.Archive {
	return workload.Archive{Source: source, Codec: workload.Gzip, Output: workload.File}
}

func restoreCase(name, label string, job restoreJob, run func(context.Context, *Session, restoreJob) (row, error)) benchCase {
	return benchCase{name, label, []workload.Archive{job.archive}, func(ctx context.Context, s *Session) (row, error) {
		return run(ctx, s, job)
	}}
}

// restoreJob is a restore into the target database.
type restoreJob struct {
	archive   workload.Archive
	profile   profile
	jobs      int // 0 leaves it to the program
	flags     []string
	piped     bool // the archive arrives on standard input
	terminal  bool // the program's output goes to a pseudo-terminal
	unchecked bool // the database is not compared with another
}

func (j restoreJob) withJobs(jobs int) restoreJob {
	j.jobs = jobs
	return j
}

// restore runs the job on a fresh database, and takes a snapshot after the first run.
func (s *Session) restore(p program, job restoreJob) contender {
	return contender{key: fmt.Sprint("restore", p, job.archive, job), run: func(ctx context.Context, first bool) (sample, error) {
		srv, err := s.freshServer(job.profile)
		if err != nil {
			return sample{}, err
		}
		result, err := s.timeRestore(ctx, srv, p, job)
		if err == nil && first && !job.unchecked {
			result.outcome, err = examine(p, s.databases, job.archive.Source, func() (string, error) { return srv.Snapshot(targetDatabase) })
		}
		return result, err
	}}
}

func (s *Session) timeRestore(ctx context.Context, srv *server, p program, job restoreJob) (sample, error) {
	path := s.path(job.archive)
	if err := bringIntoCache(path); err != nil {
		return sample{}, err
	}
	cmd := srv.Command(p.path, append([]string{"--dbname=" + targetDatabase}, job.flags...)...)
	if job.jobs > 0 {
		cmd.Args = append(cmd.Args, "--jobs="+strconv.Itoa(job.jobs))
	}
	if srv.proxy != nil {
		cmd.Args = append(cmd.Args, "--port="+strconv.Itoa(srv.proxy.Port()))
	}
	if job.piped {
		file, err := os.Open(path)
		if err != nil {
			return sample{}, err
		}
		defer func() { _ = file.Close() }()
		cmd.Stdin = struct{ io.Reader }{file} // os/exec puts a pipe before anything but an *os.File
	} else {
		cmd.Args = append(cmd.Args, path)
	}
	if job.terminal {
		release, err := attachTerminal(cmd)
		if err != nil {
			return sample{}, err
		}
		defer release()
	}

	before, errBefore := measure.FamilyCPU(srv.postmaster)
	result, err := s.time(ctx, p, cmd)
	if after, errAfter := measure.FamilyCPU(srv.postmaster); errBefore == nil && errAfter == nil {
		result.serverCPU = after - before
	}
	return result, err
}

// attachTerminal sends the command's output to a pseudo-terminal that nobody watches.
func attachTerminal(cmd *exec.Cmd) (release func(), err error) {
	screen, terminal, err := pty.Open()
	if err != nil {
		return nil, err
	}
	release = func() { _, _ = terminal.Close(), screen.Close() }
	if err := pty.Setsize(screen, &pty.Winsize{Rows: 24, Cols: 80}); err != nil {
		release()
		return nil, err
	}
	go func() { _, _ = io.Copy(io.Discard, screen) }()
	cmd.Stdout, cmd.Stderr = terminal, terminal
	cmd.Env = append(cmd.Env, "TERM=xterm-256color")
	return release, nil
}
