package container

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/source/store"
)

// probeSizes are those of successive reads of something whose length is not stated.
type probeSizes struct{ first, growth, most int64 }

var (
	localProbes  = probeSizes{first: 32 << 10, growth: 2, most: 1 << 20}
	remoteProbes = probeSizes{first: store.HeadSize, growth: 8, most: 8 << 20}
)

// Probe reads a file from offset on, in growing reads and with no readahead.
// That suits a table of contents, which may end anywhere.
func (o Options) Probe(ctx context.Context, file *readahead.File, offset int64) *stream.Cursor {
	sizes := localProbes
	if o.Remote {
		sizes = remoteProbes
	}
	var buffer []byte
	return stream.NewCursor(func() ([]byte, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		left := file.Size() - offset
		if left <= 0 {
			return nil, io.EOF
		}
		if size := int64(len(buffer)); size < sizes.most {
			buffer = make([]byte, min(max(sizes.growth*size, sizes.first), sizes.most, left))
		}
		n, err := file.ReadRange(ctx, buffer[:min(int64(len(buffer)), left)], offset)
		offset += int64(n)
		if n > 0 {
			err = nil
		}
		return buffer[:n], err
	}, offset)
}

// ReadTOC reads the table of contents at in, and leaves in just after it.
func (o Options) ReadTOC(in *stream.Cursor) (*archive.TOC, error) {
	sample := sniff.NewSampler(in)
	buffered := bufio.NewReaderSize(sample, int(localProbes.first))
	toc, err := archive.ReadTOC(buffered)
	if err != nil {
		return nil, o.Origin.ExplainDamage(sample, err)
	}
	in.Unread(buffered.Buffered())
	return toc, nil
}

// ReadTOCFile reads the toc.dat of a directory or tar archive.
func (o Options) ReadTOCFile(ctx context.Context, r io.Reader, codec stream.Codec, format archive.Format) (*archive.TOC, error) {
	if codec != stream.Raw {
		decoder := o.Decoders.Open(ctx, codec, r)
		defer decoder.Close()
		r = decoder
	}
	sample := sniff.NewSampler(r)
	toc, err := archive.ReadTOC(sample)
	if err == nil && codec != stream.Raw {
		_, err = io.Copy(io.Discard, r) // up to the checksum
	}
	if errors.Is(err, archive.ErrNotArchive) {
		err = diag.Damaged(err) // under this name, it was one once
	}
	if err != nil {
		return nil, o.Origin.ExplainDamage(sample, fmt.Errorf("toc.dat: %w", err))
	}
	if toc.Format == archive.Custom {
		return nil, errors.New("toc.dat is a whole archive in the custom format; give that file's own path")
	}
	toc.Format = format
	return toc, nil
}
