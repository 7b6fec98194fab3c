package pages

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/page/btree"
	"github.com/pgrush/pgrush/restore/internal/run/extsort"
)

const errUnmatched = doubt("a row has no match")

// keyUser is lent a key.
type keyUser func(key []byte) error

// compare finds each of a table's keys among those that it refers to.
func (j *keyJob) compare() error {
	space := <-j.w.workspaces
	defer func() { j.w.workspaces <- space }()
	if columns := j.own.columns; len(columns) == 1 && columns[0].Wide {
		if fits, err := j.compareBits(space); fits || err != nil {
			return err
		}
	}
	half := len(space.sort) / 2
	own, referred := extsort.New(space.sort[:half], j.w.cfg.Files.Temporary), extsort.New(space.sort[half:], j.w.cfg.Files.Temporary)
	defer own.Close()
	defer referred.Close()
	err := j.eachReferred(space, func(key []byte) error { return referred.Add(key, nil) })
	if err == nil {
		err = j.eachOwn(space, func(key []byte) error { return own.Add(key, nil) })
	}
	if err == nil {
		err = errors.Join(own.Sort(), referred.Sort())
	}
	if err != nil {
		return err
	}
	return j.findAll(own, referred)
}

// compareBits sorts nothing. It is for one integer column, whose range fits the memory with a bit for each number.
func (j *keyJob) compareBits(space *workspace) (fits bool, err error) {
	number := binary.BigEndian.Uint64
	least, most := uint64(math.MaxUint64), uint64(0)
	err = j.eachReferred(space, func(key []byte) error {
		least, most = min(least, number(key)), max(most, number(key))
		return nil
	})
	if err != nil || least > most || (most-least)/8 >= uint64(len(space.sort)) {
		return false, err
	}
	bits := space.sort[:(most-least)/8+1]
	clear(bits)
	err = j.eachReferred(space, func(key []byte) error {
		n := number(key) - least
		bits[n/8] |= 1 << (n % 8)
		return nil
	})
	if err != nil {
		return true, err
	}
	return true, j.eachOwn(space, func(key []byte) error {
		if n := number(key) - least; n > most-least || bits[n/8]&(1<<(n%8)) == 0 {
			return errUnmatched
		}
		return nil
	})
}

func (j *keyJob) eachOwn(space *workspace, use keyUser) error {
	return j.w.scan(j.ctx, j.own.table, j.own.places, space.in, j.own.keysTo(use, j.matchFull))
}

func (j *keyJob) eachReferred(space *workspace, use keyUser) error {
	side := &j.referred
	if _, written := j.w.written.Load(side.table.oid); !written {
		return j.askReferred(side.keysTo(use, false))
	}
	return j.w.scan(j.ctx, side.table, side.places, space.in, side.keysTo(use, false))
}

// keysTo leaves out keys that have nulls, and those that repeat the one before.
func (side *keySide) keysTo(use keyUser, matchFull bool) rowUser {
	var key, last []byte
	isNull := func(stored []byte) bool { return stored == nil }
	return func(values [][]byte, _ uint32, _ int) error {
		if slices.ContainsFunc(values, isNull) {
			if matchFull && slices.ContainsFunc(values, func(stored []byte) bool { return stored != nil }) {
				return errUnmatched
			}
			return nil
		}
		var ok bool
		if key, ok = btree.AppendKey(key[:0], side.columns, values); !ok || len(key) > btree.MaxEntryBytes {
			return doubt("a key is longer than about 500 bytes, or is compressed")
		}
		if bytes.Equal(key, last) {
			return nil
		}
		key, last = last, key
		return use(last)
	}
}

func (j *keyJob) findAll(own, referred *extsort.Sorter) error {
	var match []byte
	for n := 0; ; n++ {
		key, _, err := own.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		order := bytes.Compare(match, key)
		for ; err == nil && order < 0; order = bytes.Compare(match, key) {
			match, _, err = referred.Next()
		}
		switch {
		case errors.Is(err, io.EOF) || err == nil && order > 0:
			return errUnmatched
		case err != nil:
			return err
		case n%cancelStride == 0 && j.ctx.Err() != nil:
			return j.ctx.Err()
		}
	}
}
