package archive

import (
	"io"
	"math"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// The states of a custom archive's data position.
const (
	positionUnknown = 1
	positionKnown   = 2
	positionNoData  = 3
)

// entrySlabSize entries are allocated at once.
const entrySlabSize = 256

// ReadTOC reads an archive's header and table of contents from its first byte.
//
// A *bufio.Reader is left at the first byte after the table; any other reader
// may be read further. A toc.dat does not say whether it belongs to a
// directory or a tar archive, so both give the format Tar.
//
// Its errors are *VersionError and *TOCError.
func ReadTOC(r io.Reader) (*TOC, error) {
	f := newFieldReader(r)
	defer f.release()
	toc := &TOC{Header: f.header()}
	toc.Entries = f.entries(&toc.Header)
	if f.err != nil {
		return nil, f.err
	}
	toc.Size = f.position()
	return toc, nil
}

func (f *fieldReader) entries(h *Header) []*Entry {
	count := f.int("entry count")
	if count < 0 || count > MaxEntries {
		f.failf("%d entries is outside the limit of 0 to %d", count, MaxEntries)
	}
	var (
		entries []*Entry
		slab    []Entry
		seen    = idSet{}
	)
	for f.index = 1; f.index <= count && f.err == nil; f.index++ {
		if len(slab) == 0 {
			slab = make([]Entry, min(entrySlabSize, count-len(entries)))
		}
		f.entry(&slab[0], h, seen)
		entries, slab = append(entries, &slab[0]), slab[1:]
	}
	return entries
}

// idSet is a sparse bit set of dump IDs.
type idSet map[int]uint64

func (s idSet) has(id int) bool { return s[id/64]&(1<<(id%64)) != 0 }
func (s idSet) add(id int)      { s[id/64] |= 1 << (id % 64) }

func (f *fieldReader) entry(e *Entry, h *Header, seen idSet) {
	f.dumpID = 0
	e.DumpID = f.int("dumpId")
	if e.DumpID <= 0 {
		f.failf("%d is not a valid ID", e.DumpID)
	} else if seen.has(e.DumpID) {
		f.failf("ID %d is used twice", e.DumpID)
	} else {
		seen.add(e.DumpID)
	}
	f.dumpID = e.DumpID
	e.HadDumper = f.int("hadDumper") != 0
	e.TableOID = f.oid("tableoid")
	e.OID = f.oid("oid")
	e.Tag = f.string("tag")
	e.Desc = f.string("desc")
	if e.Desc == "" {
		f.failf("the entry has no type")
	}
	if h.Version >= Version1_11 {
		e.Section = f.section()
	} else {
		e.Section = sectionOf(e.Desc)
	}
	e.Defn = f.string("defn")
	drop := f.nullString("dropStmt")
	e.DropStmt, e.HasDropStmt = drop.String, drop.Valid
	e.CopyStmt = f.string("copyStmt")
	e.Namespace = f.nullString("namespace")
	e.Tablespace = f.nullString("tablespace")
	if h.Version >= Version1_14 {
		e.TableAM = f.nullString("tableam")
	}
	if h.Version >= Version1_16 {
		e.RelKind = byte(f.int("relkind"))
	}
	e.Owner = f.nullString("owner")
	e.WithOIDs = f.string("withOids") == "true"
	e.Dependencies = f.dependencies()
	if h.Format == Custom {
		e.Offset = f.dataPosition(e.HadDumper)
	} else {
		e.FileName = f.string("file name")
	}
}

func (f *fieldReader) oid(field string) uint32 {
	oid, ok := f.decimal(field, math.MaxUint32)
	if !ok {
		f.failf("the OID is missing")
	}
	return uint32(oid)
}

func (f *fieldReader) section() Section {
	section := f.int("section")
	if section < int(SectionNone) || section > int(PostData) {
		f.failf("unknown section %d", section)
	}
	return Section(section)
}

// sectionOf stands in for the field that version 1.10 lacks.
func sectionOf(desc string) Section {
	switch kind.Of(desc) {
	case kind.Comment, kind.ACL, kind.ACLLanguage:
		return SectionNone
	case kind.TableData, kind.Blobs, kind.BlobComments:
		return Data
	case kind.Constraint, kind.CheckConstraint, kind.FKConstraint, kind.Index, kind.Rule, kind.Trigger:
		return PostData
	}
	return PreData
}

func (f *fieldReader) dependencies() []int {
	ids := make([]int, 0, 16)
	for {
		id, ok := f.decimal("dependencies", math.MaxInt32)
		if !ok {
			break
		}
		ids = append(ids, int(id))
	}
	if len(ids) == 0 {
		return nil
	}
	return slices.Clone(ids)
}

func (f *fieldReader) dataPosition(hasData bool) int64 {
	state := f.byte("data position")
	offset := int64(f.magnitude(f.offsetSize, math.MaxInt64))
	switch {
	case state < positionUnknown || state > positionNoData:
		f.failf("unknown state %d", state)
	case hasData == (state == positionNoData):
		f.failf("state %d contradicts the hadDumper field", state)
	case state == positionKnown:
		return offset
	}
	return 0
}
