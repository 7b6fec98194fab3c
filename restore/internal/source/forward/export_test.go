package forward

import (
	"testing"
	"time"
)

// WaitLongForTrailers keeps a test's result from depending on the clock.
func WaitLongForTrailers(t *testing.T) {
	usual := trailerTimeout
	trailerTimeout = time.Minute
	t.Cleanup(func() { trailerTimeout = usual })
}
