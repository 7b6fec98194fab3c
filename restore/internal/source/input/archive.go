// Package input opens an archive, however it is stored, and serves its decoded data.
//
// The same entries may come as one file, a directory or a tar, from a disk, a
// URL or a pipe, inside layers of compression or encryption. Each of those is the job of one
// package beside this one:
//
//	store            where the files are, on a disk or behind a URL
//	sniff            what an input is, or what is wrong with it
//	wrapper          the table of what may surround it
//	bundle           the dump in a zip or a tar of other files
//	latest           the newest dump in a folder
//	forward          pipes and temporary copies
//	custom, members  the containers, which find an entry's stored bytes
//	sqlscript        the container of plain SQL, which also finds its entries
//	container        the interface that they share
//
// [Open] puts them together (open.go). [Data] decodes what a container finds,
// and refuses to end cleanly unless the entry is whole.
package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/inflate"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/source/store"
	"github.com/pgrush/pgrush/restore/internal/source/store/remote"
	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
)

// Config names an archive and tunes how it is read.
type Config struct {
	// The first of these that is set is read.
	Location store.Location
	Path     string // a file, a named pipe, a directory or a URL
	Reader   io.Reader
	// Member names the dump in a zip or a tar. Keys may be nil.
	Member string
	Keys   *wrapper.Keys

	Format      archive.Format
	IO          readahead.Config
	ExactLocate bool
	Jobs        int // how many entries will be open at once
	// DecodeBound says that nothing slower than decoding uses the data, so
	// that spare cores are well spent on it.
	DecodeBound bool
	// TOCOnly says that no data is likely to be read, so that a directory is not worth listing.
	TOCOnly bool
	// OnePass says that reading front to back will do, so that plain SQL behind a URL is not worth a sweep, which is a second download.
	OnePass bool
	// ArchivesOnly refuses plain SQL, unless Format asks for it.
	ArchivesOnly bool
	// Checksum prepares for Archive.Checksum, which cannot read a pipe again.
	Checksum bool
	// Stated is the true encoding, if the user gives one.
	Stated     plain.Stated
	Info, Warn func(string)
}

// Stats counts the reading done so far.
type Stats struct {
	readahead.Stats
	Backend string
	// Remote says that the archive is read over a network, which DiskWait then refers to.
	Remote            bool
	Requests, Retries int64
	// How long consumers waited for data, by cause.
	DiskWait, DecodeWait time.Duration
	Stored               int64 // archive bytes consumed
}

// Archive is an open archive. It is safe for concurrent use.
type Archive struct {
	*archive.TOC

	// These do not change once Open has returned.
	cfg, given Config // the second is as the caller had it
	stamp      string // see store.Content
	whole      whole
	options    container.Options
	endLife    context.CancelFunc
	memory     int64
	buffers    *buffers
	rereadable bool             // the input is a file or a directory
	outerPipe  *forward.Pipe    // what reads the input, if it is neither
	scheme     string           // of a URL
	remote     *remote.Location // nil unless there is a scheme
	cleanups   []func() error   // run in reverse by Close
	// objectCounts tells how many large objects each BLOBS entry should hold.
	objectCounts func() map[*archive.Entry]int

	member   string          // the dump's name in the outermost bundle, if there is one
	wrappers []*forward.Pipe // outermost first
	// checkedLayers counts the outer wrappers that were read to their ends as the input was opened.
	checkedLayers int
	// damageAhead is the WrapperDamage that another reading has met.
	damageAhead atomic.Pointer[error]

	digests digests

	// These change when a pipe is copied to a temporary file.
	container atomic.Pointer[container.Container]
	totalSize atomic.Int64

	stored, diskWait, decodeWait atomic.Int64

	mu      sync.Mutex
	readers map[*Data]struct{}
	spools  []*forward.Spool
	closed  bool
}

var errClosed = errors.New("the archive is closed")

