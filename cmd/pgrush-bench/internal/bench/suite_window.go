package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/calibrate"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
)

func init() { register(windowSuite) }

func windowSuite() Suite {
	b := Suite{
		Name: "window", Title: "Cold reads by window size, in MB/s",
		columns: []string{
			"Window, readers", "Kernel readahead", "pread", "io_uring", "pread, direct", "io_uring, direct",
			"pread / kernel", "io_uring / kernel",
		},
	}
	for window := 4 << 10; window <= 16<<20; window *= 4 {
		for _, readers := range []int{1, 2, 4} {
			size := roundSize(int64(window))
			name := fmt.Sprintf("%s-%d", strings.ReplaceAll(size, " ", ""), readers)
			b.cases = append(b.cases, diskCase(name, fmt.Sprintf("%s, %d", size, readers), func(ctx context.Context, s *Session) (row, error) {
				return measureWindow(ctx, s, window, readers)
			}))
		}
	}
	return b
}

func measureWindow(ctx context.Context, s *Session, window, readers int) (row, error) {
	passes := []calibrate.Pass{
		{Method: calibrate.Kernel}, {Method: calibrate.Pread}, {Method: calibrate.Ring},
		{Method: calibrate.Pread, Direct: true}, {Method: calibrate.Ring, Direct: true},
	}
	rates := make([][]float64, len(passes)) // empty where a pass is impossible
	for range s.runs {
		for i, pass := range passes {
			pass.Window, pass.Readers = window, readers
			if !s.possible(pass) {
				continue
			}
			rate, err := s.coldPass(ctx, pass, 0)
			if err != nil {
				return row{}, err
			}
			rates[i] = append(rates[i], rate)
		}
	}
	cells := slices.Repeat([]string{unavailable}, len(passes)+2)
	for i, pass := range passes {
		if len(rates[i]) == 0 {
			continue
		}
		cells[i] = megabytes(measure.Median(rates[i]))
		if pass.Method != calibrate.Kernel && !pass.Direct {
			cells[len(passes)+i-1] = measure.Ratios(rates[i], rates[0]).String()
		}
	}
	return row{Cells: cells}, nil
}
