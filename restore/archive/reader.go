package archive

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
)

const readerBufferSize = 64 << 10

// Reader decodes the data of a custom archive from front to back, as
// archive/tar's Reader does a tar. Its first error sticks.
type Reader struct {
	// TOC is the archive's header and table of contents.
	TOC *TOC

	in       *stream.Cursor
	decoders *stream.Decoders
	unseen   map[int]*Entry // entries whose blocks are still to come

	entry   *Entry
	block   *stream.Block
	decoder *stream.Decoder // nil between streams
	ending  copytext.Ending
	err     error
}

// NewReader reads the table of contents of the custom archive in r.
func NewReader(r io.Reader) (*Reader, error) {
	buffered := bufio.NewReaderSize(r, readerBufferSize)
	toc, err := ReadTOC(buffered)
	if err != nil {
		return nil, err
	}
	if toc.Format != Custom {
		return nil, errors.New("not a custom archive: a toc.dat holds no data")
	}
	reader := &Reader{
		TOC:      toc,
		in:       stream.NewCursor(stream.ReaderSource(buffered, readerBufferSize), toc.Size),
		decoders: stream.NewDecoders(0),
		unseen:   map[int]*Entry{},
	}
	for _, e := range toc.Entries {
		if e.HadDumper {
			reader.unseen[e.DumpID] = e
		}
	}
	return reader, nil
}

// Next skips what is unread of the current entry, and moves to the next one
// that has data. It returns io.EOF after the last.
func (r *Reader) Next() (*Entry, error) {
	if r.err != nil {
		return nil, r.err
	}
	r.closeStream()
	if r.block != nil {
		if err := r.block.Skip(); err != nil {
			return nil, r.fail(err)
		}
	}
	r.entry, r.block = nil, nil
	if len(r.unseen) == 0 {
		return nil, io.EOF
	}
	block, err := stream.OpenBlock(r.in, r.TOC.IntSize)
	if err != nil {
		return nil, r.fail(err)
	}
	r.entry = r.unseen[block.DumpID]
	if r.entry == nil {
		return nil, r.fail(diag.Damagef("found an unexpected block, of entry %d", block.DumpID))
	}
	delete(r.unseen, block.DumpID)
	r.block = block
	if !block.LargeObjects {
		r.openStream()
	}
	return r.entry, nil
}

// NextObject moves to the next large object of the current entry, whose Desc
// is "BLOBS". It returns io.EOF after the last, and in any other entry.
func (r *Reader) NextObject() (oid uint32, err error) {
	if r.err != nil {
		return 0, r.err
	}
	if r.block == nil || !r.block.LargeObjects {
		return 0, io.EOF
	}
	r.closeStream()
	oid, err = r.block.NextObject()
	if errors.Is(err, io.EOF) {
		return 0, io.EOF
	}
	if err != nil {
		return 0, r.fail(err)
	}
	r.openStream()
	return oid, nil
}

// Read reads the current table's data, or the current large object. Table data
// is COPY's text format with its end marker, or INSERT statements if the entry
// has no CopyStmt. Read returns io.EOF only after any checksum has passed.
func (r *Reader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	if r.decoder == nil {
		return 0, io.EOF
	}
	n, err := r.decoder.Read(p)
	r.ending.Add(p[:n])
	if errors.Is(err, io.EOF) {
		err = r.ending.Check(r.entry.Desc, r.entry.CopyStmt)
		if err == nil {
			return n, io.EOF
		}
	}
	if err != nil {
		return n, r.fail(err)
	}
	return n, nil
}

func (r *Reader) openStream() {
	r.decoder = r.decoders.Open(context.Background(), stream.Codec(r.TOC.Compression), r.block)
	r.ending = copytext.Ending{}
}

func (r *Reader) closeStream() {
	if r.decoder != nil {
		r.decoder.Close()
		r.decoder = nil
	}
}

func (r *Reader) fail(err error) error {
	subject := "the archive"
	if r.entry != nil {
		subject = fmt.Sprintf("%s %q", r.entry.Desc, r.entry.Tag)
	}
	r.err = fmt.Errorf("could not read %s at byte %d: %w", subject, r.in.Offset(), err)
	return r.err
}
