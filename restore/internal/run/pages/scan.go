package pages

import (
	"bytes"
	"context"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/restore/internal/page/heap"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// storedTable is a table whose rows may be read from its files.
type storedTable struct {
	oid, name, path, fileNumber string
	blocks                      uint32
	columns                     []column
	expected                    *expected // may be nil
}

// storedQueries ask about a table.
func storedQueries(oid string) []string {
	return append(columnQueries(oid), `SELECT oid, oid::regclass, pg_relation_filepath(oid), relfilenode, pg_relation_size(oid) / 8192 FROM pg_class WHERE oid = `+oid)
}

// storedTableOf takes the answers to storedQueries.
func storedTableOf(answers []catalog.Rows, e *expected) *storedTable {
	row := answers[3][0]
	return &storedTable{oid: row[0], name: row[1], path: row[2], fileNumber: row[3], blocks: oidOf(row[4]), columns: columnsOf(answers), expected: e}
}

// checkpoint has the server write out what it has changed. It flushes nothing, since its fsync is off.
func checkpoint(s *session.Session) error {
	return tentatively(s, func() (bool, error) { return false, s.Exec("CHECKPOINT") })
}

const errChanged = doubt("its table was changed after its pages were written")

// rowUser is given some values of a row, as they are stored, and its address.
type rowUser func(values [][]byte, block uint32, pointer int) error

// scan reads some columns of every row, by their places among the table's.
func (w *Writer) scan(ctx context.Context, t *storedTable, places []int, buffer []byte, use rowUser) error {
	if path, _ := w.written.Load(t.oid); path != t.path {
		return errChanged
	}
	if t.expected != nil {
		keys := &t.expected.keys
		keys.mu.RLock()
		defer keys.mu.RUnlock()
		if keys.holds(t, places) {
			if err := w.checkMap(ctx, t, buffer); err != nil {
				return err
			}
			return keys.scan(ctx, places, use)
		}
	}
	return w.scanPages(ctx, t, places, buffer, use)
}

// checkMap finds a changed page by the visibility map.
func (w *Writer) checkMap(ctx context.Context, t *storedTable, buffer []byte) error {
	files := w.disk.Small(t.path + "_vm")
	defer func() { _ = files.Close() }() // they were only read
	var want page.Page
	return files.Scan(ctx, (t.blocks+heap.BlocksPerMapPage-1)/heap.BlocksPerMapPage, buffer, func(n uint32, got *page.Page) error {
		heap.FillMap(&want, int(min(t.blocks-n*heap.BlocksPerMapPage, heap.BlocksPerMapPage)))
		if !bytes.Equal(got[page.HeaderSize:], want[page.HeaderSize:]) {
			return errChanged
		}
		return nil
	})
}

func (w *Writer) scanPages(ctx context.Context, t *storedTable, places []int, buffer []byte, use rowUser) error {
	shapes := make([]heap.Shape, slices.Max(places)+1)
	for i := range shapes {
		shapes[i] = t.columns[i].Shape
	}
	all, picked := make([][]byte, len(shapes)), make([][]byte, len(places))
	files := w.disk.Relation(t.path)
	defer func() { _ = files.Close() }() // they were only read
	return files.Scan(ctx, t.blocks, buffer, func(block uint32, p *page.Page) error {
		if !p.IsAllVisible() {
			return errChanged
		}
		for n := range p.Count() {
			if !heap.Values(p.Item(n), shapes, all) {
				return errChanged
			}
			for i, place := range places {
				picked[i] = all[place]
			}
			if err := use(picked, block, n+1); err != nil {
				return err
			}
		}
		return nil
	})
}
