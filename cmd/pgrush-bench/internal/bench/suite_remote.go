package bench

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/latency"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
	"github.com/pgrush/pgrush/restore/archive"
)

func init() { register(remoteSuite) }

var objectStore = latency.Link{Delay: 30 * time.Millisecond, Bandwidth: 25e6}

// remoteWork makes the contenders of one row, and says anything more of what pgrush fetched.
type remoteWork func(s *Session, r remoteArchive) (ours, peer contender, note func() string)

// remoteArchive is an archive behind a URL.
type remoteArchive struct {
	archive workload.Archive
	files   *latency.FileServer
}

func remoteSuite() Suite {
	b := Suite{
		Name: "remote", Title: "An archive behind a URL, at 30 ms a request and 25 MB/s a connection",
		columns: []string{"Work", "`curl \\| pg_restore`", "pgrush", "Ratio", "Requests", "Fetched", "Peak memory"},
	}
	add := func(name, label string, a workload.Archive, work remoteWork) {
		b.cases = append(b.cases, benchCase{name, label, []workload.Archive{a}, func(ctx context.Context, s *Session) (row, error) {
			return s.measureRemote(ctx, a, work)
		}})
	}
	lastTable := remoteOutput("--table="+workload.LastTable, "--file=-", fixedKey)
	add("list", "`-l`", bulk(workload.Gzip, workload.Redirect), remoteOutput("--list"))
	add("last", "the last table, with offsets", bulk(workload.Gzip, workload.Redirect), lastTable)
	add("gallop", "the last table, gzip without offsets", bulk(workload.Gzip, workload.Pipe), lastTable)
	add("script", "all of an uncompressed archive to a script", bulk(workload.None, workload.Pipe), remoteOutput("--file=-", fixedKey))
	add("resume", "`--resume` after a kill halfway; pg_restore starts again", defaultDump(workload.EqualTables), remoteResume)
	return b
}

// measureRemote runs the peer only once: the link sets its time, which is over a minute for 2 GB.
func (s *Session) measureRemote(ctx context.Context, a workload.Archive, work remoteWork) (row, error) {
	if err := bringIntoCache(s.path(a)); err != nil {
		return row{}, err
	}
	files, err := latency.ServeFile(s.path(a), objectStore)
	if err != nil {
		return row{}, err
	}
	defer func() { _ = files.Close() }()
	ours, peer, note := work(s, remoteArchive{a, files})
	ourRuns, err := s.race(ctx, s.runs, ours)
	if err != nil {
		return row{}, err
	}
	peerRuns, err := s.race(ctx, 1, peer)
	if err != nil {
		return row{}, err
	}
	o, p := ourRuns[0], peerRuns[0]
	requests := measure.Median(each(o, func(run sample) int64 { return run.report.IO.Requests }))
	return row{Cells: []string{
		measure.Duration(p.wall()), measure.Duration(o.wall()), measure.Number(p.wall().Seconds() / o.wall().Seconds()),
		strconv.FormatInt(requests, 10), text.Bytes(o.bytesRead()) + note(), o.peak().String(),
	}}, agree(o[0].outcome, p[0].outcome)
}

// timeRemote gives pgrush the URL, and pg_restore the output of curl.
func (s *Session) timeRemote(ctx context.Context, p program, cmd *exec.Cmd, r remoteArchive) (sample, error) {
	if p.isPgrush {
		cmd.Args = append(cmd.Args, r.files.URL())
		return s.time(ctx, p, cmd)
	}
	curl := exec.CommandContext(ctx, "curl", "--disable", "--silent", "--noproxy", "*", r.files.URL())
	download, err := curl.StdoutPipe()
	if err != nil {
		return sample{}, err
	}
	if err := curl.Start(); err != nil {
		return sample{}, err
	}
	defer func() { _, _ = curl.Process.Kill(), curl.Wait() }() // pg_restore may have no use for the rest
	cmd.Stdin = download
	return s.time(ctx, p, cmd)
}

