package input

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
)

// trackedBody reads a payload for a decoder, which may call it from a goroutine of its own.
type trackedBody struct {
	payload *container.Payload
	reached atomic.Int64 // the payload's offset after the last Read
}

func (t *trackedBody) Read(p []byte) (int, error) {
	n, err := t.payload.Body.Read(p)
	t.reached.Store(t.payload.In.Offset())
	return n, err
}

// lender is a payload's body that can lend its bytes.
type lender interface {
	Take(limit int64) ([]byte, error)
}

// piece is some decoded data, and the stretch of the file that it came from.
// The last piece of a stream has io.EOF as its error.
type piece struct {
	data     []byte
	from, to int64
	err      error
}

// Data is the decoded data of one entry. One goroutine reads it; Stored and
// Close may be called from any.
type Data struct {
	archive *Archive
	entry   *archive.Entry
	ctx     context.Context
	cancel  context.CancelFunc

	stored, diskWait atomic.Int64
	unchecked        atomic.Bool

	mu     sync.Mutex
	err    error  // what Next returns from now on
	unread []byte // what Read has left of the last piece
	last   piece  // the last that held data
	file   string // the one that last's offsets count in
	buffer *[]byte
	early  earlyPieces
	ahead  *decodeAhead
	closed bool
	hash   *xxhash.Digest // of what Next has returned; nil if no digest is wanted

	// While ahead runs, the rest belongs to its goroutine.
	payloads container.Payloads
	payload  *container.Payload
	body     trackedBody     // what decoder reads
	decoder  *stream.Decoder // nil for uncompressed data
	ending   copytext.Ending
	// Once all payloads are read and closed, this is where they ended.
	finished  bool
	endFile   string
	endOffset int64
}

// Open opens the data of a table, or of any other entry that holds one stream.
// The context covers all reading.
func (a *Archive) Open(ctx context.Context, e *archive.Entry) (*Data, error) {
	if a.holdsObjects(e) {
		return nil, fmt.Errorf("entry %d holds large objects, not a table's data", e.DumpID)
	}
	d, err := a.openEntry(ctx, e)
	if err != nil {
		return nil, err
	}
	if err := d.start(); err != nil {
		_ = d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Data) start() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.startPayload()
}

// openEntry first reads the entries that a pipe would pass over, if their digests are wanted.
func (a *Archive) openEntry(ctx context.Context, e *archive.Entry) (*Data, error) {
	if err := a.proveBefore(ctx, e); err != nil {
		return nil, err
	}
	return a.openNow(ctx, e)
}

func (a *Archive) openNow(ctx context.Context, e *archive.Entry) (*Data, error) {
	if !e.HadDumper {
		return nil, fmt.Errorf("entry %d has no data", e.DumpID)
	}
	d := &Data{archive: a, entry: e}
	if a.digests.wanted.Load() {
		d.hash = xxhash.New()
	}
	d.ctx, d.cancel = context.WithCancel(ctx)
	d.mu.Lock()
	err := cmp.Or(a.addReader(d), ctx.Err())
	if err == nil {
		d.payloads, err = a.current().Open(d.ctx, e, d.watch)
	}
	if err != nil {
		err = d.failure(err)
	}
	d.mu.Unlock()
	if err != nil {
		_ = d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Data) watch(source stream.Source) stream.Source {
	return func() ([]byte, error) {
		start := time.Now()
		data, err := source()
		d.diskWait.Add(int64(time.Since(start)))
		return data, err
	}
}

// startPayload moves to the entry's next stream, or returns io.EOF.
func (d *Data) startPayload() error {
	if d.closed {
		return errClosed
	}
	d.closeDecoder()
	last := d.payload
	d.payload = nil
	next, err := d.payloads.Next()
	if container.AtEnd(err) {
		if last != nil {
			d.countStored(last.In.Offset() - last.Origin)
		}
		// The next entry's reader need not wait while this one's consumer works.
		d.finished = true
		d.endFile, d.endOffset = d.payloads.Position()
		d.payloads.Close()
		d.payloads = nil
		return io.EOF
	}
	if err != nil {
		return d.failure(err)
	}
	d.payload = next
	d.file, _ = d.payloads.Position()
	if next.Codec != stream.Raw {
		d.body.payload = next
		d.body.reached.Store(next.In.Offset())
		d.decoder = d.archive.options.Decoders.Open(d.ctx, next.Codec, &d.body)
	}
	if !next.Codec.Checksummed() && !slices.ContainsFunc(d.archive.options.Origin.Wrappers, func(w *wrapper.Wrapper) bool { return w.Checksummed }) {
		d.unchecked.Store(true)
	}
	return nil
}

func (d *Data) closeDecoder() {
	if d.decoder != nil {
		d.decoder.Close()
		d.decoder = nil
	}
}

func (d *Data) countStored(stored int64) {
	d.archive.stored.Add(stored - d.stored.Swap(stored))
}

// Next lends the next piece of data until the next call of any method but
// Stored and StoredOfLast. It returns io.EOF only if the data was whole.
func (d *Data) Next() ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.next()
}

