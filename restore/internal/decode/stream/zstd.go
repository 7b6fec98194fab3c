package stream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/semaphore"
)

const (
	// MaxWindow is the largest zstd window accepted. It is the largest that
	// pg_dump writes, at level 22 or in long mode.
	MaxWindow = 128 << 20
	// usualWindow is the largest up to level 19. Longer ones share a budget.
	usualWindow = 8 << 20
	// shortOutputSize is the most that a stream may decode to and still do without its long window.
	shortOutputSize = 512 << 10
	// pipelineBlocks are in a pipeline at once. With 4 its goroutines wait for one
	// another and gain nothing; with 16 it is 1.5 times as fast on two cores.
	pipelineBlocks = 16
)

// zstdReader picks the library decoder that suits a stream, and holds it until stop.
type zstdReader struct {
	input       *bufio.Reader
	pool        *Decoders
	mayPipeline bool

	// These are made when first needed, and kept.
	serial      *zstd.Decoder
	shortOutput []byte

	running    *zstd.Decoder // the one that has the input
	pipelined  bool          // running is a pipeline
	longWindow int64         // the size of its window, if it is from the pool's longWindows
}

// newZstdDecoder returns a decoder that starts no goroutine, unless it is pipelined.
func newZstdDecoder(pipelined bool) (*zstd.Decoder, error) {
	blocks := 1
	if pipelined {
		blocks = pipelineBlocks
	}
	return zstd.NewReader(nil,
		zstd.WithDecoderConcurrency(blocks),
		zstd.WithDecoderLowmem(false), // or else the whole window moves after every few blocks
		zstd.WithDecoderMaxWindow(MaxWindow),
		zstd.WithDecodeAllCapLimit(true))
}

// start returns the reader of the stream's output.
func (z *zstdReader) start(ctx context.Context) (_ io.Reader, err error) {
	if z.serial == nil {
		z.serial, err = newZstdDecoder(false)
		if err != nil {
			return nil, err
		}
	}
	var first zstd.Header
	start, _ := z.input.Peek(zstd.HeaderMaxSize)
	if first.Decode(start) != nil {
		return z.run(z.serial, false, &first) // the decoder will say what is wrong
	}
	window := first.WindowSize
	if first.SingleSegment {
		window = first.FrameContentSize
	}
	switch {
	case window > MaxWindow:
		return nil, zstd.ErrWindowSizeExceeded
	case window > usualWindow:
		return z.startLong(ctx, &first, int64(window))
	case !z.mayPipeline || !z.fillsBuffer():
		return z.run(z.serial, false, &first)
	}
	pipeline, err := z.pool.idlePipelines.get(true)
	if err != nil {
		return nil, err
	}
	return z.run(pipeline, true, &first)
}

// fillsBuffer reports whether the stream is long enough to be worth a pipeline's goroutines.
func (z *zstdReader) fillsBuffer() bool {
	_, err := z.input.Peek(inputBufferSize)
	return err == nil
}

func (z *zstdReader) startLong(ctx context.Context, first *zstd.Header, window int64) (io.Reader, error) {
	// In long mode even a one-row table asks for the whole window. It should
	// neither get one nor wait for one.
	if output, ok := z.decodeShort(); ok {
		return bytes.NewReader(output), nil
	}
	decoder, err := z.pool.longWindows.get(ctx, window, z.pool.Pipelined)
	if err != nil {
		return nil, err
	}
	z.longWindow = window
	return z.run(decoder, z.pool.Pipelined, first)
}

// decodeShort decodes the stream in one step, if both it and its output fit their buffers.
func (z *zstdReader) decodeShort() (output []byte, ok bool) {
	whole, err := z.input.Peek(inputBufferSize)
	if !errors.Is(err, io.EOF) {
		return nil, false
	}
	if z.shortOutput == nil {
		z.shortOutput = make([]byte, 0, shortOutputSize)
	}
	output, err = z.serial.DecodeAll(whole, z.shortOutput)
	if err != nil {
		return nil, false
	}
	_, _ = z.input.Discard(len(whole)) // cannot fail: they are buffered
	return output, true
}

func (z *zstdReader) run(decoder *zstd.Decoder, pipelined bool, first *zstd.Header) (io.Reader, error) {
	z.running, z.pipelined = decoder, pipelined
	// A pipeline hashes all that it decodes, even with no checksum to compare.
	needsNoHash := pipelined && z.pool.SingleFrames && !first.HasCheckSum
	return decoder, decoder.ResetWithOptions(z.input, zstd.IgnoreChecksum(needsNoHash))
}

// stop takes the input back from a pipeline, once any read under way has
// returned. It also frees the block that an abandoned stream holds, for which
// DecodeAll would wait.
func (z *zstdReader) stop() {
	if z.running == nil {
		return
	}
	_ = z.running.Reset(nil) // fails only after Close
	switch {
	case z.longWindow > 0:
		z.pool.longWindows.put(z.running, z.longWindow)
	case z.pipelined:
		z.pool.idlePipelines.put(z.running)
	}
	z.running, z.pipelined, z.longWindow = nil, false, 0
}

// idleDecoders keeps a few decoders that are too large to have one in each Decoder.
type idleDecoders chan *zstd.Decoder

func (idle idleDecoders) get(pipelined bool) (*zstd.Decoder, error) {
	select {
	case decoder := <-idle:
		return decoder, nil
	default:
		return newZstdDecoder(pipelined)
	}
}

func (idle idleDecoders) put(decoder *zstd.Decoder) {
	select {
	case idle <- decoder:
	default:
	}
}

// longWindows lends decoders for long windows, while the windows' sizes fit a budget.
type longWindows struct {
	budget *semaphore.Weighted
	idle   idleDecoders
}

func newLongWindows(budget int64) *longWindows {
	return &longWindows{budget: semaphore.NewWeighted(budget), idle: make(idleDecoders, budget/MaxWindow)}
}

// get waits until the budget has room for the window.
func (l *longWindows) get(ctx context.Context, window int64, pipelined bool) (*zstd.Decoder, error) {
	if err := l.budget.Acquire(ctx, window); err != nil {
		return nil, err
	}
	decoder, err := l.idle.get(pipelined)
	if err != nil {
		l.budget.Release(window)
	}
	return decoder, err
}

func (l *longWindows) put(decoder *zstd.Decoder, window int64) {
	l.idle.put(decoder)
	l.budget.Release(window)
}
