// Package btree builds an index's pages from the bottom up, out of entries in order.
//
//	block 0       the metapage, which names the root
//	              [ -∞ | k | t ]                     inner pages follow the leaves, level by level
//	               ↓    ↓   ↓
//	blocks 1...   [k | a b c] ↔ [t | k m] ↔ [t x]     a high key comes first, except on the right edge
//
// Equal keys are in the order of their rows' addresses, and share one entry where the index allows it.
// The layout is version 4, which PostgreSQL 13 to 18 write.
package btree

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/restore/internal/page/value"
)

var le = binary.LittleEndian

// A page ends with its left and right neighbours, its level, and its flags.
const (
	specialBytes   = 16
	isLeaf, isRoot = 1, 2
	innerFill      = 70
)

// The errors of Add.
var (
	ErrOrder     = errors.New("the entries are out of order")
	ErrDuplicate = errors.New("two rows have the same key")
)

// Index is all that building needs to know.
type Index struct {
	Columns []Column
	// NullsAreEqual makes a Unique index refuse equal keys that have nulls, too.
	Unique, NullsAreEqual bool
	Deduplicate           bool
	FillFactor            int
}

// Output gives the builder its pages, for block 1 and on. Each is finished before the next is asked for.
type Output func() (*page.Page, error)

// group is one item of a leaf: the rows that share an entry.
type group struct{ key, entry, addresses []byte }

// Builder builds one index.
type Builder struct {
	index  Index
	output Output
	// pivotRoom is what a page keeps free for any high key.
	pivotRoom int

	pending, last *group
	level         level
}

// level is the row of pages that is being filled.
type level struct {
	height       int
	first, block uint32
	page         *page.Page
	spare        int
	// pivots holds the high key of each finished page, which leads to the next from the level above.
	pivots []byte
}

// NewBuilder asks for no page yet.
func NewBuilder(index Index, output Output) *Builder {
	b := &Builder{index: index, output: output, pivotRoom: nullHeader + page.MaxAlign, pending: &group{}, last: &group{}}
	for _, c := range index.Columns {
		if b.pivotRoom += page.Align(c.Size, page.MaxAlign); c.Size == value.Variable {
			b.pivotRoom += MaxEntryBytes
		}
	}
	b.pivotRoom = min(b.pivotRoom, MaxEntryBytes+page.MaxAlign)
	b.level = level{first: 1, spare: page.Size * (100 - index.FillFactor) / 100}
	return b
}

// Add takes the next entry with its key. It keeps neither.
func (b *Builder) Add(key, entry []byte) error {
	if g := b.pending; len(g.addresses) > 0 {
		switch order := bytes.Compare(g.key, key); {
		case order > 0:
			return ErrOrder
		case order < 0:
		case b.index.Unique && (b.index.NullsAreEqual || flagsOf(entry)&hasNull == 0):
			return ErrDuplicate
		case b.index.Deduplicate && page.Align(len(g.entry)+len(g.addresses)+page.AddressSize, page.MaxAlign) <= maxPostingBytes &&
			bytes.Equal(g.entry[infoAt:], entry[infoAt:]):
			g.addresses = append(g.addresses, entry[:page.AddressSize]...)
			return nil
		}
		if err := b.putPending(); err != nil {
			return err
		}
	}
	g := b.pending
	g.key, g.entry, g.addresses = append(g.key[:0], key...), append(g.entry[:0], entry...), append(g.addresses[:0], entry[:page.AddressSize]...)
	return nil
}

func (b *Builder) putPending() error {
	g, l := b.pending, &b.level
	size, count := len(g.entry), len(g.addresses)/page.AddressSize
	if count > 1 {
		size = page.Align(size+len(g.addresses), page.MaxAlign)
	}
	if !b.fits(size) {
		start := len(l.pivots)
		if l.page != nil {
			l.pivots = appendPivot(l.pivots, b.index.Columns, b.last, g)
		}
		if err := b.nextPage(l.pivots[start:]); err != nil {
			return err
		}
	}
	item := l.page.Add(size)
	if copy(item, g.entry); count > 1 {
		copy(item[len(g.entry):], g.addresses)
		makeSpecial(item, uint32(len(g.entry)), count|isPosting)
	}
	b.pending, b.last = b.last, g
	return nil
}

func (b *Builder) fits(size int) bool {
	p := b.level.page
	return p != nil && (p.Count() < 3 || p.Free()-size >= max(b.pivotRoom, b.level.spare-size/2))
}

// nextPage finishes the current page of the level, if there is one, with its high key.
func (b *Builder) nextPage(highKey []byte) (err error) {
	l, left := &b.level, uint32(0)
	if l.page != nil {
		copy(l.page.Put(0, len(highKey)), highKey)
		le.PutUint32(l.page.Special()[4:], l.block+1)
		left = l.block
	}
	if l.page, err = b.output(); err != nil {
		return err
	}
	l.block = max(l.block+1, l.first)
	l.page.Init(specialBytes)
	l.page.Skip()
	special := l.page.Special()
	le.PutUint32(special, left)
	if le.PutUint32(special[8:], uint32(l.height)); l.height == 0 {
		special[12] = isLeaf
	}
	return nil
}

// Finish builds the inner pages, and names the root in the metapage of the empty index.
func (b *Builder) Finish(meta *page.Page) error {
	if len(b.pending.addresses) == 0 {
		return nil
	}
	if err := b.putPending(); err != nil {
		return err
	}
	l := &b.level
	for l.page.DropFirst(); l.block > l.first; l.page.DropFirst() {
		if err := b.buildParents(); err != nil {
			return err
		}
	}
	l.page.Special()[12] |= isRoot
	for _, at := range []int{rootAt, fastRootAt} {
		le.PutUint32(meta[at:], l.block)
		le.PutUint32(meta[at+4:], uint32(l.height))
	}
	return nil
}

func (b *Builder) buildParents() error {
	children, l := b.level, &b.level
	*l = level{height: children.height + 1, first: children.block + 1, spare: page.Size * (100 - innerFill) / 100}
	var pivot []byte // that leads to the child
	for child, rest := children.first, children.pivots; child <= children.block; child++ {
		if child > children.first {
			size := int(le.Uint16(rest[infoAt:])) &^ flagsMask
			pivot, rest = rest[:size], rest[size:]
		}
		if b.fits(len(pivot)) {
			item := l.page.Add(len(pivot))
			copy(item, pivot)
			page.PutAddress(item, child, int(le.Uint16(pivot[4:])))
			continue
		}
		// The first item of an inner page has no key.
		l.pivots = append(l.pivots, pivot...)
		if err := b.nextPage(pivot); err != nil {
			return err
		}
		makeSpecial(l.page.Add(plainHeader), child, 0)
	}
	return nil
}

// The places in the metapage.
const (
	magicAt, versionAt, rootAt, fastRootAt = page.HeaderSize, page.HeaderSize + 4, page.HeaderSize + 8, page.HeaderSize + 16
	equalImagesAt                          = page.HeaderSize + 40
)

// ReadMeta reports whether a page is the metapage of an empty index in the known layout, and whether that may deduplicate.
func ReadMeta(meta *page.Page) (mayDeduplicate, known bool) {
	const magic, version = 0x053162, 4
	return meta[equalImagesAt] == 1, le.Uint32(meta[magicAt:]) == magic && le.Uint32(meta[versionAt:]) == version && le.Uint32(meta[rootAt:]) == 0
}