// Open reads an archive's table of contents. The context bounds that, and for a
// remote archive also the search for its data.
func Open(ctx context.Context, cfg Config) (*Archive, error) {
	if err := cfg.IO.Validate(); err != nil {
		return nil, err
	}
	given := cfg
	if cfg.Info == nil {
		cfg.Info = func(string) {}
	}
	if cfg.Warn == nil {
		cfg.Warn = func(string) {}
	}
	scheme, isURL := remote.Scheme(cfg.Path)
	if isURL {
		settings, err := remoteIO(cfg.IO)
		if err != nil {
			return nil, err
		}
		cfg.IO = settings
	}
	memory := cmp.Or(cfg.IO.Memory, readahead.DefaultMemory)
	poolConfig := cfg.IO
	poolConfig.Memory = max(memory/2, readahead.MinMemory)
	pool, err := readahead.New(poolConfig)
	if err != nil {
		return nil, err
	}
	if cfg.Location == nil && cfg.Path != "" {
		cfg.Location = store.Path(cfg.Path)
	}
	decoders := stream.NewDecoders(max(memory, 2*stream.MaxWindow))
	buffers := newBuffers(memory/4, max(cfg.Jobs, 1))
	if cores := runtime.GOMAXPROCS(0); cores > 1 {
		decoders.Pipelined, decoders.Inflate = cfg.DecodeBound, inflate.NewPool(buffers.spare, cores)
	}
	life, endLife := context.WithCancel(ctx)
	a := &Archive{
		cfg: cfg, given: given, scheme: scheme, endLife: endLife, memory: memory, buffers: buffers, readers: map[*Data]struct{}{},
		options: container.Options{
			Life: life, Pool: pool, Decoders: decoders, Origin: sniff.Origin{Path: cfg.Path},
			ExactLocate: cfg.ExactLocate, Info: cfg.Info, Warn: cfg.Warn,
		},
	}
	a.objectCounts = sync.OnceValue(func() map[*archive.Entry]int { return countObjects(a.TOC) })
	if backend, reason := pool.Backend(); reason != nil {
		cfg.Info(fmt.Sprintf("reading with %s: %v", backend, reason))
	}
	open := a.openInput
	if isURL {
		open = a.openURL
	}
	if err = open(ctx); err == nil {
		err = cmp.Or(a.checkMemberWasUsed(), a.restateEncoding())
	}
	if err != nil {
		_ = a.Close()
		return nil, err
	}
	decoders.SingleFrames = a.Format == archive.Custom // other formats' files may have been packed again by hand
	if slices.ContainsFunc(a.Entries, func(e *archive.Entry) bool { return e.WithOIDs }) {
		cfg.Warn("restoring tables WITH OIDS is not supported anymore")
	}
	return a, nil
}

func (a *Archive) onClose(cleanup func() error) { a.cleanups = append(a.cleanups, cleanup) }

func (a *Archive) addReader(d *Data) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return errClosed
	}
	a.readers[d] = struct{}{}
	return nil
}

func (a *Archive) removeReader(d *Data) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.readers, d)
}

// Close closes any Data still open, and releases everything.
func (a *Archive) Close() error {
	a.mu.Lock()
	readers, spools, wasClosed := slices.Collect(maps.Keys(a.readers)), a.spools, a.closed
	a.closed = true
	a.mu.Unlock()
	if wasClosed {
		return nil
	}
	a.endLife()
	for _, d := range readers {
		_ = d.Close()
	}
	if a.container.Load() != nil {
		a.current().Close()
	}
	var err error
	for _, cleanup := range slices.Backward(a.cleanups) {
		err = errors.Join(err, cleanup())
	}
	err = errors.Join(err, a.options.Pool.Close())
	if a.remote != nil {
		a.remote.Close()
	}
	for _, spool := range spools {
		err = errors.Join(err, spool.Close())
	}
	return err
}

func (a *Archive) current() container.Container { return *a.container.Load() }

// Memory is the run's whole budget for data buffers, of which a quarter is left for the caller.
func (a *Archive) Memory() int64 { return a.memory }

// Sequential reports whether entries open one at a time, once each, and in archive order.
func (a *Archive) Sequential() bool {
	_, sequential := a.current().(*forward.Sequence)
	return sequential
}

