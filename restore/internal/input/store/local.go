package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/readahead"
)

// Path is a local file, directory or named pipe.
type Path string

// Open follows symbolic links.
func (p Path) Open(ctx context.Context, pool *readahead.Pool) (Content, error) {
	var content Content
	info, err := os.Stat(string(p))
	switch {
	case err != nil && otherURL(string(p)) != "":
		// The rest of it may hold secrets.
		return Content{}, fmt.Errorf("%s:// URLs cannot be read; use s3:// with AWS_ENDPOINT_URL, a signed https:// URL, or a pipe", otherURL(string(p)))
	case err != nil:
	case info.IsDir():
		content.Folder = directory{pool, string(p)}
	case info.Mode().IsRegular():
		content.File, err = pool.Open(string(p))
	default:
		content.Stream, err = openPipe(ctx, string(p))
	}
	if err != nil {
		return Content{}, OpenError(string(p), err)
	}
	return content, nil
}

// otherURL returns the scheme if path is the URL of a file in some other kind of store.
func otherURL(path string) string {
	scheme, _, found := strings.Cut(path, "://")
	if !found || !slices.Contains([]string{"gs", "az", "abfs", "abfss", "s3a", "ftp", "ftps", "sftp"}, scheme) {
		return ""
	}
	return scheme
}

func (p Path) Parent(pool *readahead.Pool) Folder { return directory{pool, filepath.Dir(string(p))} }

type directory struct {
	pool *readahead.Pool
	path string
}

func (d directory) Path(name string) string {
	if name == "" {
		return d.path
	}
	return filepath.Join(d.path, name)
}

// List leaves out a file that cannot be examined. Stat says why, if it is ever needed.
func (d directory) List(ctx context.Context) (Listing, error) {
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Sizes: make(map[string]int64, len(entries))}
	for _, entry := range entries {
		if entry.IsDir() {
			listing.Folders = append(listing.Folders, entry.Name())
		} else if size, err := d.Stat(ctx, entry.Name()); err == nil {
			listing.Sizes[entry.Name()] = size
		}
	}
	return listing, ctx.Err()
}

func (d directory) Stat(ctx context.Context, name string) (int64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	info, err := os.Stat(d.Path(name))
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, errors.New("not a regular file")
	}
	return info.Size(), nil
}

func (d directory) Open(name string) (*readahead.File, error) { return d.pool.Open(d.Path(name)) }
