package archive

import "fmt"

// The format versions that this package reads, and what each one added.
const (
	Version1_10 Version = 1<<16 | (10+iota)<<8 // tablespaces
	Version1_11                                // sections
	Version1_12                                // one BLOB entry for each large object
	Version1_13                                // the SEARCHPATH entry
	Version1_14                                // table access methods
	Version1_15                                // lz4 and zstd
	Version1_16                                // relation kinds; large objects in groups
)

// Major returns the first part of the version.
func (v Version) Major() int { return int(v >> 16 & 0xff) }

// Minor returns the second part of the version.
func (v Version) Minor() int { return int(v >> 8 & 0xff) }

// Revision returns the third part of the version.
func (v Version) Revision() int { return int(v & 0xff) }

// String spells the version as a listing does: "1.16-0".
func (v Version) String() string {
	return fmt.Sprintf("%d.%d-%d", v.Major(), v.Minor(), v.Revision())
}

// String returns "custom", "directory", "tar" or "plain".
func (f Format) String() string {
	return nameOf(f, "format", "unknown", "custom", "directory", "tar", "plain")
}

// String returns "none", "gzip", "lz4" or "zstd".
func (c Compression) String() string {
	return nameOf(c, "compression", "none", "gzip", "lz4", "zstd")
}

// String returns "none", "pre-data", "data" or "post-data".
func (s Section) String() string {
	return nameOf(s, "section", "unknown", "none", "pre-data", "data", "post-data")
}

func nameOf[T ~uint8](value T, kind string, names ...string) string {
	if int(value) < len(names) {
		return names[value]
	}
	return fmt.Sprintf("%s %d", kind, uint8(value))
}
