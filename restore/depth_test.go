package restore_test

import (
	"hash/crc32"
	"os"
	"strconv"
	"testing"
)

// fullRun reports whether this is .ci/full. Every other run tries a sample of each matrix.
func fullRun() bool { return os.Getenv("PGRUSH_FULL") != "" }

// slow leaves a test out of "make test", which passes -short.
func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("too slow for a quick run")
	}
}

// choice is a number below n that a name always gives, so that a sample is the same in every run.
func choice(name string, n int) int { return int(crc32.ChecksumIEEE([]byte(name)) % uint32(n)) }

// sampled runs one cell of a matrix as a parallel subtest. A quick run takes about one cell in n.
func sampled(t *testing.T, n int, name string, test func(*testing.T)) {
	t.Helper()
	if fullRun() || choice(t.Name()+name, n) == 0 {
		parallel(t, name, test)
	}
}

// oneOrAll returns all variants of a test in a full run, and otherwise one.
func oneOrAll[T way | archiveForm | dumpKind | string](t *testing.T, variants []T) []T {
	if fullRun() {
		return variants
	}
	return variants[choice(t.Name(), len(variants)):][:1]
}

// repeats returns how often a seeded test runs: as the variable says, or else by the kind of run.
func repeats(t testing.TB, variable string, quick, full int) int {
	t.Helper()
	text := os.Getenv(variable)
	switch {
	case text == "" && fullRun():
		return full
	case text == "":
		return quick
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		t.Fatalf("%s must be a number from 1", variable)
	}
	return count
}
