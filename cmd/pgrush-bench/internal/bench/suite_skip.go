package bench

import (
	"context"

	"github.com/pgrush/pgrush/cmd/internal/calibrate"
	"github.com/pgrush/pgrush/readahead"
)

func init() { register(skipSuite) }

var skipGaps = []int64{2, 64, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20}

func skipSuite() Suite {
	b := Suite{Name: "skip", Title: "Skipping gaps against reading through, in MB/s of the file", columns: []string{"Method", "Read through"}}
	for _, gap := range skipGaps {
		b.columns = append(b.columns, roundSize(gap))
	}
	b.columns = append(b.columns, "Break-even")
	add := func(name, label string, through calibrate.Pass, chains int) {
		b.cases = append(b.cases, diskCase(name, label, func(ctx context.Context, s *Session) (row, error) {
			if !s.possible(through) {
				return row{Cells: []string{unavailable}}, nil
			}
			readRate, err := s.coldRate(ctx, through, 0)
			if err != nil {
				return row{}, err
			}
			hop := through
			hop.Window, hop.Readers = readahead.MinWindow, chains
			cells, skipRates := []string{megabytes(readRate)}, make([]float64, len(skipGaps))
			for i, gap := range skipGaps {
				skipRates[i], err = s.coldRate(ctx, hop, gap)
				if err != nil {
					return row{}, err
				}
				cells = append(cells, megabytes(skipRates[i]))
			}
			return row{Cells: append(cells, breakEven(skipGaps, skipRates, readRate))}, nil
		}))
	}
	add("stdio", "seek and read, as pg_restore does", calibrate.Pass{Method: calibrate.Kernel, Window: 128 << 10}, 1)
	add("pread-1", "pread, direct, one chain", calibrate.Pass{Method: calibrate.Pread, Direct: true}, 1)
	add("pread-16", "pread, direct, 16 chains", calibrate.Pass{Method: calibrate.Pread, Direct: true}, 16)
	add("uring-16", "io_uring, direct, 16 chains", calibrate.Pass{Method: calibrate.Ring, Direct: true}, 16)
	return b
}

// breakEven is the gap above which skipping always wins. Its speed grows with the gap, nearly in a line.
func breakEven(gaps []int64, skipRates []float64, readRate float64) string {
	above := len(gaps)
	for above > 0 && skipRates[above-1] >= readRate {
		above--
	}
	switch above {
	case 0:
		return "under " + roundSize(gaps[0])
	case len(gaps):
		return "over " + roundSize(gaps[above-1])
	}
	below := above - 1
	share := (readRate - skipRates[below]) / (skipRates[above] - skipRates[below])
	return roundSize(gaps[below] + int64(share*float64(gaps[above]-gaps[below])))
}
