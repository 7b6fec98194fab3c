package members

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"strings"
	"sync"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/source/store"
)

// This much is read at each header, since small members have the next one close by.
const localScanSize, remoteScanSize = 16 << 10, store.HeadSize

const tarMethod = "the tar's headers"

// tarEntry is a member of a tar, of any type.
type tarEntry struct {
	member
	key     string // the name without its codec's suffix
	regular bool
	link    string // the key of the member that holds a hard link's data
	next    int64  // the offset of the next header
}

// readTarHeader reads one member's header blocks, and no more. It returns io.EOF at the end of the tar.
func readTarHeader(in *stream.Cursor) (tarEntry, error) {
	start := in.Offset()
	header, err := tar.NewReader(in).Next()
	switch {
	case errors.Is(err, io.EOF):
		return tarEntry{}, io.EOF
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = stream.ErrCut
	case errors.Is(err, tar.ErrInsecurePath): // names are only ever compared
		err = nil
	}
	if err == nil && header.Size > math.MaxInt64/2 {
		err = tar.ErrHeader
	}
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, tar.ErrFieldTooLong) {
		err = diag.Damaged(err)
	}
	if err == nil && IsSparse(header) {
		err = ErrSparse
	}
	if err != nil {
		return tarEntry{}, fmt.Errorf("could not read the tar header at byte %d: %w", start, err)
	}
	e := tarEntry{member: member{name: CleanName(header.Name), offset: in.Offset()}, regular: header.Typeflag == tar.TypeReg}
	e.key, e.codec = splitSuffix(e.name)
	switch header.Typeflag {
	case tar.TypeLink:
		e.link, _ = splitSuffix(CleanName(header.Linkname))
	case tar.TypeSymlink, tar.TypeDir, tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
	default:
		e.size = header.Size
	}
	e.next = e.offset + (e.size+sniff.TarBlockSize-1)/sniff.TarBlockSize*sniff.TarBlockSize
	return e, nil
}

// ErrSparse refuses a member for which IsSparse is true.
var ErrSparse = errors.New("sparse members are not supported; unpack the tar and restore what that gives")

// IsSparse reports whether a member is stored with holes left out.
func IsSparse(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return header.Typeflag == tar.TypeGNUSparse
}

func splitSuffix(name string) (string, stream.Codec) {
	for _, suffix := range suffixes[1:] {
		if key, ok := strings.CutSuffix(name, suffix.text); ok {
			return key, suffix.codec
		}
	}
	return name, stream.Raw
}

// tarIndex is the index of a tar that can be read anywhere. It walks the
// headers only as far as it is asked to, so members may come in any order.
type tarIndex struct {
	file     *readahead.File
	folder   string // the one that holds toc.dat
	scanSize int64
	members  sync.Map // by key

	walking     sync.Mutex
	next        int64 // the offset of the first header not yet read
	ended       error
	window      []byte // the file's bytes at windowStart
	windowStart int64
}

// newTarIndex takes the offset of the first header.
func newTarIndex(o container.Options, file *readahead.File, start int64) *tarIndex {
	t := &tarIndex{file: file, folder: ".", scanSize: localScanSize, next: start}
	if o.Remote {
		t.scanSize = remoteScanSize
	}
	return t
}

// OpenTar reads the table of contents in a folder of the tar in file. That is "." for pg_dump's own.
func OpenTar(ctx context.Context, o container.Options, file *readahead.File, folder string) (*archive.TOC, container.Container, error) {
	t := newTarIndex(o, file, 0)
	t.folder = folder
	toc, err := readTOC(ctx, o, t, archive.Tar)
	if err != nil {
		return nil, nil, err
	}
	return toc, newContainer(o, toc, t, tarMethod), nil
}

// source reads the file from offset on, through the window.
func (t *tarIndex) source(ctx context.Context, offset int64) stream.Source {
	return func() ([]byte, error) {
		if offset >= t.file.Size() {
			return nil, io.EOF
		}
		if offset < t.windowStart || offset >= t.windowStart+int64(len(t.window)) {
			if t.window == nil {
				t.window = make([]byte, t.scanSize)
			}
			n, err := t.file.ReadRange(ctx, t.window[:min(t.scanSize, t.file.Size()-offset)], offset)
			t.window, t.windowStart = t.window[:n], offset
			if n == 0 {
				return nil, err
			}
		}
		piece := t.window[offset-t.windowStart:]
		offset += int64(len(piece))
		return piece, nil
	}
}

// step indexes the next member.
func (t *tarIndex) step(ctx context.Context) (tarEntry, error) {
	if err := ctx.Err(); err != nil {
		return tarEntry{}, err
	}
	if t.ended == nil && t.next >= t.file.Size() { // a whole tar ends with zero blocks
		t.ended = fmt.Errorf("%w, at byte %d", stream.ErrCut, t.file.Size())
	}
	if t.ended != nil {
		return tarEntry{}, t.ended
	}
	e, err := readTarHeader(stream.NewCursor(t.source(ctx, t.next), t.next))
	if err != nil {
		if ctx.Err() == nil { // another caller may go on from here
			t.ended = err
		}
		return tarEntry{}, err
	}
	t.next = e.next
	m, usable := e.member, e.regular
	if e.link != "" {
		m, usable = load[member](&t.members, e.link)
	}
	if usable {
		t.members.LoadOrStore(e.key, m) // the first of a name counts
	}
	return e, nil
}

func (t *tarIndex) known(name string) (member, bool) {
	return load[member](&t.members, path.Join(t.folder, name))
}

func (t *tarIndex) find(ctx context.Context, name string) (member, error) {
	if err := checkName(name); err != nil {
		return member{}, err
	}
	for {
		if m, ok := t.known(name); ok {
			return m, nil
		}
		t.walking.Lock()
		var err error
		if _, ok := t.known(name); !ok { // another goroutine may have got there meanwhile
			_, err = t.step(ctx)
		}
		end := t.next
		t.walking.Unlock()
		if errors.Is(err, io.EOF) {
			err = diag.Damagef("%w; the tar ends at byte %d", fs.ErrNotExist, end)
		}
		if err != nil {
			return member{}, fmt.Errorf(`could not find "%s" in the tar: %w`, name, err)
		}
	}
}

func (t *tarIndex) open(member) (*readahead.File, func(), error) { return t.file, func() {}, nil }
func (t *tarIndex) label(member) string                          { return "" }
