package input

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/latest"
	"github.com/pgrush/pgrush/restore/internal/source/store"
	"github.com/pgrush/pgrush/restore/internal/source/store/remote"
	"github.com/pgrush/pgrush/uring"
)

// Latest is the newest dump in a folder.
type Latest struct {
	// Folder ends in a separator, unless it is empty. With a name after it, it is a Config.Path.
	Folder string
	latest.Dump
}

// FindLatest takes a folder or an S3 prefix. Either may go on with the start of a name.
func FindLatest(ctx context.Context, place string, info, warn func(string)) (Latest, error) {
	scheme, isURL := remote.Scheme(place)
	if isURL && scheme != "s3" {
		return Latest{}, diag.Refusef("--latest needs a folder or an s3:// prefix, since a web server does not list its files")
	}
	pool, err := readahead.New(readahead.Config{Backend: uring.Pread, Direct: readahead.DirectOff, Memory: readahead.MinMemory})
	if err != nil {
		return Latest{}, err
	}
	defer func() { _ = pool.Close() }() // it has only read
	find := func(folderPath, prefix string) (Latest, bool, error) {
		var location store.Location = store.Path(cmp.Or(folderPath, "."))
		if isURL {
			url, err := remote.New(ctx, folderPath, info, warn)
			if err != nil {
				return Latest{}, false, err
			}
			defer url.Close()
			location = url
		}
		found, exists, err := findIn(ctx, pool, location, prefix, info)
		return Latest{folderPath, found}, exists, err
	}
	found, exists, err := find(strings.TrimSuffix(place, "/")+"/", "")
	folderPath, prefix := filepath.Split(place)
	if exists || prefix == "" || isURL && folderPath == place[:len("s3://")] {
		return found, err
	}
	found, _, err = find(folderPath, prefix)
	return found, err
}

// findIn reports too whether there is such a folder. In S3, there is none that is empty.
func findIn(ctx context.Context, pool *readahead.Pool, location store.Location, prefix string, info func(string)) (_ latest.Dump, exists bool, _ error) {
	content, err := location.Open(ctx, pool)
	if content.Folder == nil {
		return latest.Dump{}, false, cmp.Or(err, diag.Refusef("--latest needs a folder"))
	}
	listing, err := content.Folder.List(ctx)
	if err != nil {
		return latest.Dump{}, true, fmt.Errorf(`--latest could not list "%s": %w`, content.Folder.Path(""), err)
	}
	exists = listing.Modified != nil || len(listing.Sizes)+len(listing.Folders) > 0
	found, err := latest.Find(ctx, content.Folder, listing, prefix, func(name string) { info(`passing over "` + name + `", which is no dump of a database`) })
	return found, exists, err
}
