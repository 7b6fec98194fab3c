package stream

// Codec is the encoding of one stream.
type Codec uint8

// The first four are numbered as in a custom archive's header, where "gzip" means Zlib.
const (
	Raw Codec = iota
	Zlib
	LZ4
	Zstd
	Gzip
	Bzip2
	XZ
	Deflate // bare, as in a zip file
)

func (c Codec) String() string {
	return [...]string{"uncompressed", "gzip", "lz4", "zstd", "gzip", "bzip2", "xz", "deflate"}[c]
}

// Checksummed reports whether every stream of this codec carries a checksum.
func (c Codec) Checksummed() bool { return c == Zlib || c == Gzip || c == Bzip2 || c == XZ }

func (c Codec) usesDeflate() bool { return c == Zlib || c == Gzip || c == Deflate }
