package stream

import (
	"bufio"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/pgrush/pgrush/restore/internal/decode/inflate"
	"github.com/pgrush/pgrush/restore/internal/diag"
)

const inputBufferSize = 64 << 10

// Decoders hands out decoders and reuses their memory. It is safe for
// concurrent use. Its fields must not change while a decoder is open.
type Decoders struct {
	// Pipelined spreads each long zstd stream over several cores, for a fifth
	// more CPU time. The stream's source is then read from another goroutine.
	Pipelined bool
	// SingleFrames promises that each zstd stream is one frame, as pg_dump writes it.
	SingleFrames bool
	// Inflate, if set, spreads a long gzip stream over several cores while its consumer waits for it.
	Inflate *inflate.Pool

	idle          sync.Pool
	idlePipelines idleDecoders
	longWindows   *longWindows
}

// NewDecoders returns decoders whose long zstd windows add up to at most
// windowBudget bytes, or to one window of the greatest size if that is more.
func NewDecoders(windowBudget int64) *Decoders {
	return &Decoders{idlePipelines: make(idleDecoders, 1), longWindows: newLongWindows(max(windowBudget, MaxWindow))}
}

// Decoder decodes one stream. It returns io.EOF only when the stream is whole,
// has passed its checksum if it has one, and nothing follows it.
type Decoder struct {
	pool   *Decoders
	ctx    context.Context
	codec  Codec
	source stickyReader
	input  *bufio.Reader // reads source
	output io.Reader     // the codec's reader; nil until the first Read
	err    error         // what ended the stream

	// These keep their memory for the next stream with the same codec.
	inflater inflate.Reader
	zlib     zlibReader
	gzip     gzipReader
	lz4      *lz4.Reader
	zstd     zstdReader
}

// stickyReader remembers its reader's error, because codecs report it in their own words.
type stickyReader struct {
	reader io.Reader
	err    error
}

func (s *stickyReader) Read(p []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.reader.Read(p)
	s.err = err
	return n, err
}

// Open returns a decoder for the stream in source. The context bounds the wait for
// a long zstd window.
func (p *Decoders) Open(ctx context.Context, codec Codec, source io.Reader) *Decoder {
	d, ok := p.idle.Get().(*Decoder)
	if !ok {
		d = p.newDecoder()
	}
	d.ctx, d.codec, d.source, d.err = ctx, codec, stickyReader{reader: source}, nil
	d.zstd.mayPipeline = p.Pipelined
	if codec.usesDeflate() {
		d.inflater.Reset(d.input, &d.source, p.Inflate)
	} else {
		d.input.Reset(&d.source)
	}
	return d
}

func (p *Decoders) newDecoder() *Decoder {
	d := &Decoder{pool: p, input: bufio.NewReaderSize(nil, inputBufferSize)}
	d.zlib = zlibReader{input: d.input, inflater: &d.inflater}
	d.gzip = gzipReader{input: d.input, inflater: &d.inflater}
	d.zstd = zstdReader{input: d.input, pool: p}
	return d
}

// AvoidPipeline is for a stream that is decoded beside another, so that no core is idle.
// It has no effect after the first Read.
func (d *Decoder) AvoidPipeline() { d.zstd.mayPipeline = false }

// Pipelined reports whether another goroutine reads the source and decodes ahead of Read.
func (d *Decoder) Pipelined() bool { return d.zstd.pipelined }

// Buffered counts the bytes taken from the source and not yet decoded. It
// leaves out what a pipeline has taken.
func (d *Decoder) Buffered() int {
	switch {
	case d.Pipelined():
		return 0
	case d.codec.usesDeflate():
		return d.inflater.Buffered()
	}
	return d.input.Buffered()
}

func (d *Decoder) Read(p []byte) (n int, err error) {
	if d.err != nil {
		return 0, d.err
	}
	if d.output == nil {
		d.output, err = d.start()
	}
	if err == nil {
		n, err = d.output.Read(p)
	}
	if err != nil {
		ranAhead := d.Pipelined() || d.codec.usesDeflate() && d.inflater.RanAhead()
		d.zstd.stop()
		d.err = d.explain(err, ranAhead)
	}
	return n, d.err
}

func (d *Decoder) start() (io.Reader, error) {
	if _, err := d.input.Peek(1); err != nil {
		if d.codec.Checksummed() {
			return nil, io.ErrUnexpectedEOF
		}
		return nil, err // pg_dump writes an empty file for an empty large object
	}
	switch d.codec {
	case Zlib:
		return &d.zlib, d.zlib.start()
	case Gzip:
		return &d.gzip, d.gzip.start()
	case Deflate:
		return &d.inflater, d.inflater.Start(func([]byte) {})
	case LZ4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewReader(nil)
		}
		d.lz4.Reset(unbuffered{d})
		return d.lz4, nil
	case Zstd:
		return d.zstd.start(d.ctx)
	case Bzip2:
		return bzip2.NewReader(d.input), nil
	case XZ:
		return startXZ(d.input)
	}
	return d.input, nil
}

// unbuffered spares a copy for a codec that reads whole blocks into a buffer of its own.
type unbuffered struct{ decoder *Decoder }

func (u unbuffered) Read(p []byte) (int, error) {
	if u.decoder.input.Buffered() > 0 {
		return u.decoder.input.Read(p)
	}
	return u.decoder.source.Read(p)
}

// explain turns the error that ended the codec into the stream's outcome.
// ranAhead says that the source was read far beyond what was decoded.
func (d *Decoder) explain(codecErr error, ranAhead bool) error {
	if errors.Is(codecErr, io.EOF) {
		if _, err := d.input.Peek(1); err != nil {
			return err
		}
		return diag.Damagef("stray bytes follow the end of the %s stream", d.codec)
	}
	sourceErr, cut := d.source.err, errors.Is(codecErr, io.ErrUnexpectedEOF)
	// Of two faults the first is reported, and the source's may lie beyond the damage that stopped the codec.
	damageCameFirst := ranAhead && !cut && !errors.Is(codecErr, sourceErr)
	switch {
	case sourceErr != nil && !errors.Is(sourceErr, io.EOF) && !damageCameFirst:
		return sourceErr
	case d.ctx.Err() != nil:
		return d.ctx.Err()
	case cut:
		return cutError(fmt.Sprintf("the %s stream is cut short", d.codec))
	case errors.Is(codecErr, zstd.ErrWindowSizeExceeded), errors.Is(codecErr, zstd.ErrDecoderSizeExceeded):
		return diag.Damagef("the zstd stream is damaged, or needs a window over the limit of %d MiB", MaxWindow>>20)
	case d.codec == XZ && usesXZFilter(codecErr):
		return errXZFilter
	}
	return diag.Damagef("the %s stream is damaged: %w", d.codec, codecErr)
}

// Close returns the decoder to its pool. The source is not read afterwards.
func (d *Decoder) Close() {
	d.zstd.stop()
	d.inflater.Release()
	d.ctx, d.source, d.output = nil, stickyReader{}, nil
	d.pool.idle.Put(d)
}
