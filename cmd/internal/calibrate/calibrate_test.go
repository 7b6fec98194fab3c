package calibrate

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func writeFile(t *testing.T, dir, name string, size int) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPassesCoverTheRange(t *testing.T) {
	const size = 1 << 20
	path := writeFile(t, t.TempDir(), "file", size+500)
	for _, method := range []Method{Kernel, Pread} {
		for _, readers := range []int{1, 4} {
			pass := Pass{Path: path, Offset: 500, Method: method, Window: 64 << 10, Readers: readers}
			if got, err := Read(t.Context(), pass); err != nil || got.Bytes != size || got.Reads != 16 {
				t.Errorf("Read by %v, %d readers = %+v, %v; want 1 MiB in 16 reads", method, readers, got, err)
			}
			if got, err := Skip(t.Context(), pass, 8192-headerSize); err != nil || got.Bytes != size || got.Reads != 128 {
				t.Errorf("Skip by %v, %d readers = %+v, %v; want 1 MiB in 128 reads", method, readers, got, err)
			}
		}
	}
}

func TestRunChartsTheLargestFileOfADirectory(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "toc.dat", 100)
	path := coldFile(t, dir)

	var out strings.Builder
	if err := run(t.Context(), dir, &out, 20*time.Millisecond); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{filepath.Base(path), "16MiB", "  cat ", "--window=", "--queue-depth="} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("output lacks %q:\n%s", want, &out)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Run(ctx, path, &out); !errors.Is(err, context.Canceled) {
		t.Errorf("canceled Run = %v", err)
	}
}

func TestRunRefusesWhatCannotBeMeasured(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{
		writeFile(t, dir, "small", 2048): "too small to measure a disk (2KiB); name any file of 64MiB",
		dir:                              "the largest file in",
		t.TempDir():                      "too small",
		filepath.Join(dir, "absent"):     "absent",
	} {
		var out strings.Builder
		if err := Run(t.Context(), path, &out); err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
			t.Errorf("Run(%s) = %v, output %q; want %q", path, err, &out, want)
		}
	}
}

func TestAdvice(t *testing.T) {
	measured := func() *findings {
		return &findings{
			methods: []Method{Ring, Pread}, direct: true,
			windows: []row{{64 << 10, []float64{40, 40}}, {2 << 20, []float64{100, 105}}, {4 << 20, []float64{108, 100}}},
			depths:  []row{{1, []float64{50, 50}}, {64, []float64{100, 100}}},
			skips:   []row{{16 << 10, []float64{50}}, {64 << 10, []float64{200}}},
		}
	}
	for want, change := range map[string]func(*findings){
		"--io=uring --window=2MiB --queue-depth=64 --direct=auto\nThe defaults": func(*findings) {},
		"breaks even at a gap of about 32KiB":                                   func(*findings) {},
		"--window=4MiB":                                                         func(f *findings) { f.windows[2].rates[0] = 150 },
		"--queue-depth=1 ":                                                      func(f *findings) { f.depths[0].rates[0] = 150 },
		"--io=pread":                                                            func(f *findings) { f.depths[1].rates[1] = 200 },
		"--direct=off":                                                          func(f *findings) { f.buffered = 200 },
		"Reading through is faster for every gap up to 64KiB":                   func(f *findings) { f.skips[1].rates[0] = 60 },
		"Skipping is faster for every gap from 16KiB":                           func(f *findings) { f.skips[0].rates[0] = 160 },
	} {
		f := measured()
		change(f)
		if !strings.Contains(f.String(), want) {
			t.Errorf("advice lacks %q:\n%s", want, f)
		}
	}
}
