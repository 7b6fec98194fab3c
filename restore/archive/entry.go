package archive

import "time"

// Format is the container that holds an archive.
type Format uint8

// The containers that pg_dump writes. The zero Format means "not known yet".
const (
	Custom Format = iota + 1
	Directory
	Tar
	// Plain is an SQL script. Package restore reads it; this one does not.
	Plain
)

// Compression is the codec of an archive's data streams.
type Compression uint8

// The codecs, numbered as in the archive header.
const (
	None Compression = iota
	Gzip
	LZ4
	Zstd
)

// Version is an archive format version: major<<16 | minor<<8 | revision.
type Version uint32

// Section is the part of a dump that an entry belongs to.
type Section uint8

// The sections, numbered as in the archive.
const (
	SectionNone Section = iota + 1
	PreData
	Data
	PostData
)

// Header describes an archive as a whole.
type Header struct {
	Version       Version
	Format        Format
	Compression   Compression
	IntSize       int
	OffsetSize    int
	Created       time.Time // the dumper's wall clock, read in the local zone
	Stamp         [7]int    // Created as stored, the same in every zone: the fields of a C struct tm
	Database      string
	ServerVersion string
	DumpVersion   string
}

// TOC is an archive's header and table of contents. It does not change once read.
type TOC struct {
	Header
	Entries []*Entry // in archive order
	Size    int64    // bytes that the header and the entries occupy
}

// NullString is a string that an archive may also store as absent.
type NullString struct {
	String string
	Valid  bool
}

// Entry is one item of the table of contents. Fields keep pg_dump's names.
// Strings hold raw bytes in the dump's client encoding.
type Entry struct {
	DumpID       int
	HadDumper    bool // the entry owns a data stream
	TableOID     uint32
	OID          uint32
	Tag          string
	Desc         string
	Section      Section
	Defn         string
	DropStmt     string
	HasDropStmt  bool   // the archive stores a DropStmt, even if an empty one
	CopyStmt     string // empty for data stored as INSERT statements
	Namespace    NullString
	Tablespace   NullString // valid and empty means the database's default
	TableAM      NullString
	RelKind      byte
	Owner        NullString
	WithOIDs     bool
	Dependencies []int // may repeat, and may name entries that the archive lacks

	Offset   int64  // custom format: where the data block starts; 0 if not recorded
	FileName string // directory and tar formats
}
