//go:build !unix

package readahead

import "math"

func openFileLimit() uint64 { return math.MaxUint64 }
