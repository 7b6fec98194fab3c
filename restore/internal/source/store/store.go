// Package store says where an archive's files are, and opens them for reading.
//
// The formats do not care whether their bytes are on a disk or behind a URL.
// A [Location] is what the user named, and turns out to hold a file, a [Folder]
// or a stream. [Path] is the location on a local file system.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/pgrush/pgrush/readahead"
)

// HeadSize is how much of a remote file arrives with the answer that gives its size.
const HeadSize = 256 << 10

// A Location is a path or a URL.
type Location interface {
	// Open finds out what is there. The context bounds only that.
	Open(ctx context.Context, pool *readahead.Pool) (Content, error)
	// Parent returns the folder that holds the location.
	Parent(pool *readahead.Pool) Folder
}

// Content is what a location holds. Exactly one of the first three fields is set, and the caller closes it.
type Content struct {
	File   *readahead.File
	Folder Folder
	Stream io.ReadCloser // can only be read front to back

	// Stamp tells a File from one that takes its place.
	Stamp string
	// Modified is zero if it is unknown.
	Modified time.Time
}

// A Folder holds files under names. It is safe for concurrent use.
type Folder interface {
	// List returns what the folder holds. Not every folder can be listed.
	List(ctx context.Context) (Listing, error)
	// Stat returns the size of a regular file, whose name may have slashes. If
	// there is no such file, its error wraps fs.ErrNotExist.
	Stat(ctx context.Context, name string) (int64, error)
	// Written returns the time of a file that List or Stat has found, or zero if it is unknown.
	Written(name string) time.Time
	// Open opens a file that List or Stat has found. It does not wait for a network.
	Open(name string) (*readahead.File, error)
	// Path names a file in messages. The empty name stands for the folder.
	Path(name string) string
}

// Listing is the contents of a folder.
type Listing struct {
	Sizes   map[string]int64 // of the regular files
	Folders []string
	// Modified holds the files' times in nanoseconds. It is nil for a store, whose times are those of the upload.
	Modified map[string]int64
}

// OpenError words the failure to open a file as pg_restore does.
func OpenError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf(`could not open input file "%s": %w`, path, err)
}
