// Package latest finds the newest dump in a folder.
//
// A folder of backups also holds logs, checksums, scripts and unfinished uploads. Those are passed over.
// A file that is named as a dump is not, even if it is empty: an older dump must never stand in for a broken one.
package latest

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/source/store"
	"github.com/pgrush/pgrush/restore/internal/source/store/remote"
)

// Dump is a file or a directory archive in the folder.
type Dump struct {
	Name    string
	Written time.Time

	isDirectory bool
}

// searches is how many folders are looked into at once, since each may be a request.
const searches = 16

// unfinishedSuffixes are those that a file has while it is being copied.
var unfinishedSuffixes = []string{".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".inprogress", "~"}

// Find looks at the names that start with a prefix. Of two with the same time, the later in the alphabet is the newer.
func Find(ctx context.Context, folder store.Folder, listing store.Listing, prefix string, passOver func(name string)) (Dump, error) {
	isWanted := func(name string) bool {
		unfinished := slices.ContainsFunc(unfinishedSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
		return name != "" && name[0] != '.' && strings.HasPrefix(name, prefix) && !unfinished
	}
	all, err := directoryArchives(ctx, folder, slices.DeleteFunc(listing.Folders, func(name string) bool { return !isWanted(name) }))
	if err != nil {
		return Dump{}, err
	}
	for name := range listing.Sizes {
		if isWanted(name) {
			all = append(all, Dump{Name: name, Written: folder.Written(name)})
		}
	}
	slices.SortFunc(all, func(a, b Dump) int { return cmp.Or(b.Written.Compare(a.Written), cmp.Compare(b.Name, a.Name)) })
	var others []string
	for _, d := range all {
		if is, err := isDump(ctx, folder, d); is || err != nil {
			return d, err
		}
		passOver(d.Name)
		others = append(others, d.Name)
	}
	place := `"` + folder.Path("") + `"`
	if prefix != "" {
		place += ` under a name that starts with "` + prefix + `"`
	}
	if len(others) > 0 {
		place += ", only " + sniff.Some(others, len(others))
	}
	return Dump{}, diag.Refusef("--latest finds no dump in %s; it takes what pg_dump wrote, and does not search folders within folders", place)
}

// directoryArchives dates each by its toc.dat. One in cold storage is old, and cannot be read anyway.
func directoryArchives(ctx context.Context, folder store.Folder, names []string) ([]Dump, error) {
	found := make([]Dump, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(searches)
	for i, name := range names {
		group.Go(func() error {
			toc := name + "/toc.dat"
			switch _, err := folder.Stat(ctx, toc); {
			case err == nil:
				found[i] = Dump{Name: name, Written: folder.Written(toc), isDirectory: true}
			case !errors.Is(err, fs.ErrNotExist) && !remote.IsArchived(err) && name != "lost+found":
				return store.OpenError(folder.Path(toc), err)
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(found, func(d Dump) bool { return !d.isDirectory }), err
}

func isDump(ctx context.Context, folder store.Folder, d Dump) (bool, error) {
	if d.isDirectory {
		return true, nil
	}
	file, err := folder.Open(d.Name)
	if err != nil {
		return false, store.OpenError(folder.Path(d.Name), err)
	}
	defer func() { _ = file.Close() }()
	content := &fileReader{ctx: ctx, file: file}
	switch sight := sniff.Glance(ctx, bufio.NewReaderSize(content, store.HeadSize)); {
	case content.failure != nil:
		return false, store.OpenError(folder.Path(d.Name), content.failure)
	case sight == sniff.Unknown:
		return sniff.NamesDump(d.Name) || slices.Contains([]string{".tar", ".tgz", ".zip"}, path.Ext(sniff.BareName(d.Name))), nil
	default:
		return !sight.IsAside(d.Name), nil
	}
}

// fileReader remembers a failure, so that a file which cannot be read does not pass for one that is no dump.
type fileReader struct {
	ctx     context.Context
	file    *readahead.File
	offset  int64
	failure error
}

func (r *fileReader) Read(p []byte) (int, error) {
	n, err := r.file.ReadRange(r.ctx, p, r.offset)
	if r.offset += int64(n); err != nil && r.offset < r.file.Size() {
		r.failure = err
	}
	return n, err
}
