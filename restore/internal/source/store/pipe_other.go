//go:build !linux

package store

import (
	"context"
	"os"
)

// openPipe waits for a writer, or for ctx to end.
func openPipe(ctx context.Context, path string) (*os.File, error) {
	type opened struct {
		file *os.File
		err  error
	}
	result := make(chan opened)
	go func() {
		file, err := os.Open(path)
		select {
		case result <- opened{file, err}:
		case <-ctx.Done():
			_ = file.Close()
		}
	}()
	select {
	case r := <-result:
		return r.file, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
