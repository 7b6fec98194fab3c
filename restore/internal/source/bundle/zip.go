package bundle

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/members"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
)

// zipCodecs are by the numbers of the methods.
var zipCodecs = map[uint16]stream.Codec{zip.Store: stream.Raw, zip.Deflate: stream.Deflate, 12: stream.Bzip2, 93: stream.Zstd, 95: stream.XZ}

// zipFile is a zip that can be read anywhere, as it must be: its list of files is at its end.
type zipFile struct {
	options container.Options
	file    *readahead.File
	source  *window
	files   []*zip.File
}

// InZip finds the dump in a zip. Even one that is stored as it is comes as a stream, because only that can be checked against its CRC.
func InZip(ctx context.Context, o container.Options, file *readahead.File, name string) (Dump, error) {
	z := &zipFile{options: o, file: file, source: newWindow(ctx, o, file)}
	list, err := zip.NewReader(z.source, file.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return Dump{}, z.damage("the list of files at its end", err)
	}
	// What zip has read from a pipe has a pipe's mode.
	z.files = slices.DeleteFunc(list.File, func(f *zip.File) bool {
		return f.Mode()&(fs.ModeDir|fs.ModeSymlink) != 0 || strings.HasSuffix(f.Name, `\`)
	})
	m, err := z.find(ctx, name)
	switch {
	case err != nil:
		return Dump{}, cmp.Or(z.source.failure, err)
	case m.isDirectory:
		return z.copyDirectory(ctx, m.name)
	}
	layer, stored, err := z.open(z.files[m.place])
	if err != nil {
		return Dump{}, err
	}
	return Dump{Layer: layer, Stream: o.Pool.Queue(stored)[0]}, nil
}

func (z *zipFile) damage(part string, err error) error {
	return cmp.Or(z.source.failure, diag.Damagef("the zip file is cut short or damaged in %s (%v); get a sound copy of it", part, err))
}

// find sees the names of dumps first, so that no other file is read if there is one.
func (z *zipFile) find(ctx context.Context, name string) (member, error) {
	s := newSearch("zip", name)
	for _, named := range []bool{true, false} {
		for i, f := range z.files {
			if m := (member{name: members.CleanName(f.Name), place: int64(i)}); named == (isTOC(m.name) || sniff.NamesDump(m.name)) {
				s.see(m, func() sniff.Sight { return z.glance(ctx, f) })
			}
		}
	}
	return s.choose()
}

func (z *zipFile) glance(ctx context.Context, f *zip.File) sniff.Sight {
	content, err := z.read(ctx, f)
	if err != nil {
		return sniff.Unknown
	}
	defer content.Close()
	return sniff.Glance(ctx, content)
}

// read is for use before the dump is opened.
func (z *zipFile) read(ctx context.Context, f *zip.File) (wrapper.Content, error) {
	layer, stored, err := z.open(f)
	if err != nil {
		return nil, err
	}
	return layer.Open(ctx, wrapper.Tools{}, io.NewSectionReader(z.source, stored.Offset, stored.Length)), nil
}

func (z *zipFile) open(f *zip.File) (*wrapper.Wrapper, readahead.Extent, error) {
	const encrypted = 1
	name := members.CleanName(f.Name)
	layer := &wrapper.Wrapper{Name: "zip", Command: "unzip -p", PipeCommand: "bsdtar -xOf", Member: f.Name, Checksummed: true, ChecksLate: true}
	codec, known := zipCodecs[f.Method]
	switch cure := z.options.Origin.Unpacking(layer); {
	case f.Flags&encrypted != 0:
		return nil, readahead.Extent{}, diag.Refusef(`"%s" in the zip file has a password; unpack it with unzip or 7z, as in: %s`, name, cure)
	case !known:
		return nil, readahead.Extent{}, diag.Refusef(`"%s" in the zip file is packed by method %d, which is not supported; unpack it with unzip or 7z, as in: %s`, name, f.Method, cure)
	}
	offset, err := f.DataOffset()
	if err == nil && (offset > z.file.Size() || f.CompressedSize64 > uint64(z.file.Size()-offset)) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, readahead.Extent{}, z.damage(`"`+name+`"`, err)
	}
	layer.Open = func(ctx context.Context, tools wrapper.Tools, stored io.Reader) wrapper.Content {
		return &zipContent{Content: tools.Decode(ctx, codec, stored), header: &f.FileHeader}
	}
	return layer, readahead.Extent{File: z.file, Offset: offset, Length: int64(f.CompressedSize64)}, nil
}

// copyDirectory unpacks a directory archive, whose files are read in any order and side by side.
func (z *zipFile) copyDirectory(ctx context.Context, folder string) (Dump, error) {
	var copies copier
	defer copies.discard()
	for _, f := range z.files {
		name := members.CleanName(f.Name)
		if path.Dir(name) != folder || !members.MayBeInDirectory(name) {
			continue
		}
		content, err := z.read(ctx, f)
		if err != nil {
			return Dump{}, err
		}
		_, err = copies.add(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(f.UncompressedSize64 & math.MaxInt64)}, content)
		if content.Close(); err != nil {
			return Dump{}, fmt.Errorf(`could not unpack "%s": %w`, name, err)
		}
	}
	spool, err := copies.finish(z.options.Pool)
	if err != nil {
		return Dump{}, err
	}
	return Dump{Layer: &wrapper.Wrapper{Name: "zip", Member: folder}, File: spool.File, IsDirectory: true, Spool: spool}, nil
}

// zipContent checks a member against the list of files.
type zipContent struct {
	wrapper.Content
	header *zip.FileHeader
	size   uint64
	crc    uint32
}

func (c *zipContent) Read(p []byte) (int, error) {
	n, err := c.Content.Read(p)
	c.size, c.crc = c.size+uint64(n), crc32.Update(c.crc, crc32.IEEETable, p[:n])
	stated := c.header.UncompressedSize64
	// All stored bytes are there, so a stream that ends early is not cut but damaged.
	if c.size > stated || errors.Is(err, diag.ErrDamaged) || container.AtEnd(err) && (c.size < stated || c.crc != c.header.CRC32) {
		return 0, diag.Damagef(`"%s" in the zip file is damaged; get a sound copy of it`, members.CleanName(c.header.Name))
	}
	return n, err
}
