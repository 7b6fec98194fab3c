// Package sqlscript is the container of plain SQL.
//
// A script has no table of contents: its entries are found by reading it. A
// file is swept once, at the disk's speed, which leaves each entry's data as an
// extent to be read ahead like an archive's. Anything else is read as it comes.
// There the data of small entries is held in memory, so that they can be
// batched and run side by side, and the first that does not fit is read straight
// from the input.
package sqlscript

import (
	"context"
	"io"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/source/container"
)

// Container is a container whose entries are learnt one after another. One
// goroutine calls the methods added here, while no entry is being read.
type Container interface {
	container.Container
	// Next returns the next entry, or io.EOF after the last of a whole script.
	Next(ctx context.Context) (*plain.Entry, error)
	// Hold keeps the data of the latest entry for Open. If it reports false,
	// that entry must be read before Next is called again.
	Hold(ctx context.Context, e *plain.Entry) (whole bool, err error)
	// Release lets go of all that is held.
	Release()
	// Swept reports whether the whole script has been read already.
	Swept() bool
	Info() plain.Info
}

// onePayload is an entry's data, which is never compressed on its own.
type onePayload struct {
	payload *container.Payload
	started bool
	close   func()
}

func newPayload(in *stream.Cursor, body io.Reader, closeSource func()) *onePayload {
	return &onePayload{payload: &container.Payload{In: in, Body: body, Origin: in.Offset()}, close: closeSource}
}

func (p *onePayload) Next() (*container.Payload, error) {
	if p.started {
		return nil, io.EOF
	}
	p.started = true
	return p.payload, nil
}

func (p *onePayload) Position() (string, int64) { return "", p.payload.In.Offset() }
func (p *onePayload) Close()                    { p.close() }
