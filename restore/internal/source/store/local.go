package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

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
	case err != nil && strings.Contains(string(p), "://"):
		// A stray blank or quote has kept a URL from being recognised.
		address, _, _ := strings.Cut(string(p), "?")
		scheme, rest, _ := strings.Cut(address, "://")
		return Content{}, OpenError(scheme+"://"+rest[strings.LastIndex(rest, "@")+1:], err)
	case err != nil:
	case info.IsDir():
		content.Folder = newDirectory(pool, string(p))
	case info.Mode().IsRegular():
		content, err = p.openFile(pool)
		content.Modified = info.ModTime()
	default:
		content.Stream, err = openPipe(ctx, string(p))
	}
	if err != nil {
		return Content{}, OpenError(string(p), err)
	}
	return content, nil
}

// openFile looks at the name before and after, so that the stamp is that of the file which was opened.
func (p Path) openFile(pool *readahead.Pool) (Content, error) {
	before := p.stamp()
	file, err := pool.Open(string(p))
	if err == nil && p.stamp() != before {
		_ = file.Close()
		return Content{}, errors.New("it changed as it was being opened; run again once it is complete")
	}
	return Content{File: file, Stamp: before}, err
}

// stamp is empty for a file that cannot be examined.
func (p Path) stamp() string {
	info, err := os.Stat(string(p))
	if err != nil {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(string(p)) // the links in /dev/fd may lead to no name
	return fmt.Sprintln(resolved, info.Size(), info.ModTime().UnixNano())
}

// otherURL returns the scheme if path is the URL of a file in some other kind of store.
func otherURL(path string) string {
	scheme, _, found := strings.Cut(path, "://")
	if !found || !slices.Contains([]string{"gs", "az", "abfs", "abfss", "s3a", "ftp", "ftps", "sftp"}, scheme) {
		return ""
	}
	return scheme
}

func (p Path) Parent(pool *readahead.Pool) Folder { return newDirectory(pool, filepath.Dir(string(p))) }

// directory keeps to the files that it first saw, so that it never serves some of a later dump.
type directory struct {
	pool *readahead.Pool
	path string
	// resolved has no symbolic link, which could be moved to another dump during the run.
	resolved string
	seen     sync.Map // from a name to its stamp
}

// stamp tells a file from one that has taken its place.
type stamp struct{ size, modified int64 }

var errReplaced = errors.New("the file was replaced while the archive was being read; run again once its directory is complete")

func newDirectory(pool *readahead.Pool, path string) *directory {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		resolved = path // each file will give the reason
	}
	return &directory{pool: pool, path: path, resolved: resolved}
}

func (d *directory) Path(name string) string {
	if name == "" {
		return d.path
	}
	return filepath.Join(d.path, name)
}

// List leaves out a file that cannot be examined. Stat says why, if it is ever needed.
func (d *directory) List(ctx context.Context) (Listing, error) {
	entries, err := os.ReadDir(d.resolved)
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Sizes: make(map[string]int64, len(entries)), Modified: make(map[string]int64, len(entries))}
	for _, entry := range entries {
		if ctx.Err() != nil {
			break
		}
		if d.isFolder(entry) {
			listing.Folders = append(listing.Folders, entry.Name())
		} else if file, err := d.examine(entry.Name()); err == nil {
			listing.Sizes[entry.Name()], listing.Modified[entry.Name()] = file.size, file.modified
		}
	}
	return listing, ctx.Err()
}

func (d *directory) isFolder(entry fs.DirEntry) bool {
	if entry.Type() != fs.ModeSymlink {
		return entry.IsDir()
	}
	info, err := os.Stat(filepath.Join(d.resolved, entry.Name()))
	return err == nil && info.IsDir()
}

func (d *directory) Stat(ctx context.Context, name string) (int64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	file, err := d.examine(name)
	return file.size, err
}

func (d *directory) examine(name string) (stamp, error) {
	info, err := os.Stat(filepath.Join(d.resolved, name))
	if err != nil {
		return stamp{}, err
	}
	if !info.Mode().IsRegular() {
		return stamp{}, errors.New("not a regular file")
	}
	file := stamp{info.Size(), info.ModTime().UnixNano()}
	if first, _ := d.seen.LoadOrStore(name, file); first != file {
		return stamp{}, errReplaced
	}
	return file, nil
}

func (d *directory) Written(name string) time.Time {
	if file, seen := d.seen.Load(name); seen {
		return time.Unix(0, file.(stamp).modified)
	}
	return time.Time{}
}

func (d *directory) Open(name string) (*readahead.File, error) {
	file, err := d.pool.Open(filepath.Join(d.resolved, name))
	if err != nil {
		return nil, err
	}
	if _, err := d.examine(name); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
