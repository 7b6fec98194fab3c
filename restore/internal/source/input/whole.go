package input

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
	"github.com/pgrush/pgrush/restore/internal/source/store"
)

// whole is the input as it is stored, with its wrappers. At most one of the first three fields is set.
type whole struct {
	file   *readahead.File
	folder store.Folder
	pipe   *summing

	modified time.Time
}

// summing is the SHA-256 and the length of what is written to it.
type summing struct {
	hash.Hash
	size int64
}

func (s *summing) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	return s.Hash.Write(p)
}

func (a *Archive) readPipe(r io.Reader) *forward.Pipe {
	if a.cfg.Checksum {
		a.whole.pipe = &summing{Hash: sha256.New()}
		r = io.TeeReader(r, a.whole.pipe)
	}
	return forward.Read(r, a.memory)
}

// StoredSize is that of the file or the directory, or 0 for a pipe.
func (a *Archive) StoredSize() int64 {
	if a.whole.file != nil {
		return a.whole.file.Size()
	}
	return a.TotalSize()
}

// Date returns when an archive was dumped. Plain SQL does not say, so for that it is the file's time, or zero.
func (a *Archive) Date() time.Time {
	if a.Format == archive.Plain {
		return a.whole.modified
	}
	return a.Created
}

// Checksum returns the SHA-256 and the size of the input as it is stored. It uses up a pipe, and reads all
// else once more. For a directory, it is the sum of the lines that sha256sum prints for its files.
func (a *Archive) Checksum(ctx context.Context) (sum string, size int64, err error) {
	s := &summing{Hash: sha256.New()}
	switch {
	case a.whole.file != nil:
		err = a.copyFile(ctx, s, a.whole.file)
	case a.whole.folder != nil:
		s.size, err = a.listSums(ctx, s.Hash)
	default:
		if s, err = a.whole.pipe, a.CheckWrapper(ctx); err == nil {
			err = a.outerPipe.Drain(ctx)
		}
	}
	if err != nil {
		return "", 0, fmt.Errorf("could not compute the dump's SHA-256: %w", err)
	}
	return fmt.Sprintf("%x", s.Sum(nil)), s.size, nil
}

func (a *Archive) copyFile(ctx context.Context, to io.Writer, file *readahead.File) error {
	cursor := a.options.Pool.Queue(readahead.Extent{File: file, Length: file.Size()})[0]
	defer cursor.Close()
	for {
		piece, err := cursor.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		_, _ = to.Write(piece) // a hash does not fail
	}
}

func (a *Archive) listSums(ctx context.Context, to io.Writer) (size int64, err error) {
	listing, err := a.whole.folder.List(ctx)
	if err != nil {
		return 0, err
	}
	for _, name := range slices.Sorted(maps.Keys(listing.Sizes)) {
		file, err := a.whole.folder.Open(name)
		if err != nil {
			return 0, err
		}
		sum := sha256.New()
		if err := errors.Join(a.copyFile(ctx, sum, file), file.Close()); err != nil {
			return 0, err
		}
		fmt.Fprintf(to, "%x  %s\n", sum.Sum(nil), name)
		size += listing.Sizes[name]
	}
	return size, nil
}
