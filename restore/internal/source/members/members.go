// Package members is the container of the formats that keep each stream in a
// file of its own: a directory, and a tar.
//
// The table of contents names a table's file, or a list of the files of large
// objects. An index says where each such member is, and [Container] keeps the
// next members queued for prefetching. A tar that comes through a pipe has no
// index, and is read by [TarStream].
package members

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/container"
)

const tocName = "toc.dat"

// A suffix, and not the archive's header, gives a file's codec.
type suffix struct {
	text  string
	codec stream.Codec
}

// suffixes are tried in this order. They are indexed by archive.Compression.
var suffixes = []suffix{{"", stream.Raw}, {".gz", stream.Gzip}, {".lz4", stream.LZ4}, {".zst", stream.Zstd}}

// remoteSearches is how many members are looked for at once where each search is a request.
const remoteSearches = 16

// member is one file of a directory or tar archive.
type member struct {
	name         string // with its suffix
	codec        stream.Codec
	offset, size int64
}

// index finds the files of a directory or tar archive.
type index interface {
	// find looks for the file that the table of contents calls name.
	find(ctx context.Context, name string) (member, error)
	// known returns what has been found so far. It makes no system call and takes no lock.
	known(name string) (member, bool)
	// open returns the file that holds m, and a function that releases it.
	open(m member) (*readahead.File, func(), error)
	// label is the name under which errors give m's offsets; empty for the archive's own.
	label(m member) string
}

func load[V any, K comparable](m *sync.Map, key K) (V, bool) {
	stored, _ := m.Load(key)
	value, ok := stored.(V)
	return value, ok
}

// findAll has an index find names, several at a time if that is quicker. What
// fails here fails again when its entry is opened, which can name the entry.
func findAll(ctx context.Context, o container.Options, files index, names []string) {
	var searches errgroup.Group
	searches.SetLimit(remoteSearches)
	for _, name := range names {
		switch _, known := files.known(name); {
		case known || ctx.Err() != nil:
		case o.Remote:
			searches.Go(func() error {
				_, err := files.find(ctx, name)
				return err
			})
		default:
			_, _ = files.find(ctx, name)
		}
	}
	_ = searches.Wait()
}

// checkName keeps a name from the archive inside the archive's directory.
func checkName(name string) error {
	if !filepath.IsLocal(name) || name == "." || strings.ContainsAny(name, `/\`) {
		return diag.Damagef(`the file name "%s" is not that of a file in the archive's directory`, name)
	}
	return nil
}

// listName is the file that lists a BLOBS entry's objects. The name in the
// entry is wrong in tar archives and in old directories.
func listName(toc *archive.TOC, e *archive.Entry) string {
	switch {
	case toc.Version < archive.Version1_16:
		return "blobs.toc"
	case strings.HasSuffix(e.FileName, ".toc"):
		return e.FileName
	}
	return fmt.Sprintf("blobs_%d.toc", e.DumpID)
}

// Container serves a directory, or a tar that can be read anywhere.
type Container struct {
	options container.Options
	toc     *archive.TOC
	index   index
	method  string
	tables  *prefetcher

	life        context.Context
	stop        context.CancelFunc
	sizing      sync.WaitGroup
	objectSizes sync.Map // from a BLOBS entry to the sum of its files' sizes
}

func newContainer(o container.Options, toc *archive.TOC, files index, method string) *Container {
	m := &Container{options: o, toc: toc, index: files, method: method, tables: newPrefetcher(o, files)}
	m.life, m.stop = context.WithCancel(context.Background())
	return m
}

func (m *Container) Method() string { return m.method }

func (m *Container) Close() {
	m.stop()
	m.sizing.Wait()
	m.tables.close()
}

func tableFiles(entries []*archive.Entry) (names []string) {
	for _, e := range entries {
		if !container.HoldsObjects(e) {
			names = append(names, e.FileName)
		}
	}
	return names
}

