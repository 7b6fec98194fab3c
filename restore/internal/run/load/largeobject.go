package load

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

const (
	putSQL = `SELECT pg_catalog.count(pg_catalog.lo_put(o, f, b)) FROM (SELECT pg_catalog.unnest($1::pg_catalog.oid[]) AS o,
pg_catalog.unnest($2::pg_catalog.int8[]) AS f, pg_catalog.unnest($3::pg_catalog.bytea[]) AS b) piece`

	// objectPage is the largest page that a server may store large objects in.
	// Writes end on one, so two connections never write the same row.
	objectPage = 8 << 10
	// maxWrites bounds a statement when the objects are tiny.
	maxWrites = 2000

	arrayHeader, elementHeader   = 20, 4
	byteaType, int8Type, oidType = 17, 20, 26
)

// objectLoad turns a BLOBS entry into statements that each write many objects.
type objectLoad struct {
	task *task.Task
	// writtenOID is an object that the first statement wrote to.
	writtenOID uint32

	mu      sync.Mutex
	objects *input.LargeObjects
	oid     uint32
	offset  int64
	inside  bool // an object is partly read
	ended   bool
	stopped bool // by a failure, which has been reported
}

func (l *Loader) openLargeObjects(ctx context.Context, t *task.Task) (opened, error) {
	t.Outcome.Method = graph.MethodLargeObjects
	objects, err := l.cfg.Feed.Archive.OpenLargeObjects(ctx, t.Step.Item.Entry)
	if err != nil {
		return opened{}, err
	}
	l.hold(t, objects.Data)
	ol := &objectLoad{objects: objects, task: t}
	first, err := ol.next(l)
	if err != nil || ol.ended {
		return opened{statements: first}, err
	}
	ol.writtenOID = ol.oid
	return opened{stream: func() error {
		if err := l.runner.RunEach(t, first); err != nil {
			return err
		}
		if !t.Step.Load.MaySplit || !l.cfg.Policy.Splits() {
			return ol.stream(l)
		}
		return l.share(t, ol)
	}}, nil
}

// enter reads from an object, which takes the same lock on pg_largeobject as writing.
func (ol *objectLoad) enter(s *session.Session) (transaction string, ok bool, err error) {
	results, err := s.Exchange(wire.Request{SQL: fmt.Sprintf(
		"SET LOCAL lock_timeout = 1; SELECT pg_catalog.lo_get(%d::pg_catalog.oid, 0, 1); SET LOCAL lock_timeout = 0", ol.writtenOID)})
	return "", err == nil && results[0].Err == nil, err
}

// Writing an object's bytes a second time changes nothing, so there is nothing to undo or record.
func (ol *objectLoad) admit(string) []ledger.Record { return nil }
func (ol *objectLoad) succeeded() bool              { return true }

// stream ends the run at any failed write, as pg_restore does when it cannot open an object.
func (ol *objectLoad) stream(l *Loader) error {
	for {
		l.ResetBuffer()
		statements, err := ol.next(l)
		if err != nil || len(statements) == 0 {
			return err
		}
		for _, st := range statements {
			verdict, err := l.runner.Execute(ol.task, st)
			if err == nil && verdict.Failure != nil {
				err = ol.fail(l, st, verdict)
			}
			if err != nil {
				return err
			}
		}
	}
}

// fail reports for one stream at a time, and nothing after the failure that stops the run.
func (ol *objectLoad) fail(l *Loader, st task.Statement, verdict task.Verdict) error {
	ol.mu.Lock()
	defer ol.mu.Unlock()
	if ol.stopped {
		return nil
	}
	err := l.runner.Settle(ol.task, st, verdict)
	if err != nil {
		ol.stopped, ol.ended = true, true
	}
	return err
}

// next fills the loader's buffer, and returns the statements that store it.
func (ol *objectLoad) next(l *Loader) ([]task.Statement, error) {
	ol.mu.Lock()
	defer ol.mu.Unlock()
	writes := newObjectWrites(l.space(max(l.cfg.PieceBytes, minPiece)))
	var statements []task.Statement
	for !ol.ended && writes.count < maxWrites && len(writes.room()) > 0 {
		if !ol.inside {
			oid, err := ol.nextMissing(l)
			ol.ended = err != nil
			if errors.Is(err, io.EOF) {
				ol.task.Release()
				break
			}
			if err != nil {
				return nil, err
			}
			ol.oid, ol.offset = oid, 0
			statements = append(statements, task.Statements(l.runner.Session, l.cfg.Generator.BeforeLargeObject(oid))...)
		}
		room := writes.room()
		n, err := fill(ol.objects, room)
		if err != nil {
			ol.ended = true
			return nil, err
		}
		writes.add(ol.oid, ol.offset, n)
		ol.inside, ol.offset = n == len(room), ol.offset+int64(n)
	}
	if writes.count == 0 {
		return nil, nil
	}
	l.used += len(writes.contents)
	return append(statements, task.Statement{Request: writes.request(), Data: true}), nil
}

// fill is io.ReadFull for a stream whose own errors may be io.ErrUnexpectedEOF.
func fill(r io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var read int
		read, err = r.Read(buffer[n:])
		n += read
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

// objectWrites builds the three arrays of putSQL in binary format. The contents are read straight into theirs.
type objectWrites struct {
	oids, offsets, contents []byte
	count                   int
}

func newObjectWrites(buffer []byte) *objectWrites {
	return &objectWrites{oids: make([]byte, arrayHeader), offsets: make([]byte, arrayHeader), contents: buffer[:arrayHeader:len(buffer)]}
}

// room returns the whole pages that the next write may fill.
func (w *objectWrites) room() []byte {
	start := min(len(w.contents)+elementHeader, cap(w.contents))
	pages := (cap(w.contents) - start) / objectPage
	return w.contents[start : start+pages*objectPage]
}

// add takes the first length bytes of room as a write.
func (w *objectWrites) add(oid uint32, offset int64, length int) {
	be := binary.BigEndian
	w.contents = be.AppendUint32(w.contents, uint32(length))
	w.contents = w.contents[:len(w.contents)+length]
	w.oids = be.AppendUint32(be.AppendUint32(w.oids, 4), oid)
	w.offsets = be.AppendUint64(be.AppendUint32(w.offsets, 8), uint64(offset))
	w.count++
}

func (w *objectWrites) request() wire.Request {
	return wire.Request{SQL: putSQL, Params: [][]byte{w.seal(w.oids, oidType), w.seal(w.offsets, int8Type), w.seal(w.contents, byteaType)}}
}

// seal fills in the header of a one-dimensional array.
func (w *objectWrites) seal(array []byte, elementType uint32) []byte {
	const dimensions, hasNulls, lowerBound = 1, 0, 1
	for i, field := range []uint32{dimensions, hasNulls, elementType, uint32(w.count), lowerBound} {
		binary.BigEndian.PutUint32(array[4*i:], field)
	}
	return array
}
