package input

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// A piece should still be in the processor's cache when its consumer reads it.
	maxPieceSize = 256 << 10
	minPieceSize = 16 << 10
	// aheadPieces is how far a decoder may run in front of its consumer.
	aheadPieces = 7
)

// buffers holds the memory that data is decoded into. Each open stream has
// one buffer; more are lent only while the budget lasts.
type buffers struct {
	idle sync.Pool
	size int64 // of each buffer
	// spare is the bytes of the budget that are left. Inflating on several cores draws on it too.
	spare *semaphore.Weighted
	ahead int // extra buffers for one stream
}

func newBuffers(budget int64, jobs int) *buffers {
	share := budget / int64(jobs)
	size := min(max(share/(1+aheadPieces), minPieceSize), maxPieceSize)
	b := &buffers{
		size:  size,
		spare: semaphore.NewWeighted(max(budget-int64(jobs)*size, 0)),
		ahead: int(min(max(share/size-1, 1), aheadPieces)),
	}
	b.idle.New = func() any {
		buffer := make([]byte, size)
		return &buffer
	}
	return b
}

func (b *buffers) get() *[]byte {
	buffer, _ := b.idle.Get().(*[]byte)
	return buffer
}

func (b *buffers) put(buffer *[]byte) { b.idle.Put(buffer) }

// decodeAhead runs a decoder in its own goroutine, so that it overlaps with the consumer.
type decodeAhead struct {
	ctx     context.Context
	cancel  context.CancelFunc
	buffers *buffers
	extra   []*[]byte
	free    chan []byte
	decoded chan decodedPiece // closed when the goroutine ends
	lent    []byte
}

type decodedPiece struct {
	piece
	buffer []byte
}

// startDecodeAhead returns nil if the budget has no room. The consumer still holds lent.
func startDecodeAhead(ctx context.Context, b *buffers, lent *[]byte, decode func([]byte) piece) *decodeAhead {
	if !b.spare.TryAcquire(int64(b.ahead) * b.size) {
		return nil
	}
	a := &decodeAhead{buffers: b, lent: *lent, free: make(chan []byte, 1+b.ahead), decoded: make(chan decodedPiece, 1+b.ahead)}
	a.ctx, a.cancel = context.WithCancel(ctx)
	for range b.ahead {
		buffer := b.get()
		a.extra = append(a.extra, buffer)
		a.free <- *buffer
	}
	go a.run(decode)
	return a
}

func (a *decodeAhead) run(decode func([]byte) piece) {
	defer close(a.decoded)
	for a.ctx.Err() == nil {
		select {
		case buffer := <-a.free:
			p := decode(buffer)
			a.decoded <- decodedPiece{p, buffer}
			if p.err != nil {
				return
			}
		case <-a.ctx.Done():
		}
	}
}

func (a *decodeAhead) next() piece {
	a.free <- a.lent
	p, ok := <-a.decoded
	if !ok {
		return piece{err: a.ctx.Err()}
	}
	a.lent = p.buffer
	return p.piece
}

// stop waits for the goroutine, and gives the extra buffers back.
func (a *decodeAhead) stop() {
	a.cancel()
	for running := true; running; {
		_, running = <-a.decoded
	}
	for _, buffer := range a.extra {
		a.buffers.put(buffer)
	}
	a.buffers.spare.Release(int64(len(a.extra)) * a.buffers.size)
}
