package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
)

// sample is one run.
type sample struct {
	measure.Usage
	serverCPU time.Duration // 0 if unknown
	report    report        // of pgrush only
	outcome   string        // the script, its hash or a snapshot of the database; empty if this run was not examined
	timedOut  bool
}

// report is the part of pgrush's --report that the tables show.
type report struct {
	Rows int64 `json:"rows"`
	IO   struct {
		Backend   string `json:"backend"`
		Reads     int64  `json:"reads"`
		BytesRead int64  `json:"bytes_read"`
		Requests  int64  `json:"requests"`
	} `json:"io"`
	Entries []reportEntry `json:"entries"`
}

type reportEntry struct {
	ID     int    `json:"id"`
	Method string `json:"method"`
}

// contender is a run that can be repeated.
type contender struct {
	key string // equal keys mean the same work, which is measured once a session
	run func(ctx context.Context, first bool) (sample, error)
}

// race runs the contenders in turn until each has the given number of samples. The order
// reverses every round; pgrush is listed first, so it pays for whatever is still cold.
func (s *Session) race(ctx context.Context, rounds int, contenders ...contender) ([]series, error) {
	order := slices.Clone(contenders)
	for round := range rounds {
		for _, c := range order {
			done := s.samples[c.key]
			if len(done) > round || series(done).timedOut() {
				continue
			}
			next, err := c.run(ctx, round == 0)
			if err != nil {
				return nil, err
			}
			s.samples[c.key] = append(done, next)
		}
		slices.Reverse(order)
	}
	results := make([]series, len(contenders))
	for i, c := range contenders {
		results[i] = s.samples[c.key]
	}
	return results, nil
}

// duel races pgrush against one peer, and checks that they agree.
func (s *Session) duel(ctx context.Context, ours, peer contender) (pair, error) {
	results, err := s.race(ctx, s.runs, ours, peer)
	if err != nil {
		return pair{}, err
	}
	return pair{ours: results[0], peer: results[1]}, agree(results[0][0].outcome, results[1][0].outcome)
}

// agree names the first line at which two outcomes differ.
func agree(ours, peer string) error {
	if ours == "" || peer == "" {
		return fmt.Errorf("nothing to compare: pgrush gave %d bytes and its peer %d", len(ours), len(peer))
	}
	const end = "(the end)"
	ourLines, peerLines := append(strings.Split(ours, "\n"), end), append(strings.Split(peer, "\n"), end)
	for i := range min(len(ourLines), len(peerLines)) {
		if ourLines[i] != peerLines[i] {
			return fmt.Errorf("the results differ at line %d: pgrush has %q and its peer %q", i+1, ourLines[i], peerLines[i])
		}
	}
	return nil
}

// time measures a prepared command of the program.
func (s *Session) time(ctx context.Context, p program, cmd *exec.Cmd) (sample, error) {
	reportPath := filepath.Join(s.scratch, "report.json")
	if p.isPgrush {
		cmd.Args = slices.Insert(cmd.Args, 1, "--report="+reportPath)
	}
	usage, err := measure.Run(ctx, cmd)
	result := sample{Usage: usage}
	if err != nil || !p.isPgrush {
		return result, err
	}
	written, err := os.ReadFile(reportPath)
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(written, &result.report); err != nil {
		return result, fmt.Errorf("reading pgrush's report: %w", err)
	}
	return result, os.Remove(reportPath)
}

// series is the runs of one contender; there is at least one.
type series []sample

func (s series) timedOut() bool {
	return slices.ContainsFunc(s, func(run sample) bool { return run.timedOut })
}

func each[T any](s series, value func(sample) T) []T {
	values := make([]T, len(s))
	for i, run := range s {
		values[i] = value(run)
	}
	return values
}

func (s series) walls() []time.Duration {
	return each(s, func(run sample) time.Duration { return run.Wall })
}

func (s series) wall() time.Duration { return measure.Median(s.walls()) }

func (s series) cpus() []time.Duration {
	return each(s, func(run sample) time.Duration { return run.CPU })
}

func (s series) cpu() time.Duration { return measure.Median(s.cpus()) }

func (s series) reads() int64 {
	return measure.Median(each(s, func(run sample) int64 { return run.report.IO.Reads }))
}

func (s series) bytesRead() int64 {
	return measure.Median(each(s, func(run sample) int64 { return run.report.IO.BytesRead }))
}

func (s series) peak() measure.Memory {
	var highest measure.Memory
	for _, run := range s {
		if run.Peak.Bytes > highest.Bytes {
			highest = run.Peak
		}
	}
	return highest
}

// pair is pgrush's runs and its peer's, of the same work.
type pair struct{ ours, peer series }

func (p pair) ratio() measure.Spread { return measure.Ratios(p.peer.walls(), p.ours.walls()) }

const peerColumn = "pg_restore"

// pairColumns heads a table whose rows come from pair.row.
func pairColumns(first string, extra ...string) []string {
	return slices.Concat([]string{first, peerColumn, "pgrush", "Ratio (range)"}, extra,
		[]string{"CPU, theirs / ours", "Peak memory, theirs / ours"})
}

func (p pair) row(extra ...string) row {
	return row{Ratio: p.ratio(), Cells: slices.Concat(
		[]string{measure.Duration(p.peer.wall()), measure.Duration(p.ours.wall()), p.ratio().String()},
		extra,
		[]string{
			measure.Duration(p.peer.cpu()) + " / " + measure.Duration(p.ours.cpu()),
			p.peer.peak().String() + " / " + p.ours.peak().String(),
		})}
}