func (m *Container) Expect(ctx context.Context, entries []*archive.Entry) error {
	m.tables.expect(ctx, tableFiles(entries))
	return nil
}

func (m *Container) Locate(entries []*archive.Entry) {
	m.sizing.Go(func() { _ = m.AwaitSizes(m.life, entries) })
}

func (m *Container) Size(e *archive.Entry) (int64, bool) {
	if container.HoldsObjects(e) {
		return load[int64](&m.objectSizes, e)
	}
	file, ok := m.index.known(e.FileName)
	return file.size, ok
}

func (m *Container) AwaitSizes(ctx context.Context, entries []*archive.Entry) error {
	findAll(ctx, m.options, m.index, tableFiles(entries))
	for _, e := range entries {
		if _, known := m.Size(e); !known && container.HoldsObjects(e) && ctx.Err() == nil {
			m.measureObjects(ctx, e)
		}
	}
	return ctx.Err()
}

func (m *Container) measureObjects(ctx context.Context, e *archive.Entry) {
	_, names, err := m.readList(ctx, e)
	if err != nil {
		return
	}
	findAll(ctx, m.options, m.index, names)
	var size int64
	for _, name := range names {
		file, ok := m.index.known(name)
		if !ok {
			return
		}
		size += file.size
	}
	m.objectSizes.Store(e, size)
}

func readTOC(ctx context.Context, o container.Options, files index, format archive.Format) (toc *archive.TOC, err error) {
	err = readSmall(ctx, o, files, tocName, func(r io.Reader, codec stream.Codec) error {
		toc, err = o.ReadTOCFile(ctx, r, codec, format)
		return err
	})
	return toc, err
}

// readSmall reads a table of contents or a list, whose length is not worth a place in the queue.
func readSmall(ctx context.Context, o container.Options, files index, name string, read func(io.Reader, stream.Codec) error) error {
	m, err := files.find(ctx, name)
	if err != nil {
		return err
	}
	file, release, err := files.open(m)
	if err != nil {
		return err
	}
	defer release()
	return read(&stream.Section{In: o.Probe(ctx, file, m.offset), End: m.offset + m.size}, m.codec)
}

// readList reads the lines "OID file" that list a BLOBS entry's objects.
func (m *Container) readList(ctx context.Context, e *archive.Entry) (oids []uint32, names []string, err error) {
	list := listName(m.toc, e)
	err = readSmall(ctx, m.options, m.index, list, func(r io.Reader, codec stream.Codec) error {
		decoder := m.options.Decoders.Open(ctx, codec, r)
		defer decoder.Close()
		lines := bufio.NewReader(decoder)
		for {
			line, err := lines.ReadSlice('\n')
			if errors.Is(err, io.EOF) && len(line) == 0 {
				return nil
			}
			if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
				return fmt.Errorf(`"%s": %w`, list, err)
			}
			number, name, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
			if errors.Is(err, io.EOF) && !strings.HasSuffix(name, ".dat") {
				return fmt.Errorf(`line %d of "%s": %w`, len(oids)+1, list, stream.ErrCut)
			}
			oid, err := strconv.ParseUint(number, 10, 32)
			if err != nil || oid == 0 || name == "" {
				return diag.Damagef(`line %d of "%s" is not an OID and a file name`, len(oids)+1, list)
			}
			oids, names = append(oids, uint32(oid)), append(names, name)
		}
	})
	return oids, names, err
}

func (m *Container) Open(ctx context.Context, e *archive.Entry, watch container.Watcher) (container.Payloads, error) {
	p := &memberPayloads{ctx: ctx, watch: watch, index: m.index}
	if !container.HoldsObjects(e) {
		p.files, p.oids, p.names = m.tables, []uint32{0}, []string{e.FileName}
		return p, nil
	}
	oids, names, err := m.readList(ctx, e)
	if err != nil {
		return nil, err
	}
	p.oids, p.names = oids, names
	p.files, p.ownsFiles = newPrefetcher(m.options, m.index), true
	p.files.expect(ctx, p.names)
	return p, nil
}
