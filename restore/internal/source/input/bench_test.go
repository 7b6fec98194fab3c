package input_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

// BenchmarkDecode decodes the tables of the archives that the pattern in
// $PGRUSH_BENCH_ARCHIVES matches, or else of a fixture for each codec.
func BenchmarkDecode(b *testing.B) {
	pattern := os.Getenv("PGRUSH_BENCH_ARCHIVES")
	if pattern == "" {
		pattern = inputtest.Fixture("pg18-*-piped.dump")
	}
	for _, path := range inputtest.Must(filepath.Glob(pattern))(b) {
		b.Run(filepath.Base(path), func(b *testing.B) {
			a := inputtest.Open(b, input.Config{Path: path})
			b.ReportAllocs()
			for b.Loop() {
				var size int64
				for _, e := range inputtest.DataEntries(a) {
					if e.Desc == "TABLE DATA" {
						size += decodedSize(b, inputtest.Must(a.Open(b.Context(), e))(b))
					}
				}
				b.SetBytes(size)
			}
		})
	}
}

func decodedSize(b *testing.B, data *input.Data) (size int64) {
	for {
		piece, err := data.Next()
		if errors.Is(err, io.EOF) {
			inputtest.Check(b, data.Close())
			return size
		}
		inputtest.Check(b, err)
		size += int64(len(piece))
	}
}
