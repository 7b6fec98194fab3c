package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// LargeObjects is the contents of a BLOBS entry. After each NextObject, the
// embedded Data reads that object.
type LargeObjects struct {
	*Data
	count int
	ended error
}

// OpenLargeObjects opens a BLOBS entry. The context covers all reading.
func (a *Archive) OpenLargeObjects(ctx context.Context, e *archive.Entry) (*LargeObjects, error) {
	if !container.HoldsObjects(e) {
		return nil, fmt.Errorf("entry %d holds no large objects", e.DumpID)
	}
	d, err := a.openEntry(ctx, e)
	if err != nil {
		return nil, err
	}
	return objectsOf(d), nil
}

func objectsOf(d *Data) *LargeObjects {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.err = io.EOF
	return &LargeObjects{Data: d}
}

// NextObject skips what is unread of the current object, and starts the next.
// It returns io.EOF after the last, if none is missing.
func (l *LargeObjects) NextObject() (oid uint32, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended != nil {
		return 0, l.ended
	}
	l.stopAhead()
	l.unread = nil
	l.err = l.ctx.Err()
	if l.err == nil {
		l.err = l.startPayload()
	}
	if l.err == nil {
		l.count++
		l.hashStart(l.payload.OID)
		return l.payload.OID, nil
	}
	if want := l.archive.objectCounts()[l.entry]; errors.Is(l.err, io.EOF) && l.count < want {
		l.err = l.failure(diag.Damagef("found only %d of the %d that the table of contents lists", l.count, want))
	}
	if container.AtEnd(l.err) {
		l.endHash()
	}
	l.ended = l.err
	return 0, l.ended
}

// countObjects returns the least number of objects in each BLOBS entry. That
// is 0 where the archive has their contents and not their definitions.
func countObjects(toc *archive.TOC) map[*archive.Entry]int {
	single := 0
	groups := map[int]int{}
	for _, e := range toc.Entries {
		switch kind.Of(e.Desc) {
		case kind.Blob:
			single++
		case kind.BlobMetadata:
			groups[e.DumpID] = strings.Count(e.Defn, "\n")
		}
	}
	counts := map[*archive.Entry]int{}
	for _, e := range toc.Entries {
		if container.HoldsObjects(e) {
			counts[e] = single
			for _, id := range e.Dependencies {
				counts[e] = max(counts[e], groups[id])
			}
		}
	}
	return counts
}