func (d *Data) Read(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	data, err := d.next()
	n := copy(p, data)
	d.unread = data[n:]
	return n, err
}

func (d *Data) next() ([]byte, error) {
	if data := d.unread; len(data) > 0 {
		d.unread = nil
		return data, nil
	}
	if d.err == nil {
		d.err = d.ctx.Err()
	}
	if d.err != nil {
		return nil, d.err
	}
	start, diskBefore := time.Now(), d.diskWait.Load()
	next := d.produce()
	d.err = next.err
	waited := int64(time.Since(start))
	d.hashPiece(next)
	onDisk := min(waited, d.diskWait.Load()-diskBefore)
	d.archive.diskWait.Add(onDisk)
	d.archive.decodeWait.Add(waited - onDisk)
	if len(next.data) > 0 {
		d.last = next
		return next.data, nil
	}
	return nil, d.err
}

func (d *Data) produce() piece {
	if p, ok := d.early.next(d.archive.buffers); ok {
		return p
	}
	if d.ahead != nil {
		return d.ahead.next()
	}
	if file, ok := d.payload.Body.(lender); ok && d.decoder == nil {
		p := piece{from: d.decodedTo()}
		p.data, p.err = file.Take(forward.MaxLentSize) // nothing to decode, so nothing to copy
		return d.account(p)
	}
	if d.buffer == nil {
		d.buffer = d.archive.buffers.get()
	}
	p := d.decode(*d.buffer)
	if p.err == nil && d.decoder != nil && !d.decoder.Pipelined() {
		// The stream is longer than one piece, so a goroutine is worth its cost.
		d.ahead = startDecodeAhead(d.ctx, d.archive.buffers, d.buffer, d.decode)
	}
	return p
}

// readTo is the offset that reading has reached.
func (d *Data) readTo() int64 {
	if d.decoder != nil {
		return d.body.reached.Load()
	}
	return d.payload.In.Offset()
}

// decodedTo is the offset that decoding has reached.
func (d *Data) decodedTo() int64 {
	if d.decoder != nil {
		return d.readTo() - int64(d.decoder.Buffered())
	}
	return d.readTo()
}

// decode fills buffer, unless the stream ends first.
func (d *Data) decode(buffer []byte) piece {
	source := d.payload.Body
	if d.decoder != nil {
		source = d.decoder
	}
	p := piece{data: buffer[:0], from: d.decodedTo()}
	for len(p.data) < len(buffer) && p.err == nil {
		var n int
		n, p.err = source.Read(buffer[len(p.data):])
		p.data = buffer[:len(p.data)+n]
	}
	return d.account(p)
}

// account counts a piece, and checks the end of the data before the last piece is handed out.
func (d *Data) account(p piece) piece {
	p.to = d.decodedTo()
	d.countStored(d.readTo() - d.payload.Origin)
	d.ending.Add(p.data)
	switch {
	case p.err == nil:
		return p
	case !container.AtEnd(p.err):
		return piece{err: d.failure(p.err)}
	case d.archive.holdsObjects(d.entry):
		return p
	}
	// Plain SQL has no end that a cut could pass for: its reader reports one.
	if err := d.ending.Check(d.entry.Desc, d.entry.CopyStmt); err != nil && d.archive.Format != archive.Plain {
		return piece{err: d.failure(err)}
	}
	if err := d.startPayload(); !container.AtEnd(err) {
		return piece{err: err}
	}
	return p
}

// Stored counts the archive bytes consumed so far.
func (d *Data) Stored() int64 { return d.stored.Load() }

// StoredOfLast counts the archive bytes behind the piece that Next lent last. Unlike Stored, it leaves out what was decoded ahead.
func (d *Data) StoredOfLast() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.last.to - d.last.from
}

// Checksummed reports whether a checksum covers all that was read so far.
func (d *Data) Checksummed() bool { return !d.unchecked.Load() }

func (d *Data) stopAhead() {
	if d.ahead != nil {
		d.ahead.stop()
		d.ahead = nil
	}
}

// Close abandons whatever is unread. It interrupts a Read in another goroutine.
func (d *Data) Close() error {
	d.cancel()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil
	}
	d.stopAhead()
	d.early.close(d.archive.buffers)
	d.closed, d.unread, d.err = true, nil, errClosed
	d.closeDecoder()
	if d.payloads != nil {
		d.payloads.Close()
	}
	if d.buffer != nil {
		d.archive.buffers.put(d.buffer)
	}
	d.archive.removeReader(d)
	return nil
}
