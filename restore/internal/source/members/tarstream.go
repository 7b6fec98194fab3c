package members

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
)

// TarStream is a tar as pg_dump writes it, read front to back.
type TarStream struct {
	options container.Options
	toc     *archive.TOC
	in      *stream.Cursor
	current tarEntry
}

// OpenTarStream reads the table of contents, which is the first member at in.
func OpenTarStream(ctx context.Context, o container.Options, in *stream.Cursor) (*archive.TOC, *TarStream, error) {
	t := &TarStream{options: o, in: in}
	err := t.advance()
	if err == nil {
		t.toc, err = o.ReadTOCFile(ctx, t.body(), stream.Raw, archive.Tar)
	}
	return t.toc, t, err
}

// advance moves to the next member.
func (t *TarStream) advance() error {
	if err := t.in.SkipTo(t.current.next); err != nil {
		return err
	}
	// An interrupted wait should not leave a header half read.
	if _, err := t.in.Peek(sniff.TarBlockSize); errors.Is(err, io.EOF) {
		return stream.ErrCut
	} else if err != nil {
		return err
	}
	next, err := readTarHeader(t.in)
	if errors.Is(err, io.EOF) {
		return diag.Damagef("the tar ends without it; if its members were reordered, unpack it and restore the directory")
	}
	if err == nil {
		t.current = next
	}
	return err
}

func (t *TarStream) body() *stream.Section {
	return &stream.Section{In: t.in, End: t.current.offset + t.current.size}
}

// objectOID parses the name of a large object's file.
func objectOID(name string) (uint32, bool) {
	number, ok := strings.CutPrefix(strings.TrimSuffix(name, ".dat"), "blob_")
	oid, err := strconv.ParseUint(number, 10, 32)
	return uint32(oid), ok && err == nil
}

func (t *TarStream) Seek(e *archive.Entry, finish func() error, release func()) (container.Payloads, error) {
	p := &tarPayloads{tar: t, finish: finish, release: release}
	want := e.FileName
	isFirst := func(name string) bool { return name == want }
	if container.HoldsObjects(e) {
		// The objects come before their list. From 1.16 on the tag names the first.
		p.list = listName(t.toc, e)
		want = p.list
		first, _, _ := strings.Cut(e.Tag, "..")
		isFirst = func(name string) bool {
			_, isObject := objectOID(name)
			return name == want || isObject && (t.toc.Version < archive.Version1_16 || name == "blob_"+first+".dat")
		}
	}
	for {
		if err := t.skipTable(); err != nil {
			return nil, err
		}
		if err := t.advance(); err != nil {
			return nil, fmt.Errorf(`at byte %d, looking for "%s": %w`, t.in.Offset(), want, err)
		}
		if isFirst(t.current.name) {
			return p, nil
		}
	}
}

// skipTable passes over the rest of the current member, and names the table if
// the input fails within one. Any other failure comes up again in advance.
func (t *TarStream) skipTable() error {
	err := t.in.SkipTo(t.current.offset + t.current.size)
	if err == nil {
		return nil
	}
	for _, e := range t.toc.Entries {
		if e.HadDumper && e.FileName == t.current.name {
			return &container.DataError{Entry: e, Offset: t.in.Offset(), Err: err}
		}
	}
	return nil
}

func (t *TarStream) Reopen(file *readahead.File) container.Container {
	options := t.options
	options.Remote = false // the copy is local
	return newContainer(options, t.toc, newTarIndex(options, file, t.current.next), tarMethod)
}

// tarPayloads yields the members of one entry, starting with the tar's current one.
type tarPayloads struct {
	tar      *TarStream
	list     string // the member that ends a run of large objects; empty for a table
	started  bool
	consumed int64
	finish   func() error
	release  func()
}

func (p *tarPayloads) Next() (*container.Payload, error) {
	t := p.tar
	if p.started && p.list != "" {
		if err := t.advance(); err != nil {
			return nil, fmt.Errorf(`looking for "%s": %w`, p.list, err)
		}
	}
	if p.started && p.list == "" || t.current.name == p.list {
		if err := p.finish(); err != nil {
			return nil, err
		}
		return nil, io.EOF
	}
	p.started = true
	next := &container.Payload{In: t.in, Body: t.body(), Origin: t.current.offset - p.consumed}
	p.consumed += t.current.size
	if p.list != "" {
		oid, ok := objectOID(t.current.name)
		if !ok {
			return nil, diag.Damagef(`found "%s" where a large object or "%s" belongs`, t.current.name, p.list)
		}
		next.OID = oid
	}
	return next, nil
}

func (p *tarPayloads) Position() (string, int64) { return "", p.tar.in.Offset() }
func (p *tarPayloads) Close()                    { p.release() }
