package bundle

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/members"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
)

// glanceBytes holds a whole block of bzip2.
const glanceBytes = 1 << 20

// InTarStream finds the dump in a tar that can only be read front to back. A file that is named is
// read where it is. Otherwise only the end shows which is the one, so all that may be are copied.
func InTarStream(ctx context.Context, o container.Options, in *stream.Cursor, name string) (Dump, error) {
	s, files, content := newSearch("tar", name), tar.NewReader(in), bufio.NewReaderSize(nil, glanceBytes)
	glance := func() sniff.Sight {
		start, _ := content.Peek(glanceBytes) // reading on meets the error again
		return sniff.Glance(ctx, bytes.NewReader(start))
	}
	var copies copier
	defer copies.discard()
	places := map[string]int64{}
	for {
		header, err := nextHeader(files)
		if container.AtEnd(err) {
			break
		} else if err != nil {
			return Dump{}, s.explain(err)
		}
		content.Reset(files)
		m, isFile := tarMember(header)
		mayBeDump := isFile && s.see(m, glance)
		if s.match != nil && !s.match.isDirectory {
			return s.match.inTarStream()
		}
		if m.sparse && s.mayNeed(m.name) {
			return Dump{}, members.ErrSparse
		}
		isLink := header.Typeflag == tar.TypeLink
		if _, has := places[members.CleanName(header.Linkname)]; isLink && !has && name != "" && s.mayNeed(m.name) {
			return Dump{}, diag.Refusef(`"%s" in the tar file is a link to a file outside its dump; unpack the tar, and restore what that gives`, m.name)
		}
		if mayBeDump || s.mayNeed(m.name) && (isFile || isLink) {
			if places[m.name], err = copies.add(plainHeader(m.name, header), content); err != nil {
				return Dump{}, s.explain(err)
			}
		}
	}
	if _, err := io.Copy(io.Discard, in); err != nil { // a wrapper's checksum is at its end
		return Dump{}, s.explain(err)
	}
	m, err := s.choose()
	if err != nil {
		return Dump{}, err
	}
	spool, err := copies.finish(o.Pool)
	if err != nil {
		return Dump{}, s.explain(err)
	}
	m.place, m.sparse = places[m.name], false // the copy has its holes filled
	d, err := m.inTar(spool.File)
	d.Spool = spool
	return d, err
}

// plainHeader keeps only what a reader of the copy needs.
func plainHeader(name string, header *tar.Header) *tar.Header {
	if header.Typeflag == tar.TypeLink {
		return &tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: members.CleanName(header.Linkname)}
	}
	return &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: header.Size}
}

// inTarStream opens the member whose header has just been read.
func (m member) inTarStream() (Dump, error) {
	if m.sparse {
		return Dump{}, members.ErrSparse
	}
	layer := m.tarLayer()
	layer.Open = func(_ context.Context, _ wrapper.Tools, rest io.Reader) wrapper.Content {
		return &tarContent{io.LimitedReader{R: rest, N: m.size}}
	}
	return Dump{Layer: layer}, nil
}

// tarContent ends only once the tar has, since a wrapper around that has its checksum there.
type tarContent struct{ member io.LimitedReader }

func (c *tarContent) Read(p []byte) (int, error) {
	n, err := c.member.Read(p)
	switch {
	case !container.AtEnd(err):
		return n, err
	case c.member.N > 0:
		return n, stream.ErrCut
	}
	_, err = io.Copy(io.Discard, c.member.R)
	return n, cmp.Or(err, io.EOF)
}

func (c *tarContent) Close() {}
