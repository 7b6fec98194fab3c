package inputtest

import (
	"errors"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// Tests of faults would prove nothing if a Memory did not pass its faults on.
func TestMemoryInjectsFaults(t *testing.T) {
	failure := errors.New("injected failure")
	for _, name := range []string{"pg18-gzip.dump", "pg18-lz4.dir"} {
		m := InMemory(t, name)
		m.Fault = func(int64) error { return failure }
		if _, err := ReadAll(t.Context(), input.Config{Location: m}); !errors.Is(err, failure) || m.Reads.Load() == 0 {
			t.Errorf("%s: got %v after %d reads", name, err, m.Reads.Load())
		}
	}
}
