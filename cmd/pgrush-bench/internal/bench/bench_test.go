package bench

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func TestSelect(t *testing.T) {
	selected, err := Select([]string{"decode", "locate/zstd", "locate/gzip", "decode/lz4:7", "decode:5"})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, b := range selected {
		got = append(got, b.Name+": "+strings.Join(b.Rows(), " "))
	}
	if want := []string{"decode: none gzip zstd lz4 accounts-gzip accounts-zstd accounts-lz4 shop-gzip shop-zstd shop-lz4", "locate: gzip zstd"}; !slices.Equal(got, want) {
		t.Errorf("selected %q, want %q", got, want)
	}
	if decode, locate := selected[0].runs, selected[1].runs; decode["lz4"] != 7 || decode["gzip"] != 5 || locate["gzip"] != 0 {
		t.Errorf("the run counts are %v and %v", decode, locate)
	}
	if _, err := Select([]string{"decode", "decode/brotli"}); err == nil || !strings.Contains(err.Error(), `"decode/brotli"`) {
		t.Errorf("an unknown row gave %v", err)
	}
}

func TestRaceAlternatesAndReuses(t *testing.T) {
	s := &Session{samples: map[string][]sample{}}
	var order string
	named := func(key string) contender {
		return contender{key, func(_ context.Context, first bool) (sample, error) {
			if first {
				order += strings.ToUpper(key)
			} else {
				order += key
			}
			return sample{timedOut: key == "x"}, nil
		}}
	}
	for _, contenders := range [][]contender{{named("a"), named("b")}, {named("c"), named("b"), named("x")}} {
		if _, err := s.race(t.Context(), 3, contenders...); err != nil {
			t.Fatal(err)
		}
	}
	if want := "ABbaab" + "CXcc"; order != want {
		t.Errorf("ran %s, want %s", order, want)
	}
}

func TestAgree(t *testing.T) {
	if err := agree("a\nb", "a\nb"); err != nil {
		t.Error(err)
	}
	for _, outcomes := range [][2]string{{"a\nb", "a\nc"}, {"a", "a\nb"}, {"a\n", "a"}, {"", ""}} {
		if agree(outcomes[0], outcomes[1]) == nil {
			t.Errorf("%q agree", outcomes)
		}
	}
}

func TestFloorDividesAllCPUAmongCores(t *testing.T) {
	runs := series{{Usage: measure.Usage{Wall: 5 * time.Second, CPU: time.Second}, serverCPU: 7 * time.Second}}
	if got, want := floor(runs, 2), "4.00 s (80%)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLatestResultOfEachRowIsKept(t *testing.T) {
	store := &workload.Store{Root: t.TempDir(), Scale: 1}
	if err := os.Mkdir(store.Dir(), 0o755); err != nil {
		t.Fatal(err)
	}
	save := func(name string, ratio float64) {
		if err := saveRow(store, "decode", name, row{[]string{measure.Number(ratio)}, measure.Spread{Median: ratio, Low: ratio, High: ratio}}); err != nil {
			t.Fatal(err)
		}
	}
	save("lz4", 1.25)
	save("gzip", 2.25)
	save("lz4", 3.25)
	tables, err := Tables(store, All())
	if err != nil || !strings.HasSuffix(tables, "--:|\n| gzip | 2.25 |\n| lz4 | 3.25 |\n") {
		t.Errorf("got error %v and tables\n%s", err, tables)
	}
	svg, err := Chart(store)
	if drawn := string(svg); err != nil || !strings.Contains(drawn, "2.25×") || !strings.Contains(drawn, "3.25×") || strings.Contains(drawn, "1.25×") {
		t.Errorf("got error %v and chart\n%s", err, drawn)
	}
}

func TestBreakEven(t *testing.T) {
	gaps := []int64{1 << 10, 4 << 10, 16 << 10}
	for want, skipRates := range map[string][]float64{
		"10 KiB":      {10, 50, 150},
		"7 KiB":       {120, 80, 160}, // an early win that does not last
		"under 1 KiB": {100, 200, 300},
		"over 16 KiB": {10, 20, 30},
	} {
		if got := breakEven(gaps, skipRates, 100); got != want {
			t.Errorf("%v: got %s, want %s", skipRates, got, want)
		}
	}
}