// remoteOutput times a listing or a script, which is discarded. The outcome is the hash of what
// pgrush writes from the URL, and pg_restore from the local file, in a run that is not timed.
func remoteOutput(flags ...string) remoteWork {
	return func(s *Session, r remoteArchive) (ours, peer contender, note func() string) {
		contend := func(p program, examined string) contender {
			return contender{key: fmt.Sprint("remote", p, r.archive, flags), run: func(ctx context.Context, first bool) (sample, error) {
				result, err := s.timeRemote(ctx, p, exec.Command(p.path, flags...), r)
				if err != nil || !first {
					return result, err
				}
				hash, cmd := sha256.New(), exec.Command(p.path, append(slices.Clone(flags), examined)...)
				cmd.Stdout = hash
				err = measure.Execute(ctx, cmd)
				result.outcome = fmt.Sprintf("output with SHA-256 %x", hash.Sum(nil))
				return result, err
			}}
		}
		return contend(s.pgrush, r.files.URL()), contend(s.peer, s.path(r.archive)), func() string { return "" }
	}
}

// remoteResume times the run that follows an interrupted one.
func remoteResume(s *Session, r remoteArchive) (ours, peer contender, note func() string) {
	var again string
	contend := func(p program, flags ...string) contender {
		return contender{key: fmt.Sprint("remote resume", p), run: func(ctx context.Context, first bool) (sample, error) {
			tables, err := tableSpans(s.path(r.archive))
			if err != nil {
				return sample{}, err
			}
			srv, err := s.freshServer(profile{})
			if err != nil {
				return sample{}, err
			}
			command := func() *exec.Cmd { return srv.Command(p.path, append(flags, "--dbname="+targetDatabase)...) }
			if p.isPgrush {
				// Reads do not stop at a table's end, so the stall comes within the first table of the second half.
				next := tables[len(tables)/2]
				r.files.HoldFrom((next.Start + next.End) / 2)
				if err := killWhenQuiet(ctx, command(), r.files.URL()); err != nil {
					return sample{}, err
				}
				r.files.HoldFrom(tables[len(tables)-1].End)
			}
			result, err := s.timeRemote(ctx, p, command(), r)
			if p.isPgrush {
				again = fetchedAgain(tables, result.report, r.files.Sent())
			}
			if err == nil && first {
				result.outcome, err = srv.Snapshot(targetDatabase)
			}
			return result, err
		}}
	}
	return contend(s.pgrush, "--resume"), contend(s.peer), func() string { return again }
}

// tableSpan is the place of a table's data in an archive.
type tableSpan struct {
	latency.Span
	dumpID int
}

func tableSpans(path string) ([]tableSpan, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	toc, err := archive.ReadTOC(file)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	var tables []tableSpan
	for _, e := range toc.Entries {
		if !e.HadDumper {
			continue
		}
		if len(tables) > 0 {
			tables[len(tables)-1].End = e.Offset
		}
		tables = append(tables, tableSpan{latency.Span{Start: e.Offset, End: size}, e.DumpID})
	}
	return tables, err
}

// fetchedAgain says how much was sent of the tables that the run found finished.
func fetchedAgain(tables []tableSpan, run report, sent []latency.Span) string {
	var finished, size, again int64
	for _, table := range tables {
		if !slices.ContainsFunc(run.Entries, func(e reportEntry) bool { return e.ID == table.dumpID && e.Method == "resumed" }) {
			continue
		}
		finished, size = finished+1, size+table.End-table.Start
		for _, piece := range sent {
			again += max(min(piece.End, table.End)-max(piece.Start, table.Start), 0)
		}
	}
	return fmt.Sprintf(", with %s of the %s in %d finished tables", text.Bytes(again), text.Bytes(size), finished)
}

// quietTime without a message under -v shows that a restore has come to a stalled read.
const quietTime = 3 * time.Second

// killWhenQuiet runs a restore from a URL that stalls, and kills it once it can do no more.
func killWhenQuiet(ctx context.Context, cmd *exec.Cmd, url string) error {
	running, kill := context.WithCancel(ctx)
	defer kill()
	cmd.Args = append(cmd.Args, "--verbose", url)
	cmd.Stderr = postponer{time.AfterFunc(quietTime, kill)}
	err := measure.Execute(running, cmd)
	if errors.Is(err, context.Canceled) {
		return ctx.Err()
	}
	return errors.Join(errors.New("the restore ended before it could be killed"), err)
}

// postponer restarts a timer with each write.
type postponer struct{ timer *time.Timer }

func (p postponer) Write(b []byte) (int, error) {
	p.timer.Reset(quietTime)
	return len(b), nil
}
