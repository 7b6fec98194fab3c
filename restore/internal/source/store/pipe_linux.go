package store

import (
	"context"
	"os"

	"golang.org/x/sys/unix"
)

// openPipe does not wait for a writer; the first read does.
func openPipe(_ context.Context, path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
}
