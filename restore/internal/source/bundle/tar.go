package bundle

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
	"github.com/pgrush/pgrush/restore/internal/source/members"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
)

// InTar finds the dump in a tar that can be read anywhere. Without a name, it reads every header.
func InTar(ctx context.Context, o container.Options, file *readahead.File, name string) (Dump, error) {
	s, source := newSearch("tar", name), newWindow(ctx, o, file)
	in := io.NewSectionReader(source, 0, file.Size())
	files := tar.NewReader(in)
	for s.match == nil {
		header, err := nextHeader(files)
		if container.AtEnd(err) {
			break
		} else if err != nil {
			// A directory archive tells which of its tables the damage has cost.
			if dumps := s.dumps(); source.failure == nil && name == "" && len(dumps) == 1 && dumps[0].isDirectory {
				break
			}
			return Dump{}, cmp.Or(source.failure, s.explain(err))
		}
		if m, isFile := tarMember(header); isFile {
			m.place, _ = in.Seek(0, io.SeekCurrent) // asking cannot fail
			s.see(m, func() sniff.Sight { return sniff.Glance(ctx, files) })
		}
	}
	m, err := s.choose()
	if err != nil {
		return Dump{}, cmp.Or(source.failure, err)
	}
	return m.inTar(file)
}

func nextHeader(files *tar.Reader) (*tar.Header, error) {
	header, err := files.Next()
	if errors.Is(err, tar.ErrInsecurePath) {
		err = nil
	}
	return header, err
}

func tarMember(header *tar.Header) (m member, isFile bool) {
	m = member{name: members.CleanName(header.Name), stored: header.Name, size: header.Size, sparse: members.IsSparse(header)}
	return m, header.Typeflag == tar.TypeReg || m.sparse
}

// explain words the error that ended the search of a tar.
func (s *search) explain(err error) error {
	switch {
	case err == io.ErrUnexpectedEOF: //nolint:errorlint // any other cut has its own words
		err = stream.ErrCut
	case errors.Is(err, tar.ErrHeader), errors.Is(err, tar.ErrFieldTooLong):
		err = diag.Damaged(err)
	}
	cure := ""
	switch {
	case s.wanted != "" || len(s.dumps()) == 0 || s.dumps()[0].isDirectory:
	case errors.Is(err, forward.ErrNoRoom):
		cure = ", or name the dump with --member=NAME, which needs no copy: " + s.listDumps()
	case errors.Is(err, diag.ErrDamaged):
		cure = "; get a sound copy, or name a dump that comes before the damage with --member=NAME: " + s.listDumps()
	}
	return fmt.Errorf("could not read the tar file to its end: %w%s", err, cure)
}

func (m member) tarLayer() *wrapper.Wrapper {
	if m.isDirectory {
		return &wrapper.Wrapper{Name: "tar", Member: m.name}
	}
	return &wrapper.Wrapper{Name: "tar", Command: "tar -xOf", Member: m.stored}
}

// inTar opens a member of a tar that can be read anywhere.
func (m member) inTar(file *readahead.File) (d Dump, err error) {
	d = Dump{Layer: m.tarLayer(), File: file, IsDirectory: m.isDirectory}
	switch {
	case m.isDirectory:
	case m.sparse:
		err = members.ErrSparse
	case m.size > file.Size()-m.place:
		err = fmt.Errorf(`%w, within "%s"`, stream.ErrCut, m.name)
	default:
		d.File, err = file.OpenView(section{file, m.place, m.size})
	}
	return d, err
}
