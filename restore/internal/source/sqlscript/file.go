package sqlscript

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/source/container"
)

// File is a script that can be read anywhere.
type File struct {
	pool    *readahead.Pool
	info    plain.Info
	unread  []*plain.Entry
	ending  error // io.EOF, or what is wrong after the last entry
	extents map[*archive.Entry]readahead.Extent

	mu     sync.Mutex
	queued map[*archive.Entry]*readahead.Cursor
}

// Sweep reads a file through. If the script is damaged, the entries before the
// damage are served, and then the error.
func Sweep(ctx context.Context, pool *readahead.Pool, file *readahead.File, stated plain.Stated) (*File, error) {
	whole := pool.Queue(readahead.Extent{File: file, Length: file.Size()})[0]
	defer whole.Close()
	f := &File{pool: pool, extents: map[*archive.Entry]readahead.Extent{}}
	reader := plain.NewReader(func() ([]byte, error) { return whole.Next(ctx) }, stated)
	for f.ending == nil {
		f.ending = f.add(reader, file)
	}
	if !container.AtEnd(f.ending) && !errors.Is(f.ending, diag.ErrDamaged) {
		return nil, f.ending
	}
	if !container.AtEnd(f.ending) {
		f.unread = slices.DeleteFunc(f.unread, reader.InOpenTable)
	}
	f.info = reader.Info
	return f, nil
}

func (f *File) add(reader *plain.Reader, file *readahead.File) error {
	e, err := reader.Next()
	if err != nil {
		return err
	}
	if e.HasData() {
		if err := reader.SkipData(); err != nil {
			return err
		}
		f.extents[e.TOC] = readahead.Extent{File: file, Offset: e.Start, Length: e.End - e.Start}
	}
	f.unread = append(f.unread, e)
	return nil
}

func (f *File) Next(context.Context) (*plain.Entry, error) {
	if len(f.unread) == 0 {
		return nil, f.ending
	}
	e := f.unread[0]
	f.unread = f.unread[1:]
	return e, nil
}

func (f *File) Hold(context.Context, *plain.Entry) (bool, error)   { return true, nil }
func (f *File) Release()                                           {}
func (f *File) Swept() bool                                        { return true }
func (f *File) Info() plain.Info                                   { return f.info }
func (f *File) Locate([]*archive.Entry)                            {}
func (f *File) AwaitSizes(context.Context, []*archive.Entry) error { return nil }
func (f *File) Method() string                                     { return "one sweep through the script" }

func (f *File) Size(e *archive.Entry) (int64, bool) { return f.extents[e].Length, true }

func (f *File) Expect(_ context.Context, entries []*archive.Entry) error {
	f.Close()
	extents := make([]readahead.Extent, len(entries))
	for i, e := range entries {
		extents[i] = f.extents[e]
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queued = make(map[*archive.Entry]*readahead.Cursor, len(entries))
	for i, cursor := range f.pool.Queue(extents...) {
		f.queued[entries[i]] = cursor
	}
	return nil
}

func (f *File) Open(ctx context.Context, e *archive.Entry, watch container.Watcher) (container.Payloads, error) {
	extent := f.extents[e]
	f.mu.Lock()
	cursor := f.queued[e]
	delete(f.queued, e)
	f.mu.Unlock()
	if cursor == nil {
		cursor = f.pool.Queue(extent)[0]
	}
	end := extent.Offset + extent.Length
	// An editor may leave the end marker of the last COPY without its newline.
	needsNewline := e.CopyStmt != "" && end == extent.File.Size()
	if needsNewline {
		end++
	}
	in := stream.NewCursor(watch(func() ([]byte, error) {
		piece, err := cursor.Next(ctx)
		if errors.Is(err, io.EOF) && needsNewline {
			needsNewline = false
			return []byte{'\n'}, nil
		}
		return piece, err
	}), extent.Offset)
	return newPayload(in, &stream.Section{In: in, End: end}, cursor.Close), nil
}

// Close drops whatever is queued.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, cursor := range f.queued {
		cursor.Close()
	}
	f.queued = nil
}
