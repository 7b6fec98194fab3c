package input

import (
	"errors"
	"fmt"
	"io"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
)

// DataError reports an entry whose data cannot be read whole.
type DataError = container.DataError

// failure says which entry err struck, and where.
func (d *Data) failure(err error) error {
	if d.ctx.Err() != nil {
		return d.ctx.Err()
	}
	if _, named := errors.AsType[*DataError](err); named {
		return err
	}
	if errors.Is(err, io.EOF) { // it must not pass for the end of the data
		err = fmt.Errorf("%w: %s", io.ErrUnexpectedEOF, err.Error())
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = diag.Damaged(err)
	}
	failure := &DataError{Entry: d.entry, Offset: -1, Err: err}
	if d.payloads != nil {
		failure.File, failure.Offset = d.payloads.Position()
	} else if d.finished {
		failure.File, failure.Offset = d.endFile, d.endOffset
	}
	if d.payload != nil {
		failure.OID = d.payload.OID
	}
	if d.decoder != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		failure.Offset -= int64(d.decoder.Buffered())
	}
	if sequence, ok := d.archive.current().(*forward.Sequence); ok && d.payloads != nil {
		sequence.NoteFailure(failure)
	}
	return failure
}

// Damage returns err as an error that names the entry and a place in the
// archive. It is for a fault that the consumer finds at an index of the last piece from Next.
func (d *Data) Damage(index int, err error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	last := d.last
	offset := last.from + (last.to-last.from)*int64(index)/int64(max(len(last.data), 1))
	return &DataError{Entry: d.entry, File: d.file, Offset: offset, Near: true, Err: diag.Damaged(err)}
}
