package input

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/members"
)

// digests tell a later run whether an entry has the data that an earlier one
// loaded. They are of the decoded bytes, so a file and a pipe give the same.
type digests struct {
	wanted atomic.Bool
	whole  sync.Map // from an entry to its digest, once it has been read to its end

	mu sync.Mutex
	// waiting holds, in archive order, the proofs whose entries a pipe has yet to bring.
	waiting []Proof
	places  map[*archive.Entry]int
}

// Digest turns a hash into a number that a ledger can hold.
func Digest(hash uint64) int64 { return int64(hash >> 1) }

// KeepDigests has all data that is opened from now on hashed as it is read.
func (a *Archive) KeepDigests() { a.digests.wanted.Store(true) }

// DigestOf returns the digest of an entry that has been read to its end.
func (a *Archive) DigestOf(e *archive.Entry) (digest int64, known bool) {
	stored, _ := a.digests.whole.Load(e)
	digest, known = stored.(int64)
	return digest, known
}

func (d *Data) hashPiece(p piece) {
	if d.hash == nil {
		return
	}
	_, _ = d.hash.Write(p.data) // it never fails
	if container.AtEnd(p.err) && !d.archive.holdsObjects(d.entry) {
		d.endHash()
	}
}

// hashStart marks where a large object begins.
func (d *Data) hashStart(oid uint32) {
	if d.hash != nil {
		_, _ = d.hash.Write(binary.BigEndian.AppendUint32(nil, oid)) // it never fails
	}
}

func (d *Data) endHash() {
	if d.hash != nil {
		d.archive.digests.whole.Store(d.entry, Digest(d.hash.Sum64()))
	}
}

// VersionOf returns a number that vouches for an entry's data without reading it. Only a server's ETag gives one.
func (a *Archive) VersionOf(ctx context.Context, e *archive.Entry) (version int64, known bool) {
	if a.remote == nil || a.Wrapped() || !a.rereadable || a.Format == archive.Directory && a.holdsObjects(e) {
		return 0, false
	}
	name := ""
	if a.Format == archive.Directory {
		name = members.DumpedName(a.TOC, e)
	}
	tag := a.remote.Tag(ctx, name)
	return Digest(xxhash.Sum64String(tag)), tag != ""
}

// Proof asks for an entry's digest. Check is called from any goroutine.
type Proof struct {
	Entry *archive.Entry
	Check func(digest int64) error
}

// Prove reads the entries of some proofs, and returns the first error of any.
// The pending entries will be opened later, in that order. A pipe cannot get
// past them, so the proofs behind one wait until Open passes them, or for FinishProofs.
func (a *Archive) Prove(ctx context.Context, proofs []Proof, pending []*archive.Entry) error {
	a.KeepDigests()
	if len(proofs) == 0 {
		return nil
	}
	if a.Sequential() {
		a.digests.await(a.TOC, proofs)
		if err := a.Expect(ctx, pending); err != nil {
			return err
		}
	}
	switch {
	case !a.Sequential():
		a.digests.take(nil)
		return a.proveSideBySide(ctx, proofs)
	case len(pending) > 0:
		return a.proveBefore(ctx, pending[0])
	}
	return a.FinishProofs(ctx)
}

// FinishProofs reads the entries whose proofs still wait.
func (a *Archive) FinishProofs(ctx context.Context) error { return a.proveBefore(ctx, nil) }

func (a *Archive) proveBefore(ctx context.Context, e *archive.Entry) error {
	for _, proof := range a.digests.take(e) {
		if err := a.prove(ctx, proof); err != nil {
			return err
		}
	}
	return nil
}

func (a *Archive) proveSideBySide(ctx context.Context, proofs []Proof) error {
	var unread []*archive.Entry
	for _, proof := range proofs {
		if _, known := a.DigestOf(proof.Entry); !known {
			unread = append(unread, proof.Entry)
		}
	}
	if err := a.Expect(ctx, unread); err != nil {
		return err
	}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(max(a.cfg.Jobs, 1))
	for _, proof := range proofs {
		readers.Go(func() error { return a.prove(ctx, proof) })
	}
	return readers.Wait()
}

func (a *Archive) prove(ctx context.Context, proof Proof) error {
	if _, known := a.DigestOf(proof.Entry); !known {
		if err := a.readThrough(ctx, proof.Entry); err != nil {
			return err
		}
	}
	digest, _ := a.DigestOf(proof.Entry)
	return proof.Check(digest)
}

func (a *Archive) readThrough(ctx context.Context, e *archive.Entry) error {
	d, err := a.openNow(ctx, e)
	if err != nil {
		return err
	}
	defer func() { _ = d.Close() }() // whatever matters was reported by reading
	if !a.holdsObjects(e) {
		if err := d.start(); err != nil {
			return err
		}
		return d.Drain()
	}
	for objects := objectsOf(d); ; {
		if _, err := objects.NextObject(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := d.Drain(); err != nil {
			return err
		}
	}
}

func (d *Data) Drain() error {
	for {
		if _, err := d.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (ds *digests) await(toc *archive.TOC, proofs []Proof) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	ds.places = placesIn(toc)
	ds.waiting = slices.SortedFunc(slices.Values(proofs), func(a, b Proof) int { return ds.places[a.Entry] - ds.places[b.Entry] })
}

// take removes the waiting proofs that come before an entry, or all if that is nil.
func (ds *digests) take(before *archive.Entry) []Proof {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	count := 0
	for count < len(ds.waiting) && (before == nil || ds.places[ds.waiting[count].Entry] < ds.places[before]) {
		count++
	}
	taken := ds.waiting[:count]
	ds.waiting = ds.waiting[count:]
	return taken
}

// withLastProof adds to some entries in archive order the last that a proof waits for, if that comes after them.
func (ds *digests) withLastProof(entries []*archive.Entry) []*archive.Entry {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if len(ds.waiting) == 0 {
		return entries
	}
	last := ds.waiting[len(ds.waiting)-1].Entry
	if len(entries) > 0 && ds.places[entries[len(entries)-1]] >= ds.places[last] {
		return entries
	}
	return append(entries, last)
}
