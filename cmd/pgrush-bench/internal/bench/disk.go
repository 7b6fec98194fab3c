package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/pgrush/pgrush/cmd/internal/calibrate"
	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
	"github.com/pgrush/pgrush/uring"
)

// diskFile is any large file: the experiments here never look inside it.
var diskFile = bulk(workload.Gzip, workload.Pipe)

// passTime bounds each of the hundreds of passes behind the skip and window tables.
const passTime = 120 * time.Millisecond

const unavailable = "n/a"

func diskCase(name, label string, run func(context.Context, *Session) (row, error)) benchCase {
	return benchCase{name, label, []workload.Archive{diskFile}, run}
}

func ringAvailable() bool {
	queue, err := uring.New(uring.Ring, 1)
	return err == nil && queue.Close() == nil
}

func (s *Session) directAvailable() bool {
	file, err := uring.OpenDirect(s.path(diskFile))
	return err == nil && file.Close() == nil
}

func (s *Session) possible(pass calibrate.Pass) bool {
	return (pass.Method != calibrate.Ring || ringAvailable()) && (!pass.Direct || s.directAvailable())
}

// coldPass is the speed of one short cold pass, in bytes a second. With a gap of 0 it reads everything.
func (s *Session) coldPass(ctx context.Context, pass calibrate.Pass, gap int64) (float64, error) {
	pass.Path, pass.Limit = s.path(diskFile), passTime
	if err := calibrate.Evict(pass.Path); err != nil {
		return 0, err
	}
	if gap == 0 {
		result, err := calibrate.Read(ctx, pass)
		return result.Rate(), err
	}
	result, err := calibrate.Skip(ctx, pass, gap)
	return result.Rate(), err
}

// coldRate is the median of several cold passes.
func (s *Session) coldRate(ctx context.Context, pass calibrate.Pass, gap int64) (float64, error) {
	var rates []float64
	for range s.runs {
		rate, err := s.coldPass(ctx, pass, gap)
		if err != nil {
			return 0, err
		}
		rates = append(rates, rate)
	}
	return measure.Median(rates), nil
}

func megabytes(rate float64) string { return measure.Number(rate / 1e6) }

// roundSize writes a power of two without decimals.
func roundSize(n int64) string { return strings.Replace(text.Bytes(n), ".0", "", 1) }

// cold evicts the file before each run of read, which says how long it took.
func cold(key, path string, read func(context.Context) (time.Duration, error)) contender {
	return contender{key: key, run: func(ctx context.Context, _ bool) (result sample, err error) {
		if err := calibrate.Evict(path); err != nil {
			return sample{}, err
		}
		result.Wall, err = read(ctx)
		return result, err
	}}
}

// plainReader times a program that reads the whole file.
func plainReader(path, name string, arguments ...string) contender {
	return cold(fmt.Sprint(name, arguments), path, func(ctx context.Context) (time.Duration, error) {
		usage, err := measure.Run(ctx, withHugePages(exec.Command(name, arguments...)))
		return usage.Wall, err
	})
}

// withHugePages has glibc give a program the kind of buffers that readahead has; they can double the speed of direct reads.
func withHugePages(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(os.Environ(), "GLIBC_TUNABLES=glibc.malloc.hugetlb=1")
	return cmd
}
