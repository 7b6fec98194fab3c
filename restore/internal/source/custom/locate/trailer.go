package locate

import (
	"bufio"
	"io"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// From version 16 on, "pg_dump > file" appends the table of contents that it
// meant to write over the first one. That copy has the offsets. It has no
// header, and lacks the defn field of statistics entries; all else is as long
// as in the first table, which tells where the copy must start.

const (
	offsetKnown   = 2
	offsetNoData  = 3
	trailerBuffer = 1 << 20
)

// readTrailer finds where the data ends, and takes the offsets of a second
// table of contents if there is one. It runs once.
func (l *Locator) readTrailer() {
	starts, at := l.findTrailer()
	use := starts != nil && !l.cfg.Exact

	l.mu.Lock()
	for i := range starts {
		use = use && (l.boundaries[i].Load() == 0 || l.boundaries[i].Load() == starts[i])
	}
	if use {
		for i, start := range starts {
			l.boundaries[i].Store(start)
		}
		l.fromTrailer, l.trailerAt = true, at
	}
	l.boundaries[len(l.blocks)].CompareAndSwap(0, at)
	l.broadcast()
	l.mu.Unlock()
	if use {
		l.cfg.Info("taking offsets from the second table of contents at the end of the archive")
	}
}

// Unconfirmed reports whether a block's start should be passed to Confirm before use.
func (l *Locator) Unconfirmed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.trailerAt != 0
}

// Confirm checks that block i is at start, where the file holds head. If it
// returns false, the start has been withdrawn and Await will find another.
// pg_restore never reads the second table, so a flaw in it must not fail a restore.
func (l *Locator) Confirm(i int, start int64, head []byte) (bool, error) {
	head, err := l.peek(start, l.headerLen(), head)
	if err != nil || l.isHeader(head, i) {
		return err == nil, err
	}
	l.dropTrailer()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.boundaries[i].Load() == start {
		return false, l.missingHeader(i, start, head)
	}
	return false, nil
}

func (l *Locator) dropTrailer() {
	l.mu.Lock()
	dropped := l.fromTrailer
	if dropped {
		l.fromTrailer = false
		l.withdraw(0)
	}
	l.mu.Unlock()
	if dropped {
		l.cfg.Info("the second table of contents does not match the data; ignoring it")
	}
}

// findTrailer returns the starts of the blocks and that of the second table.
// Without a sound table it returns nil and the end of the file.
func (a *layout) findTrailer() (starts []int64, at int64) {
	if a.toc.Version < archive.Version1_11 {
		return nil, a.size
	}
	whole := a.toc.Size - a.fileHeaderLen()
	short := whole
	for _, e := range a.toc.Entries {
		if kind.Of(e.Desc) == kind.StatisticsData {
			short -= a.intLen + int64(len(e.Defn))
		}
	}
	starts = a.trailerOffsets(a.size-short, true)
	if starts != nil {
		return starts, a.size - short
	}
	if whole != short {
		if starts := a.trailerOffsets(a.size-whole, false); starts != nil {
			return starts, a.size - whole
		}
	}
	return nil, a.size
}

// fileHeaderLen is the length of everything before the entry count.
func (a *layout) fileHeaderLen() int64 {
	const fixed, timeFields, strings = 11, 7, 3
	h := &a.toc.Header
	compression := a.intLen
	if h.Version >= archive.Version1_15 {
		compression = 1
	}
	return fixed + compression + (timeFields+strings)*a.intLen +
		int64(len(h.Database)+len(h.ServerVersion)+len(h.DumpVersion))
}

// trailerOffsets returns nil unless a copy of the table runs from at to the end
// of the file, with offsets in order. A failed read counts as no table: the
// walker will meet it again if it matters.
func (a *layout) trailerOffsets(at int64, lacksStatistics bool) []int64 {
	if at <= a.toc.Size || at >= a.size {
		return nil
	}
	if count, err := a.peek(at, a.intLen, nil); err != nil || !a.startsTrailer(count) {
		return nil
	}
	length := a.size - at
	t := trailerReader{layout: a, ok: true}
	t.in = bufio.NewReaderSize(io.NewSectionReader(a.src, at, length), int(min(max(length, 64), trailerBuffer)))
	t.integer()
	starts := make([]int64, 0, len(a.blocks))
	for _, e := range a.toc.Entries {
		state, offset := t.entry(e, lacksStatistics && kind.Of(e.Desc) == kind.StatisticsData)
		switch {
		case !t.ok:
			return nil
		case !e.HadDumper && state == offsetNoData:
			continue
		case !e.HadDumper || state != offsetKnown || offset >= at,
			len(starts) == 0 && offset != a.toc.Size,
			len(starts) > 0 && offset <= starts[len(starts)-1]:
			return nil
		}
		starts = append(starts, offset)
	}
	if _, err := t.in.ReadByte(); err == nil {
		return nil
	}
	return starts
}

// trailerReader skims the second table without keeping it. Its first failure sticks.
type trailerReader struct {
	*layout
	in *bufio.Reader
	ok bool
}

// entry passes over the copy of e and returns its data position.
func (t *trailerReader) entry(e *archive.Entry, lacksDefn bool) (state byte, offset int64) {
	if t.integer() != int64(e.DumpID) {
		t.ok = false
	}
	t.integer()  // hadDumper
	t.strings(4) // tableoid, oid, tag, desc
	t.integer()  // section
	if !lacksDefn {
		t.strings(1)
	}
	t.strings(4) // dropStmt, copyStmt, namespace, tablespace
	if t.toc.Version >= archive.Version1_14 {
		t.strings(1) // tableam
	}
	if t.toc.Version >= archive.Version1_16 {
		t.integer() // relkind
	}
	t.strings(2 + len(e.Dependencies) + 1) // owner, withOids, dependencies and their end

	position := t.take(1 + t.toc.OffsetSize)
	if !t.ok {
		return 0, 0
	}
	for k := len(position) - 1; k > 0; k-- {
		t.ok = t.ok && offset < 1<<55
		offset = offset<<8 | int64(position[k])
	}
	return position[0], offset
}

func (t *trailerReader) take(n int) []byte {
	b, err := t.in.Peek(n)
	_, _ = t.in.Discard(len(b)) // cannot fail: these bytes are buffered
	t.ok = t.ok && err == nil
	return b
}

func (t *trailerReader) integer() int64 {
	if b := t.take(int(t.intLen)); t.ok {
		return t.layout.integer(b)
	}
	return 0
}

func (t *trailerReader) strings(count int) {
	for range count {
		if n := t.integer(); n > archive.MaxStringSize {
			t.ok = false
		} else if n > 0 {
			_, err := t.in.Discard(int(n))
			t.ok = err == nil
		}
	}
}
