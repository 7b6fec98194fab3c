package locate

import "slices"

// Finish is called by a reader that has found the terminator of block i, just
// before end. following holds any bytes from end on that the reader has at hand.
//
// An error means that the block cannot be trusted. Zeros look like a
// terminator, so a block is whole only if the right thing comes after it.
func (l *Locator) Finish(i int, end int64, following []byte) error {
	next := i + 1
	l.mu.Lock()
	located := l.boundaries[next].Load()
	l.mu.Unlock()
	if located == end {
		return nil
	}
	following, err := l.peek(end, l.headerLen(), following)
	if err != nil {
		return err
	}
	switch {
	case l.recorded:
		return l.finishRecorded(i, end, following)
	case next == len(l.blocks):
		return l.finishLast(end, following)
	}
	fits := l.isHeader(following, next)

	l.mu.Lock()
	located, fromTrailer := l.boundaries[next].Load(), l.fromTrailer
	switch {
	case located == end:
	case located == 0 && fits:
		l.boundaries[next].Store(end)
		l.broadcast()
	case located == 0:
		damage := l.explain(l.missingHeader(next, end, following))
		if l.frontier == next {
			l.failure = damage
			l.broadcast()
		}
		if !l.isKnownWhole(i, end) {
			err = damage
		}
	case fromTrailer && fits: // the second table of contents is wrong, and is dropped below
	default:
		err = l.explain(l.endsElsewhere(i, end, located))
		if fits && l.guessed {
			l.guessesWrong = true
			l.withdraw(i)
		}
	}
	l.mu.Unlock()
	if fromTrailer && fits && located != end {
		l.dropTrailer()
		return l.checkOtherStart(i, end, located)
	}
	return err
}

func (l *Locator) finishRecorded(i int, end int64, following []byte) error {
	next := i + 1
	switch {
	case next < len(l.blocks) && l.isHeader(following, next):
		return l.checkOtherStart(i, end, l.blocks[next].Offset)
	case l.isRecordedStart(end, following):
		return nil
	case next == len(l.blocks):
		return l.finishLast(end, following)
	case end == l.size && l.blocks[next].Offset < l.blocks[i].Offset:
		return nil // the last block in the file, though not in the table of contents
	}
	return l.endsElsewhere(i, end, l.blocks[next].Offset)
}

// isRecordedStart allows for blocks that are not stored in the order of their entries.
func (a *layout) isRecordedStart(pos int64, found []byte) bool {
	for k, e := range a.blocks {
		if e.Offset == pos {
			return a.isHeader(found, k)
		}
	}
	return false
}

// checkOtherStart is for a block i whose successor starts at end, but was claimed
// to start elsewhere. If that place has no such header, only the claim is wrong.
// If it has one too, some reader may have been given the wrong bytes.
func (a *layout) checkOtherStart(i int, end, claimed int64) error {
	found, err := a.peek(claimed, a.headerLen(), nil)
	if err == nil && a.isHeader(found, i+1) {
		return a.endsElsewhere(i, end, claimed)
	}
	return err
}

func (l *Locator) finishLast(end int64, following []byte) error {
	last := len(l.blocks) - 1
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case end == l.size || l.startsTrailer(following):
	case l.trailerAt != 0:
		return l.explain(l.endsElsewhere(last, end, l.trailerAt))
	case l.isKnownWhole(last, end): // padding, as tape drives add
	case allZero(following):
		return l.explain(damagedAt(end, "%s stops at zeros, %d bytes before the end of the file", l.name(last), l.size-end))
	default:
		return l.explain(damagedAt(end, "%s stops %d bytes before the end of the file", l.name(last), l.size-end))
	}
	l.boundaries[last+1].Store(end)
	l.broadcast()
	return nil
}

// startsTrailer reports whether b is how a second table of contents starts.
// The table may be cut short: the data does not need it.
func (a *layout) startsTrailer(b []byte) bool {
	count := make([]byte, a.intLen)
	for k, n := 1, len(a.toc.Entries); n > 0 && k < len(count); k, n = k+1, n>>8 {
		count[k] = byte(n)
	}
	n := min(len(b), len(count))
	return slices.Equal(b[:n], count[:n])
}

// isKnownWhole reports whether block i is known to be whole, whatever follows
// it. COPY data carries an end marker, on which its reader insists.
func (a *layout) isKnownWhole(i int, end int64) bool {
	return a.blocks[i].CopyStmt != "" || end == a.size
}

func (a *layout) endsElsewhere(i int, end, located int64) *DamageError {
	return damagedAt(end, "%s ends here, but what follows it was located at byte %d", a.name(i), located)
}
