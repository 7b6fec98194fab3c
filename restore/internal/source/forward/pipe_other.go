//go:build !linux

package forward

import (
	"context"
	"os"
)

// interruptibleRead is not available here: a stalled read ends when its writer does.
func interruptibleRead(context.Context, *os.File) (read func([]byte) (int, error), release func()) {
	return nil, nil
}
