package measure

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
)

const roleVariable = "MEASURE_TEST_ROLE"

// TestMain lets the test binary stand in for the programs that are measured.
func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "":
		os.Exit(m.Run())
	case "large":
		touch(128 << 20)
	case "failing":
		fmt.Fprintln(os.Stderr, "the reason")
		os.Exit(3)
	case "endless":
		time.Sleep(time.Hour)
	}
}

func child(role string) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func touch(size int) {
	memory := make([]byte, size)
	for i := 0; i < size; i += 4096 {
		memory[i] = 1
	}
	runtime.KeepAlive(memory)
}

func requireLinux(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("measured only on Linux")
	}
}

func TestPeakIsTheChildsOwn(t *testing.T) {
	requireLinux(t)
	large, err := Run(t.Context(), child("large"))
	if err != nil || large.Peak.Bytes < 128<<20 || large.Peak.AtMost {
		t.Errorf("a child of 128 MiB peaked at %v, error %v", large.Peak, err)
	}
	touch(128 << 20)
	small, err := Run(t.Context(), child("small"))
	if err != nil || small.Peak.Bytes >= 128<<20 && !small.Peak.AtMost {
		t.Errorf("a small child of a large parent peaked at %v, error %v", small.Peak, err)
	}
}

func TestFamilyCPUCountsReapedChildren(t *testing.T) {
	requireLinux(t)
	before, err := FamilyCPU(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	var spent time.Duration
	for spent < 200*time.Millisecond {
		usage, err := Run(t.Context(), child("large"))
		if err != nil {
			t.Fatal(err)
		}
		spent += usage.CPU
	}
	const rounding = 40 * time.Millisecond
	if after, err := FamilyCPU(os.Getpid()); err != nil || after-before < spent-rounding {
		t.Errorf("the count rose by %v, error %v; the children used %v", after-before, err, spent)
	}
}

func TestFailureQuotesTheProgram(t *testing.T) {
	if err := Execute(t.Context(), child("failing")); err == nil || !strings.Contains(err.Error(), "the reason") {
		t.Errorf("got %v", err)
	}
}

func TestContextEndsTheProgram(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := Execute(ctx, child("endless")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestMedian(t *testing.T) {
	for want, values := range map[float64][]float64{0: nil, 7: {7}, 2: {9, 1, 2}, 2.5: {9, 3, 1, 2}} {
		if got := Median(values); got != want {
			t.Errorf("the median of %v is %v, want %v", values, got, want)
		}
	}
}

func TestRatiosPairRunsInOrder(t *testing.T) {
	got := Ratios([]time.Duration{10, 60, 30, 99}, []time.Duration{5, 10, 20})
	if want := "2.00 (1.50–6.00)"; got.String() != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		1500 * time.Second: "1500 s", 9999 * time.Millisecond: "10.0 s", 2346 * time.Microsecond: "2.35 ms", 800: "0.80 µs",
	} {
		if got := Duration(d); got != want {
			t.Errorf("%v is written %q, want %q", d, got, want)
		}
	}
}
