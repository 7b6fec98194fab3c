package psql

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// SampleBytes is how much of a script's start tells how it was saved.
const SampleBytes = 16 << 10

// IsUTF16 reports whether a script starts with the byte order mark of UTF-16.
func IsUTF16(start []byte) bool {
	return bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
}

// HasMark reports whether a script starts with a byte order mark, so that Decode would change it.
func HasMark(start []byte) bool {
	return IsUTF16(start) || bytes.HasPrefix(start, []byte("\xef\xbb\xbf"))
}

// Decode removes a byte order mark, and turns UTF-16 into UTF-8. Line ends stay as they are.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
