package relfile

import (
	"context"
	"errors"

	"github.com/pgrush/pgrush/restore/internal/page"
)

// ahead is how many pieces of a buffer are in use at once.
const ahead = 4

// MinBuffer is the least that Scan and an Appender can work with.
const MinBuffer = ahead * page.Size

// ring is a buffer in equal pieces, each with its transfer.
type ring struct {
	buffer    []byte
	pages     int // in each piece
	transfers [ahead]Transfer
}

func newRing(buffer []byte) *ring { return &ring{buffer: buffer, pages: len(buffer) / MinBuffer} }

func (r *ring) piece(n, pages int) []byte {
	return r.buffer[n%ahead*r.pages*page.Size:][:pages*page.Size]
}

func (r *ring) wait() (err error) {
	for i := range r.transfers {
		err = errors.Join(err, r.transfers[i].Wait())
	}
	return err
}

// Scan lends the first blocks of a relation in order, and reads ahead in an aligned buffer.
func (r *Relation) Scan(ctx context.Context, blocks uint32, buffer []byte, use func(block uint32, p *page.Page) error) error {
	in := newRing(buffer)
	defer func() { _ = in.wait() }() // what matters has been returned
	pagesOf := func(n int) int { return max(0, min(in.pages, int(blocks)-n*in.pages)) }
	read := func(n int) { in.transfers[n%ahead] = r.Read(uint32(n*in.pages), in.piece(n, pagesOf(n))) }
	for n := range ahead {
		read(n)
	}
	for n := 0; pagesOf(n) > 0; n++ {
		if err := errors.Join(in.transfers[n%ahead].Wait(), ctx.Err()); err != nil {
			return err
		}
		for i := range pagesOf(n) {
			if err := use(uint32(n*in.pages+i), page.At(in.piece(n, in.pages), i)); err != nil {
				return err
			}
		}
		read(n + ahead)
	}
	return nil
}

// Appender writes pages one after another.
type Appender struct {
	relation  *Relation
	out       *ring
	checksums bool
	first     uint32
	count     int // of the pages that have been handed out
}

// Append starts at a block, and writes from an aligned buffer.
func (r *Relation) Append(first uint32, buffer []byte, checksums bool) *Appender {
	return &Appender{relation: r, out: newRing(buffer), checksums: checksums, first: first}
}

// Next returns a page to fill, and takes the one before it for finished.
func (a *Appender) Next() (*page.Page, error) {
	n, within := a.count/a.out.pages, a.count%a.out.pages
	if within == 0 {
		a.writeLast()
		if err := a.out.transfers[n%ahead].Wait(); err != nil {
			return nil, err
		}
	}
	a.count++
	return page.At(a.out.piece(n, a.out.pages), within), nil
}

func (a *Appender) writeLast() {
	if a.count == 0 {
		return
	}
	n := (a.count - 1) / a.out.pages
	first, pages := a.first+uint32(n*a.out.pages), a.out.piece(n, a.count-n*a.out.pages)
	if a.checksums {
		SetChecksums(first, pages)
	}
	a.out.transfers[n%ahead] = a.relation.Write(first, pages)
}

// Finish writes the rest, and returns the number of pages. Abandon only waits.
func (a *Appender) Finish() (int, error) {
	a.writeLast()
	return a.count, a.out.wait()
}

// Abandon frees the buffer.
func (a *Appender) Abandon() { _ = a.out.wait() }

// SetChecksums takes pages that start at a block.
func SetChecksums(first uint32, pages []byte) {
	for n := range len(pages) / page.Size {
		page.At(pages, n).SetChecksum(first + uint32(n))
	}
}
