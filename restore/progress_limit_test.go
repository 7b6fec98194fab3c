package restore

import (
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore/internal/source/input"
)

func TestTheLimitIsWhatLoadsWaitFor(t *testing.T) {
	for want, stats := range map[Limit]input.Stats{
		LimitServer:        {DiskWait: time.Second, Remote: true},
		LimitDisk:          {DiskWait: 5 * time.Second},
		LimitNetwork:       {DiskWait: 5 * time.Second, Remote: true},
		LimitDecompression: {DiskWait: time.Second, DecodeWait: 4 * time.Second, Remote: true},
	} {
		if got := limitOf(input.Stats{}, stats, 10*time.Second); got != want {
			t.Errorf("%+v: got %s, want %s", stats, got, want)
		}
	}
}
