package bundle

import (
	"context"
	"io"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/source/container"
)

// This much is read for a header, since the next is often close by.
const localWindow, remoteWindow = 16 << 10, 1 << 20

// window serves the many small reads of archive/zip and archive/tar from a few large ones.
type window struct {
	ctx    context.Context
	file   *readahead.File
	buffer []byte
	start  int64
	// failure is the file's own, which those packages may report as damage.
	failure error
}

func newWindow(ctx context.Context, o container.Options, file *readahead.File) *window {
	size := localWindow
	if o.Remote {
		size = remoteWindow
	}
	return &window{ctx: ctx, file: file, buffer: make([]byte, 0, size)}
}

func (w *window) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if at < 0 || at >= w.file.Size() {
			return n, io.EOF
		}
		if at < w.start || at >= w.start+int64(len(w.buffer)) {
			if err := w.move(at); err != nil {
				return n, err
			}
		}
		n += copy(p[n:], w.buffer[at-w.start:])
	}
	return n, nil
}

func (w *window) move(offset int64) error {
	if err := w.ctx.Err(); err != nil {
		w.failure = err
		return err
	}
	n, err := w.file.ReadRange(w.ctx, w.buffer[:min(int64(cap(w.buffer)), w.file.Size()-offset)], offset)
	if w.buffer, w.start = w.buffer[:n], offset; n == 0 {
		w.failure = err
		return err
	}
	return nil
}

// section is a member that is stored as it is.
type section struct {
	file         *readahead.File
	offset, size int64
}

func (s section) Size() int64 { return s.size }

func (s section) ReadRange(ctx context.Context, p []byte, offset int64) (int, error) {
	return s.file.ReadRange(ctx, p, s.offset+offset)
}
