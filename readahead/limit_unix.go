//go:build unix

package readahead

import (
	"math"

	"golang.org/x/sys/unix"
)

// openFileLimit returns what "ulimit -n" shows.
func openFileLimit() uint64 {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return math.MaxUint64
	}
	return uint64(limit.Cur) //nolint:unconvert // signed on FreeBSD
}
