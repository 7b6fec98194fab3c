package input_test

import (
	"bytes"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

// startSeries returns a series over an archive's tables, once it has decoded something early.
func startSeries(t *testing.T, cfg input.Config) (*input.Series, []*archive.Entry) {
	t.Helper()
	cores := runtime.GOMAXPROCS(2)
	t.Cleanup(func() { runtime.GOMAXPROCS(cores) })
	cfg.DecodeBound = true
	a := inputtest.Open(t, cfg)
	// Reversed, so that the long table is not the first, which is left to the consumer.
	entries := inputtest.DataEntries(a)
	slices.Reverse(entries)
	inputtest.Check(t, a.AwaitSizes(t.Context(), entries))
	inputtest.Check(t, a.Expect(t.Context(), entries))
	series := a.Series(t.Context(), entries)
	t.Cleanup(series.Close)
	for a.Stats().Stored == 0 {
		runtime.Gosched()
	}
	return series, slices.DeleteFunc(entries, func(e *archive.Entry) bool { return e.Desc != "TABLE DATA" })
}

func readTable(series *input.Series, e *archive.Entry) (string, error) {
	data, err := series.Open(e)
	if err != nil {
		return "", err
	}
	defer func() { _ = data.Close() }()
	rows, err := io.ReadAll(data)
	return string(rows), err
}

func TestASeriesGivesEachTableWhole(t *testing.T) {
	for _, name := range []string{"pg18-zstd.dump", "pg18-lz4-piped.dump", "pg18-zstd.dir", "pg18-long-redirected.dump"} {
		// The least memory has room for two pieces, so a table is handed over half decoded.
		for _, memory := range []int64{128 << 10, 0} {
			series, tables := startSeries(t, input.Config{Path: inputtest.Fixture(name), IO: readahead.Config{Memory: memory}})
			for _, e := range tables {
				if got, err := readTable(series, e); err != nil || got != inputtest.SourceContents()[e.Tag] {
					t.Errorf("%s with memory %d: %s has %d bytes, and %v", name, memory, e.Tag, len(got), err)
				}
			}
		}
	}
}

func TestASeriesReportsDamageInItsTurn(t *testing.T) {
	contents := inputtest.FixtureBytes(t, "pg18-zstd.dump")
	const magic = "\x28\xb5\x2f\xfd"
	first := bytes.Index(contents, []byte(magic)) + len(magic)
	contents[first+bytes.Index(contents[first:], []byte(magic))] ^= 1
	series, tables := startSeries(t, input.Config{Path: inputtest.Save(t, "damaged", contents)})
	for i, e := range tables {
		_, err := readTable(series, e)
		if i == len(tables)-2 {
			inputtest.WantDamage(t, err, e.Tag)
		} else {
			inputtest.Check(t, err)
		}
	}
}

// The check for leaked goroutines, and the race detector, watch over this one.
func TestASeriesMayBeAbandoned(t *testing.T) {
	series, tables := startSeries(t, input.Config{Path: inputtest.Fixture("pg18-lz4.dump"), IO: inputtest.Tight})
	series.Close()
	if _, err := readTable(series, tables[len(tables)-1]); err == nil {
		t.Error("a closed series still reads")
	}
}
