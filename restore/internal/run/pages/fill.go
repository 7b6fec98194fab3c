package pages

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/restore/internal/page/heap"
	"github.com/pgrush/pgrush/restore/internal/run/pages/relfile"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/uring"
)

const (
	// maxSlotText leaves one page in about 170 half empty, since each slot starts a new one.
	maxSlotText = 1 << 20
	// growth is how many times its text a slot has for pages. Rows that grow more take several rounds.
	growth = 6
	// maxRowText is the longest row that is gathered in memory.
	maxRowText = 64 << 20
	// longRowMemory is what such a row may take in all its forms.
	longRowMemory = 6 * maxRowText
)

var errLongRow = errors.New("it is longer than 64 MiB")

// slot is the memory in which one piece of text becomes pages.
type slot struct {
	text   []byte
	packer heap.Packer
	keys   []byte
}

func newSlot(text, pages []byte) *slot {
	return &slot{text: text, packer: heap.Packer{Heap: heap.Pages{Buffer: pages}, Grow: doubled}}
}

func doubled(full []byte) []byte {
	longer := uring.AlignedBuffer(max(2*len(full), 16*page.Size))
	copy(longer, full)
	return longer
}

// filling writes one table on all cores. Pieces are packed side by side, and then take turns to get their blocks.
type filling struct {
	table    *Table
	progress func(rows, bytes int64)
	stopped  atomic.Bool
	keys     *keyFile // may be nil

	// These belong to the piece whose turn it is.
	heap, toast fork
	rows        int64
	doubt       error
	rest        []byte // the text from the row in doubt on
	lastRow     []byte // that was written

	mu  sync.Mutex
	err error
}

// fork is a relation that is being filled.
type fork struct {
	path   string
	files  *relfile.Relation
	blocks uint32
}

func (f *filling) run(ctx context.Context, rows *copytext.Cutter) error {
	t, w := f.table, f.table.writer
	f.heap, f.toast = fork{path: t.path, files: w.disk.Relation(t.path)}, fork{path: t.toastPath, files: w.disk.Relation(t.toastPath)}
	var pieces sync.WaitGroup
	turn := make(chan struct{})
	close(turn)
	var readErr error
	for last := false; !last && !f.stopped.Load(); {
		s := <-w.slots
		var text []byte
		var isLong bool
		if text, last, isLong, readErr = w.readRows(rows, s.text); readErr != nil {
			w.release(s, isLong)
			break
		}
		own, next := turn, make(chan struct{})
		pieces.Go(func() {
			f.piece(s, text, own, sync.OnceFunc(func() { close(next) }))
			w.release(s, isLong)
		})
		turn, last = next, last || len(text) > maxRowText
	}
	pieces.Wait()
	switch {
	case f.doubt == nil:
	case f.rows > 0 && copytext.EndsInCarriageReturn(f.rest):
		// COPY takes the line ending from its first row, and must fail on this one. The failure empties the table.
		rows.PushBack(append(f.lastRow, f.rest...), f.rows-1)
	default:
		rows.PushBack(f.rest, f.rows)
	}
	err := errors.Join(f.err, f.heap.files.Close(), f.toast.files.Close())
	if err == nil && readErr == nil {
		err = errors.Join(f.writeMap(&f.heap), f.writeMap(&f.toast))
	}
	return errors.Join(readErr, err, ctx.Err())
}

// readRows returns whole rows, unless that takes more than maxRowText. A long row, which outgrows the buffer, waits for its turn.
func (w *Writer) readRows(rows *copytext.Cutter, buffer []byte) (text []byte, last, isLong bool, err error) {
	piece, err := rows.Fill(buffer)
	if !piece.MidRow {
		return piece.Data, piece.Last, false, err
	}
	w.longRows <- struct{}{}
	for text = slices.Clone(piece.Data); piece.MidRow && len(text) <= maxRowText; text = append(text, piece.Data...) {
		if piece, err = rows.Fill(buffer); err != nil {
			return nil, false, true, err
		}
	}
	return text, piece.Last, true, nil
}

// release drops the buffers that a long row has made grow.
func (w *Writer) release(s *slot, isLong bool) {
	if isLong {
		s = newSlot(s.text, s.packer.Heap.Buffer)
		<-w.longRows
	}
	w.slots <- s
}

func (f *filling) piece(s *slot, text []byte, turn <-chan struct{}, endTurn func()) {
	defer endTurn()
	packer := &s.packer
	packer.Use(&f.table.layout)
	for more := true; more; {
		taken, rows, doubt := 0, 0, errLongRow
		if len(text) <= maxRowText {
			taken, rows, doubt = packer.Pack(text)
			if f.keys != nil {
				s.keys = f.keys.appendRecords(s.keys[:0], &packer.Heap)
			}
		}
		if <-turn; f.doubt != nil || errors.Is(doubt, errLongRow) {
			f.stop(doubt, text)
			return
		}
		heapAt, toastAt := f.heap.blocks, f.toast.blocks
		f.heap.blocks, f.toast.blocks, f.rows = heapAt+uint32(packer.Heap.Count), toastAt+uint32(packer.Toast.Count), f.rows+int64(rows)
		if f.keepKeys(s.keys); taken > 0 {
			f.lastRow = append(f.lastRow[:0], text[bytes.LastIndexByte(text[:taken-1], '\n')+1:taken]...)
		}
		if text = text[taken:]; doubt != nil {
			f.stop(doubt, text)
		}
		if more = len(text) > 0 && doubt == nil; !more {
			endTurn()
		}
		inHeap, inToast := f.write(f.heap.files, heapAt, &packer.Heap), f.write(f.toast.files, toastAt, &packer.Toast)
		f.progress(int64(rows), int64(taken))
		f.fail(errors.Join(inHeap.Wait(), inToast.Wait()))
	}
}

// keepKeys follows the count of their pages.
func (f *filling) keepKeys(records []byte) {
	if k := f.keys; k != nil {
		_, err := k.file.Write(records)
		k.blocks, k.size = f.heap.blocks, k.size+int64(len(records))
		f.fail(err)
	}
}

// stop leaves some text, and all that follows it, to the server.
func (f *filling) stop(doubt error, text []byte) {
	if f.doubt == nil {
		f.doubt = doubt
	}
	f.rest = append(f.rest, text...)
	f.stopped.Store(true)
}

func (f *filling) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil && err != nil {
		f.err = err
		f.stopped.Store(true)
	}
}

func (f *filling) write(files *relfile.Relation, block uint32, pages *heap.Pages) relfile.Transfer {
	placed := pages.Place(block)
	if f.table.server.checksums {
		relfile.SetChecksums(block, placed)
	}
	return files.Write(block, placed)
}

// writeMap writes the visibility map.
func (f *filling) writeMap(of *fork) error {
	files := f.table.writer.disk.Small(of.path + "_vm")
	out := files.Append(0, uring.AlignedBuffer(relfile.MinBuffer), f.table.server.checksums)
	for left := int(of.blocks); left > 0; left -= heap.BlocksPerMapPage {
		p, err := out.Next()
		if err != nil {
			out.Abandon()
			return errors.Join(err, files.Close())
		}
		heap.FillMap(p, min(left, heap.BlocksPerMapPage))
	}
	_, err := out.Finish()
	return errors.Join(err, files.Close())
}
