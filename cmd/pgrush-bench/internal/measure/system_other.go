//go:build !linux

package measure

import (
	"errors"
	"os"
	"time"
)

func shrinkOwnPeak() {}

func peakOf(*os.ProcessState) Memory { return Memory{} }

// FamilyCPU is known only on Linux.
func FamilyCPU(int) (time.Duration, error) { return 0, errors.ErrUnsupported }

func childrenAtExit(int) time.Duration { return 0 }
