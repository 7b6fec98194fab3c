// Package inflate decodes one long deflate stream on several cores.
//
// Deflate is serial twice over. Nothing says where a block starts but the end of
// the block before, and a block copies from the 32 KiB of output before it, the
// window. Most of the time, though, goes into Huffman codes, and reading those
// needs no window. So the work is split in two:
//
//	compressed   | segment | segment | segment |     read ahead onto a tape
//	parse          [blocks..][blocks.][blocks...]    side by side, into literals and matches
//	replay       ──────────────────────────────▶     in order, into bytes
//
// A segment guesses where its first block starts, by searching for bits that parse
// as a block header. It is replayed only if decoding arrives at exactly that bit,
// so a wrong guess costs time and cannot change the output.
//
// The flate library decodes all the rest: short streams, streams whose consumer
// is slower than one core, the final block, and whatever lies between two segments
// that do not meet. A segment ends before any damage, so the library reports that too.
package inflate

import (
	"bufio"
	"io"
	"time"

	"github.com/klauspost/compress/flate"
)

// shortStream is the compressed size below which the library is not asked for
// the ends of blocks. To ask takes a new decoder, which small streams would feel.
const shortStream = 16 << 10

// Reader decodes the deflate streams of one source, one after another.
// Only the goroutine that calls its methods reads the source.
type Reader struct {
	input *bufio.Reader // reads the tape
	tape  tape
	pace  pace

	checksum func([]byte)
	library  io.ReadCloser
	watching bool  // the library reports the end of each block
	origin   int64 // the offset in the source at which the stream starts
	produced int64 // bytes of the stream that Read has returned

	// Once the library has reached the start of a segment, next is that segment and
	// switchAt is the size of the output before it.
	next     *segment
	switchAt int64
	replay   replay
}

// Reset starts on a new source, and makes input read it. The caller reads what
// lies between streams from input. With a nil pool, the library decodes everything.
func (r *Reader) Reset(input *bufio.Reader, source io.Reader, pool *Pool) {
	r.Release()
	r.input, r.tape, r.pace = input, tape{source: source, pool: pool}, pace{}
	input.Reset(&r.tape)
}

// Release waits for the segments that are being parsed, and gives their memory
// back. Nothing can be read afterwards, until Reset.
func (r *Reader) Release() {
	r.tape.dropAll()
	r.tape.source, r.next, r.replay = nil, nil, replay{}
}

// Start begins a stream at the input's position. Read passes all output to
// checksum, whose time then counts as decoding and not as the consumer's.
func (r *Reader) Start(checksum func([]byte)) error {
	r.checksum, r.origin, r.produced = checksum, r.position(), 0
	r.watching = r.mayBeLong()
	if r.watching {
		r.library = flate.NewReaderOpts(r.input, flate.WithEobCallback(r.blockEnded))
		return nil
	}
	if used, ok := r.library.(flate.Resetter); ok {
		return used.Reset(r.input, nil)
	}
	r.library = flate.NewReader(r.input)
	return nil
}

func (r *Reader) mayBeLong() bool {
	if r.tape.pool == nil {
		return false
	}
	_, err := r.input.Peek(min(shortStream, r.input.Size()))
	return err == nil
}

// position is the offset in the source that decoding has reached.
func (r *Reader) position() int64 {
	if r.replay.segment != nil {
		return r.replay.position()
	}
	return r.tape.offset - int64(r.input.Buffered())
}

// Buffered counts the bytes taken from the source and not yet decoded.
func (r *Reader) Buffered() int { return int(r.tape.end - r.position()) }

// RanAhead reports whether any segment of this source was read ahead.
func (r *Reader) RanAhead() bool { return r.tape.loaded > 0 }

// Read returns io.EOF at the end of the stream, with the input just after it.
func (r *Reader) Read(p []byte) (int, error) {
	if !r.watching {
		n, err := r.library.Read(p)
		r.checksum(p[:n])
		return n, err
	}
	r.pace.enter(time.Now())
	n, err := r.decode(p)
	r.checksum(p[:n])
	r.produced += int64(n)
	r.pace.leave(time.Now(), n, &r.tape.tally)
	return n, err
}

func (r *Reader) decode(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if r.next == nil {
			r.keepAhead()
		}
		switch {
		case r.replay.segment != nil:
			n = r.replay.read(p)
			if n == 0 {
				r.segmentEnded()
			}
		case r.next != nil && r.produced == r.switchAt:
			r.startReplay(r.next)
		default:
			n, err = r.readLibrary(p)
		}
	}
	return n, err
}

// keepAhead drops the segments that decoding has passed, and loads more if they are wanted.
func (r *Reader) keepAhead() {
	if r.replay.segment == nil {
		r.tape.dropBefore(r.position())
	}
	if r.tape.pool.Eager || r.pace.parallel {
		r.tape.load()
	}
	if len(r.tape.segments) > 0 {
		r.tape.tally.hadSegments = true
	}
}

func (r *Reader) readLibrary(p []byte) (int, error) {
	n, err := r.library.Read(p)
	if r.next == nil || r.produced+int64(n) < r.switchAt {
		return n, err
	}
	// The library runs on past the segment's start. What it finds there is the segment's to deliver.
	return int(min(int64(n), r.switchAt-r.produced)), nil
}

// blockEnded is called by the library, within its Read.
func (r *Reader) blockEnded(at flate.InflateCheckpoint) {
	// With a whole window no match can reach too far back, so a replay need not check.
	if r.next != nil || at.Final || len(at.Window) < windowSize {
		return
	}
	r.next = r.tape.segmentAt((r.origin+at.CompressedOffset)*8 + int64(at.BitOffset))
	if r.next != nil {
		r.switchAt, r.tape.paused = at.UncompressedOffset, true
		r.replay.setWindow(at.Window)
	}
}

func (r *Reader) startReplay(p *segment) {
	r.next, p.replayed = nil, true
	r.tape.dropBefore(p.offset)
	r.replay.start(p)
}

// segmentEnded goes on with the segment that starts where this one ends, or else with the library.
func (r *Reader) segmentEnded() {
	end := r.replay.segment.endBit()
	if next := r.tape.segmentAt(end); next != nil {
		r.startReplay(next)
		return
	}
	r.replay.segment = nil
	r.tape.offset, r.tape.paused = end/8, false
	r.input.Reset(&r.tape)
	r.library = flate.NewReaderOpts(r.input, flate.WithEobCallback(r.blockEnded), flate.WithResumeFrom(flate.InflateCheckpoint{
		UncompressedOffset: r.produced,
		CompressedOffset:   end/8 - r.origin,
		BitOffset:          uint8(end % 8),
		Window:             r.replay.window(),
	}))
}