// Rereadable reports whether opening the same Config again gives the same
// archive. A wrapped file is Sequential and yet Rereadable.
func (a *Archive) Rereadable() bool { return a.rereadable }

// Expect starts to locate and prefetch entries, in the order in which they will
// probably be opened. On Sequential input the order is a promise. If it is not
// the archive's, Expect copies the input to a temporary file before it returns,
// and the archive is Sequential no more. Given no entries, it checks a short wrapper.
func (a *Archive) Expect(ctx context.Context, entries []*archive.Entry) error {
	entries = withData(entries)
	if s, ok := a.current().(*forward.Sequence); ok && !s.InOrder(entries) {
		a.cfg.Info("the order asked for is not the archive's: copying the input to a temporary file")
		if err := a.Spool(ctx); err != nil {
			return err
		}
	}
	return a.current().Expect(ctx, a.digests.withLastProof(entries))
}

// InStoredOrder sorts entries by the table of contents, which suits disks and pipes alike. Those of a script keep their order.
func (a *Archive) InStoredOrder(entries []*archive.Entry) []*archive.Entry {
	places := placesIn(a.TOC)
	slices.SortStableFunc(entries, func(x, y *archive.Entry) int { return places[x] - places[y] })
	return entries
}

func placesIn(toc *archive.TOC) map[*archive.Entry]int {
	places := make(map[*archive.Entry]int, len(toc.Entries))
	for place, e := range toc.Entries {
		places[e] = place
	}
	return places
}

func withData(entries []*archive.Entry) []*archive.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *archive.Entry) bool { return !e.HadDumper })
}

// Locate starts to find entries in the background, so that Size gets to know them.
func (a *Archive) Locate(entries []*archive.Entry) { a.current().Locate(withData(entries)) }

// Size returns an entry's size as stored, if that is known by now. It makes
// no system call and takes no lock.
func (a *Archive) Size(e *archive.Entry) (stored int64, known bool) {
	if !e.HadDumper {
		return 0, true
	}
	return a.current().Size(e)
}

// AwaitSizes waits until Size knows all that it ever will about entries.
func (a *Archive) AwaitSizes(ctx context.Context, entries []*archive.Entry) error {
	return a.current().AwaitSizes(ctx, withData(entries))
}

// TotalSize is the size of the whole archive as stored, or 0 if that is
// unknown, as it is inside a wrapper.
func (a *Archive) TotalSize() int64 { return a.totalSize.Load() }

// Stats may be called at any time, also after Close.
func (a *Archive) Stats() Stats {
	backend, _ := a.options.Pool.Backend()
	stats := Stats{
		Stats: a.options.Pool.Stats(), Backend: backend.String(), Stored: a.stored.Load(),
		DiskWait: time.Duration(a.diskWait.Load()), DecodeWait: time.Duration(a.decodeWait.Load()),
	}
	if a.outerPipe != nil {
		a.outerPipe.AddStats(&stats.Stats)
	}
	if a.remote != nil {
		a.addRemoteStats(&stats)
	}
	return stats
}

// Describe names the format, the codec and the origin.
func (a *Archive) Describe() string {
	words := []string{fmt.Sprintf("%s format %d.%d", a.Format, a.Version.Major(), a.Version.Minor())}
	dumpVersion := a.DumpVersion
	if script := a.Script(); script != nil {
		words, dumpVersion = []string{"plain SQL"}, script.Info().DumpVersion
	} else if a.Compression == archive.None {
		words = append(words, "uncompressed")
	} else {
		words = append(words, a.Compression.String())
	}
	for _, w := range slices.Backward(a.options.Origin.Wrappers) {
		words = append(words, describeLayer(w))
	}
	if !a.rereadable {
		words = append(words, "read from a pipe")
	}
	if dumpVersion != "" {
		words = append(words, "written by pg_dump "+dumpVersion)
	}
	return strings.Join(words, ", ")
}

// LocateMethod says how data is found.
func (a *Archive) LocateMethod() string { return a.current().Method() }
