package datadir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/pgrush/pgrush/uring"
)

// flushers is how many files are flushed at once. Those share the commits of the file system's journal.
const flushers = 32

// flushTree makes every file and folder beneath a folder durable. It follows no link.
func (s *site) flushTree(ctx context.Context, queue *uring.Queue, top string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(flushers)
	walkErr := fs.WalkDir(s.root.FS(), top, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			group.Go(func() error { return s.flushThrough(queue, name) })
		}
		return errors.Join(err, ctx.Err())
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return walkErr
}

func (s *site) flushThrough(queue *uring.Queue, name string) error {
	opened, err := s.root.Open(name)
	if err != nil {
		return err
	}
	file, err := uring.Adopt(opened, false)
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	if err = queue.Submit(&uring.Request{Action: uring.Sync, File: file, Done: func(_ int, err error) { done <- err }}); err == nil {
		err = <-done
	}
	return errors.Join(err, file.Close())
}

func (s *site) flush(names ...string) error {
	for _, name := range names {
		file, err := s.root.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// flushParent makes a directory's own name durable, and those above it, which the run may have made too.
func flushParent(path string) error {
	parent := filepath.Dir(path)
	dir, err := os.Open(parent)
	if parent == path || errors.Is(err, fs.ErrPermission) { // the run has not made what it may not read
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	if err := dir.Sync(); err != nil && !cannotFlush(err) {
		return err
	}
	return flushParent(parent)
}
