package archive

import "time"

const (
	magic = "PGDMP"
	// maxNumberSize bounds the width that a header may give to integers and offsets.
	maxNumberSize = 32

	formatByteCustom = 1
	formatByteTar    = 3 // directory archives say so too
)

func (f *fieldReader) header() Header {
	var h Header
	f.begin("magic")
	for i := range len(magic) {
		if f.nextByte() != magic[i] {
			f.fail(ErrNotArchive)
		}
	}
	f.begin("version")
	h.Version = Version(f.nextByte())<<16 | Version(f.nextByte())<<8 | Version(f.nextByte())
	if f.err == nil && (h.Version < Version1_10 || h.Version > Version1_16|0xff) {
		f.err = &VersionError{Version: h.Version}
		f.release()
	}
	h.IntSize = f.numberSize("intSize")
	h.OffsetSize = f.numberSize("offSize")
	f.intSize, f.offsetSize = h.IntSize, h.OffsetSize

	switch format := f.byte("format"); format {
	case formatByteCustom:
		h.Format = Custom
	case formatByteTar:
		h.Format = Tar
	default:
		f.failf("unknown format %d", format)
	}
	if h.Version >= Version1_15 {
		h.Compression = Compression(f.byte("compression"))
		if h.Compression > Zstd {
			f.failf("unknown method %d", uint8(h.Compression))
		}
	} else if level := f.int("compression"); level != 0 {
		h.Compression = Gzip
	}
	for i := range h.Stamp {
		h.Stamp[i] = f.int("creation time")
	}
	h.Created = localTime(h.Stamp)
	h.Database = f.string("database")
	h.ServerVersion = f.string("server version")
	h.DumpVersion = f.string("pg_dump version")
	return h
}

func (f *fieldReader) numberSize(field string) int {
	size := int(f.byte(field))
	if size < 4 || size > maxNumberSize {
		f.failf("a size of %d bytes is outside 4 to %d", size, maxNumberSize)
	}
	return size
}

func localTime(part [7]int) time.Time {
	second, minute, hour, day, month, year, dst := part[0], part[1], part[2], part[3], part[4], part[5], part[6]
	t := time.Date(year+1900, time.Month(month+1), day, hour, minute, second, 0, time.Local)
	if dst < 0 || (dst > 0) == t.IsDST() {
		return t
	}
	// The dumper's zone and ours disagree on daylight saving. C's mktime, and
	// so a listing, then moves the clock by the hour between the two.
	if dst > 0 {
		return t.Add(-time.Hour)
	}
	return t.Add(time.Hour)
}
