package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/pgrush/pgrush/cmd/internal/calibrate"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
)

func init() { register(sequentialSuite) }

func sequentialSuite() Suite {
	b := Suite{
		Name: "sequential", Title: "Cold sequential read, in MB/s",
		columns: []string{"Back end", "readahead", "Best of dd", "Best of fio", "Ours / the best (range)"},
	}
	for _, method := range []calibrate.Method{calibrate.Ring, calibrate.Pread} {
		b.cases = append(b.cases, diskCase(method.String(), method.String(), func(ctx context.Context, s *Session) (row, error) {
			return measureSequential(ctx, s, calibrate.Pass{Path: s.path(diskFile), Method: method, Direct: s.directAvailable()})
		}))
	}
	return b
}

func measureSequential(ctx context.Context, s *Session, pass calibrate.Pass) (row, error) {
	if !s.possible(pass) {
		return row{Cells: []string{unavailable}}, nil
	}
	info, err := os.Stat(pass.Path)
	if err != nil {
		return row{}, err
	}
	ours := cold(fmt.Sprint("readahead", pass), pass.Path, func(ctx context.Context) (time.Duration, error) {
		result, err := calibrate.Read(ctx, pass)
		return result.Elapsed, err
	})
	dd, fio := ddReaders(pass), fioReaders(pass)
	results, err := s.race(ctx, s.runs, slices.Concat([]contender{ours}, dd, fio)...)
	if err != nil {
		return row{}, err
	}
	fastest := func(candidates []series) series {
		return slices.MinFunc(candidates, func(a, b series) int { return cmp.Compare(a.wall(), b.wall()) })
	}
	var cells []string
	for _, candidates := range [][]series{results[:1], results[1 : 1+len(dd)], results[1+len(dd):]} {
		if len(candidates) == 0 {
			cells = append(cells, unavailable)
		} else {
			cells = append(cells, megabytes(float64(info.Size())/fastest(candidates).wall().Seconds()))
		}
	}
	p := pair{ours: results[0], peer: fastest(results[1:])}
	return row{Cells: append(cells, p.ratio().String())}, nil
}

func ddReaders(pass calibrate.Pass) []contender {
	readers := []contender{plainReader(pass.Path, "dd", "if="+pass.Path, "of="+os.DevNull, "bs=1M")}
	if pass.Direct {
		readers = append(readers, plainReader(pass.Path, "dd", "if="+pass.Path, "of="+os.DevNull, "bs=16M", "iflag=direct"))
	}
	return readers
}

func fioReaders(pass calibrate.Pass) []contender {
	if _, err := exec.LookPath("fio"); err != nil || !pass.Direct {
		return nil
	}
	engines := []string{"libaio"}
	if ringAvailable() {
		engines = append(engines, "io_uring")
	}
	var readers []contender
	for _, engine := range engines {
		readers = append(readers, cold("fio "+engine, pass.Path, func(ctx context.Context) (time.Duration, error) {
			return runFio(ctx, pass.Path, engine)
		}))
	}
	return readers
}

// runFio takes fio's own figure for the speed, which leaves out its slow start.
func runFio(ctx context.Context, path, engine string) (time.Duration, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	var output bytes.Buffer
	cmd := withHugePages(exec.Command("fio", "--readonly", "--output-format=json", "--name=read", "--rw=read", "--direct=1",
		"--bs=2M", "--iodepth=32", "--ioengine="+engine, "--filename="+strings.ReplaceAll(path, ":", `\:`)))
	cmd.Stdout = &output
	if err := measure.Execute(ctx, cmd); err != nil {
		return 0, err
	}
	var result struct {
		Jobs []struct {
			Read struct {
				Rate float64 `json:"bw_bytes"`
			} `json:"read"`
		} `json:"jobs"`
	}
	if err := json.Unmarshal(output.Bytes(), &result); err != nil || len(result.Jobs) == 0 || result.Jobs[0].Read.Rate <= 0 {
		return 0, fmt.Errorf("fio reported no speed: %.200s", output.Bytes())
	}
	return time.Duration(float64(info.Size()) / result.Jobs[0].Read.Rate * float64(time.Second)), nil
}
