package psql

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// SampleBytes is how much of a script's start tells how it was saved.
const SampleBytes = 4096

// IsUTF16 reports whether a script starts with the byte order mark of UTF-16.
func IsUTF16(start []byte) bool {
	return bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
}

// NeedsDecoding reports whether Decode would change a script that starts so.
func NeedsDecoding(start []byte) bool {
	return IsUTF16(start) || bytes.HasPrefix(start, []byte("\xef\xbb\xbf")) || firstLineEndsInCRLF(start)
}

func firstLineEndsInCRLF(start []byte) bool {
	line, _, whole := bytes.Cut(start, []byte{'\n'})
	return whole && bytes.HasSuffix(line, []byte{'\r'})
}

// Decode undoes what Windows does to a script: a byte order mark, UTF-16, and
// CRLF. Only the first line tells of CRLF, since a clean dump may have some in
// its strings and function bodies, where they must stay.
func Decode(r io.Reader) io.Reader {
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), SampleBytes)
	start, _ := text.Peek(SampleBytes) // the next Read meets the error again
	if firstLineEndsInCRLF(start) {
		return transform.NewReader(text, dropCR{})
	}
	return text
}

// dropCR turns each CRLF into LF.
type dropCR struct{ transform.NopResetter }

func (dropCR) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		if src[read] == '\r' && read+1 == len(src) && !atEOF {
			return written, read, transform.ErrShortSrc
		}
		if bytes.HasPrefix(src[read:], []byte("\r\n")) {
			read++
		}
		run := src[read:]
		if next := bytes.IndexByte(run[1:], '\r'); next >= 0 {
			run = run[:1+next]
		}
		copied := copy(dst[written:], run)
		written, read = written+copied, read+copied
		if copied < len(run) {
			return written, read, transform.ErrShortDst
		}
	}
	return written, read, nil
}
