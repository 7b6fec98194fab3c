package members

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/source/store"
)

// maxFoldersTried bounds the search for an archive inside a folder that is none.
const maxFoldersTried = 100

// Directory is the files of a directory archive.
type Directory struct {
	folder store.Folder
	// listed is fixed by List, before the directory is shared.
	listed   map[string]int64
	modified map[string]int64
	// found holds, by name, each member that had to be looked for on its own.
	found sync.Map
	// suffixes is the order in which those searches try them.
	suffixes []suffix
	// codecs is set for a directory behind a URL.
	codecs *codecWatch
}

// NewDirectory returns a directory that looks for each file when it is first needed.
func NewDirectory(folder store.Folder) *Directory {
	return &Directory{folder: folder, suffixes: suffixes}
}

// List learns the size of every file at once, and returns their sum. If the
// folder cannot be listed it returns 0, and files are still found one by one.
func (d *Directory) List(ctx context.Context) (totalSize int64) {
	listing, err := d.folder.List(ctx)
	if err != nil {
		return 0
	}
	d.listed, d.modified = listing.Sizes, listing.Modified
	for _, size := range d.listed {
		totalSize += size
	}
	return totalSize
}

// ReadTOC reads the directory's toc.dat.
func (d *Directory) ReadTOC(ctx context.Context, o container.Options) (*archive.TOC, error) {
	if _, err := d.find(ctx, tocName); errors.Is(err, fs.ErrNotExist) {
		return nil, d.explainNoTOC(ctx)
	}
	return readTOC(ctx, o, d, archive.Directory)
}

// Container serves the entries of toc from the directory's files.
func (d *Directory) Container(o container.Options, toc *archive.TOC) container.Container {
	dumped := suffixes[toc.Compression]
	d.forgetStale(dumped)
	if o.Remote {
		d.suffixes = append([]suffix{dumped}, slices.DeleteFunc(slices.Clone(suffixes), func(s suffix) bool { return s == dumped })...)
		d.codecs = &codecWatch{dumped: dumped}
		for name := range d.listed {
			d.codecs.see(name)
		}
	}
	return newContainer(o, toc, d, "one file for each table")
}

func (d *Directory) explainNoTOC(ctx context.Context) error {
	return fmt.Errorf(`directory "%s" does not appear to be a valid archive ("toc.dat" does not exist); %s`, d.folder.Path(""), d.describeContent(ctx))
}

// describeContent is for a folder that is no archive.
func (d *Directory) describeContent(ctx context.Context) string {
	listing, err := d.folder.List(ctx)
	files := slices.Sorted(maps.Keys(listing.Sizes))
	dumps := slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !sniff.NamesDump(name) })
	for _, folder := range listing.Folders[:min(len(listing.Folders), maxFoldersTried)] {
		if _, err := d.stat(ctx, folder+"/"+tocName); err == nil {
			dumps = append(dumps, folder)
		}
	}
	all := append(files, listing.Folders...)
	switch {
	case len(dumps) == 1:
		return fmt.Sprintf(`"%s" is one`, d.folder.Path(dumps[0]))
	case len(dumps) > 1:
		return fmt.Sprintf("it holds the dumps %s; name one, or pass --latest for the newest", sniff.Some(dumps, len(dumps)))
	case err != nil || len(all) == 0 || slices.ContainsFunc(files, MayBeInDirectory):
		return "check that the dump finished, and any copying of it"
	}
	return fmt.Sprintf("it holds %s; name the dump, or pass --latest to take the newest", sniff.Some(all, len(all)))
}

func (d *Directory) known(name string) (member, bool) {
	for _, suffix := range suffixes {
		if size, ok := d.listed[name+suffix.text]; ok {
			return member{name: name + suffix.text, codec: suffix.codec, size: size}, true
		}
	}
	return load[member](&d.found, name)
}

func (d *Directory) find(ctx context.Context, name string) (member, error) {
	if err := checkName(name); err != nil {
		return member{}, err
	}
	if m, ok := d.known(name); ok {
		return m, nil
	}
	m, err := d.stat(ctx, name)
	if err == nil {
		d.codecs.see(m.name)
		d.found.Store(name, m)
	}
	return m, err
}

// stat asks the folder for name under each suffix.
func (d *Directory) stat(ctx context.Context, name string) (member, error) {
	failure := fs.ErrNotExist
	for _, suffix := range d.suffixes {
		size, err := d.folder.Stat(ctx, name+suffix.text)
		switch {
		case err == nil:
			return member{name: name + suffix.text, codec: suffix.codec, size: size}, nil
		case errors.Is(err, fs.ErrPermission):
			failure = err // a bucket that may not be listed says this of a missing file too
		case !errors.Is(err, fs.ErrNotExist):
			return member{}, store.OpenError(d.folder.Path(name+suffix.text), err)
		}
	}
	return member{}, store.OpenError(d.folder.Path(name), failure)
}

func (d *Directory) open(m member) (*readahead.File, func(), error) {
	if err := d.codecs.admit(m); err != nil {
		return nil, nil, store.OpenError(d.folder.Path(m.name), err)
	}
	file, err := d.folder.Open(m.name)
	if err != nil {
		return nil, nil, store.OpenError(d.folder.Path(m.name), err)
	}
	return file, func() { _ = file.Close() }, nil
}

func (d *Directory) label(m member) string { return m.name }

// Reach looks for the first file of an entry.
func (d *Directory) Reach(ctx context.Context, toc *archive.TOC, e *archive.Entry) error {
	name := e.FileName
	if container.HoldsObjects(e) {
		name = listName(toc, e)
	}
	_, err := d.find(ctx, name)
	return err
}
