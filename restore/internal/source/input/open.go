package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/source/bundle"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/custom"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
	"github.com/pgrush/pgrush/restore/internal/source/members"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/source/store"
)

// The functions in this file peel the input, layer by layer, until one of them
// has a table of contents and a container, and calls use.

func (a *Archive) use(toc *archive.TOC, c container.Container) error {
	a.TOC = toc
	a.container.Store(&c)
	if want := a.cfg.Format; want != 0 && want != toc.Format {
		return fmt.Errorf("the input is a %s archive, not a %s archive; leave out -F (--format), and the format is detected", toc.Format, want)
	}
	return nil
}

func (a *Archive) openInput(ctx context.Context) error {
	if a.cfg.Location == nil {
		return a.openReader(ctx, a.cfg.Reader)
	}
	content, err := a.cfg.Location.Open(ctx, a.options.Pool)
	a.stamp, a.whole.modified = content.Stamp, content.Modified
	switch {
	case err != nil:
		return err
	case content.File != nil:
		return a.openFile(ctx, content.File)
	case content.Folder != nil:
		return a.openDirectory(ctx, content.Folder)
	}
	a.onClose(content.Stream.Close)
	return a.openPipe(ctx, a.readPipe(content.Stream))
}

// openReader treats standard input that is redirected from a file as that file.
func (a *Archive) openReader(ctx context.Context, r io.Reader) error {
	if r == nil {
		return errors.New("no archive was given: name a path or a reader")
	}
	f, ok := r.(*os.File)
	if !ok || !isUnreadRegularFile(f) {
		return a.openPipe(ctx, a.readPipe(r))
	}
	if info, err := f.Stat(); err == nil {
		a.whole.modified = info.ModTime()
	}
	file, err := a.options.Pool.OpenFile(f)
	if err != nil {
		return store.OpenError(f.Name(), err)
	}
	return a.openFile(ctx, file)
}

func isUnreadRegularFile(f *os.File) bool {
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return false
	}
	position, err := f.Seek(0, io.SeekCurrent)
	return err == nil && position == 0
}

// openFile opens a file that can be read anywhere. Closing the pool closes it.
func (a *Archive) openFile(ctx context.Context, file *readahead.File) error {
	a.rereadable, a.whole.file = true, file
	return a.openSeekable(ctx, file)
}

// openSeekable opens that file, or what it holds, or a copy.
func (a *Archive) openSeekable(ctx context.Context, file *readahead.File) error {
	in := a.options.Probe(ctx, file, 0)
	content, outer, err := sniff.Recognise(in, a.options.Origin)
	switch {
	case err != nil:
		return err
	case content == sniff.Tar && sniff.WrittenByPgDump(in):
		return a.openTarFile(ctx, file, ".")
	case content == sniff.Tar:
		return a.openBundle(ctx, file, bundle.InTar)
	case content == sniff.Zip:
		return a.openBundle(ctx, file, bundle.InZip)
	case content == sniff.SQL:
		return a.openScriptFile(ctx, file, in)
	case content == sniff.Wrapped && outer.OpenFile != nil:
		return a.unwrapSeekable(ctx, outer, file)
	case content == sniff.Wrapped:
		return a.unwrapExtent(ctx, outer, a.options.Pool.Queue(readahead.Extent{File: file, Length: file.Size()})[0])
	}
	toc, err := a.options.ReadTOC(in)
	if err != nil {
		return err
	}
	if toc.Format != archive.Custom {
		return a.openParent(ctx, toc)
	}
	a.totalSize.Store(file.Size())
	return a.use(toc, custom.NewFile(a.options, toc, file))
}

func (a *Archive) openTarFile(ctx context.Context, file *readahead.File, folder string) error {
	toc, c, err := members.OpenTar(ctx, a.options, file, folder)
	if err != nil {
		return err
	}
	a.totalSize.Store(file.Size())
	return a.use(toc, c)
}

func (a *Archive) openDirectory(ctx context.Context, folder store.Folder) error {
	a.rereadable, a.options.Origin.Directory = true, true
	directory := a.newDirectory(ctx, folder)
	toc, err := directory.ReadTOC(ctx, a.options)
	if err != nil {
		return err
	}
	return a.use(toc, directory.Container(a.options, toc))
}

// openParent opens the directory archive whose toc.dat was given as the input.
func (a *Archive) openParent(ctx context.Context, toc *archive.TOC) error {
	if a.cfg.Location == nil || !a.rereadable || a.member != "" {
		return errors.New("the input is the toc.dat of a directory archive, without its data files; give the directory's path instead")
	}
	a.options.Info("the input is a table of contents: reading the directory that holds it")
	toc.Format = archive.Directory
	a.options.Origin.Wrappers, a.checkedLayers = nil, 0 // they were around toc.dat alone
	directory := a.newDirectory(ctx, a.cfg.Location.Parent(a.options.Pool))
	if err := a.use(toc, directory.Container(a.options, toc)); err != nil {
		return err
	}
	return a.checkSignatureCovers(ctx, directory)
}

func (a *Archive) newDirectory(ctx context.Context, folder store.Folder) *members.Directory {
	a.whole.file, a.whole.folder = nil, folder
	directory := members.NewDirectory(folder)
	if !a.cfg.TOCOnly {
		a.totalSize.Store(directory.List(ctx))
	}
	return directory
}

// openPipe opens input that can only be read forward.
func (a *Archive) openPipe(ctx context.Context, p *forward.Pipe) error {
	a.onClose(p.Close)
	if !a.rereadable && a.outerPipe == nil {
		a.outerPipe = p
	}
	in := stream.NewCursor(p.Source(ctx), 0)
	content, outer, err := sniff.Recognise(in, a.options.Origin)
	switch {
	case err != nil:
		return err
	case content == sniff.Tar && sniff.WrittenByPgDump(in):
		return a.openTarPipe(ctx, p, in)
	case content == sniff.Tar:
		return a.openPipedTarBundle(ctx, p, in)
	case content == sniff.Zip:
		return a.openPipedZip(ctx, in)
	case content == sniff.SQL:
		return a.openScriptPipe(ctx, in, p.Next)
	case content == sniff.Wrapped:
		return a.unwrap(ctx, outer, in, p.Next)
	}
	toc, err := a.options.ReadTOC(in)
	if err != nil {
		return err
	}
	if toc.Format == archive.Custom {
		return a.use(toc, forward.NewSequence(a.options, toc, p, in, custom.NewStream(a.options, toc, in)))
	}
	if err := a.openParent(ctx, toc); err != nil {
		return err
	}
	return p.Drain(ctx) // a toc.dat.gz has a checksum at its end
}

func (a *Archive) openTarPipe(ctx context.Context, p *forward.Pipe, in *stream.Cursor) error {
	toc, format, err := members.OpenTarStream(ctx, a.options, in)
	if err != nil {
		return err
	}
	return a.use(toc, forward.NewSequence(a.options, toc, p, in, format))
}
