package archive

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

const (
	// Short strings share allocations of this size.
	textSlabSize = 32 << 10
	// maxNumberLength bounds the strings that hold a decimal number.
	maxNumberLength = 20
)

// fieldReader decodes the archive's primitive types. Its first error sticks,
// and every later read returns a zero value, so callers are flat lists of fields.
type fieldReader struct {
	source *bufio.Reader
	window []byte // source's buffered bytes, of which used are consumed
	used   int
	base   int64 // archive offset of window[0]

	intSize, offsetSize int
	text                strings.Builder

	// What is being read, for errors.
	index, dumpID int
	field         string
	fieldOffset   int64
	err           error
}

func newFieldReader(r io.Reader) *fieldReader {
	source, ok := r.(*bufio.Reader)
	if !ok {
		source = bufio.NewReaderSize(r, 64<<10)
	}
	return &fieldReader{source: source}
}

func (f *fieldReader) position() int64 { return f.base + int64(f.used) }

// release leaves source just after the last byte consumed.
func (f *fieldReader) release() {
	_, _ = f.source.Discard(f.used) // cannot fail: these bytes are buffered
	f.base += int64(f.used)
	f.window, f.used = nil, 0
}

func (f *fieldReader) begin(field string) {
	f.field, f.fieldOffset = field, f.position()
}

func (f *fieldReader) fail(cause error) {
	if f.err == nil {
		f.err = &TOCError{Index: f.index, DumpID: f.dumpID, Field: f.field, Offset: f.fieldOffset, Err: cause}
	}
	f.release()
}

// failf reports bytes that no archive could hold.
func (f *fieldReader) failf(format string, args ...any) { f.fail(diag.Damagef(format, args...)) }

// more makes sure that the window holds an unread byte.
func (f *fieldReader) more() bool {
	if f.used < len(f.window) {
		return true
	}
	if f.err != nil {
		return false
	}
	f.release()
	if _, err := f.source.Peek(1); err != nil {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		f.fail(err)
		return false
	}
	f.window, _ = f.source.Peek(f.source.Buffered())
	return true
}

func (f *fieldReader) nextByte() byte {
	if !f.more() {
		return 0
	}
	f.used++
	return f.window[f.used-1]
}

func (f *fieldReader) byte(field string) byte {
	f.begin(field)
	return f.nextByte()
}

// magnitude reads size little-endian bytes.
func (f *fieldReader) magnitude(size int, limit uint64) uint64 {
	var value uint64
	overflow := false
	for i := range size {
		b := f.nextByte()
		value |= uint64(b) << (8 * i)
		overflow = overflow || i >= 8 && b != 0
	}
	if overflow || value > limit {
		f.failf("the number is larger than %d", limit)
		return 0
	}
	return value
}

func (f *fieldReader) int(field string) int {
	f.begin(field)
	var sign byte
	var value int
	if rest := f.window[f.used:]; f.intSize == 4 && len(rest) >= 5 && rest[4] < 0x80 {
		sign, value = rest[0], int(binary.LittleEndian.Uint32(rest[1:]))
		f.used += 5
	} else {
		sign = f.nextByte()
		value = int(f.magnitude(f.intSize, math.MaxInt32))
	}
	if sign != 0 {
		return -value
	}
	return value
}

func (f *fieldReader) string(field string) string { return f.nullString(field).String }

func (f *fieldReader) nullString(field string) NullString {
	length := f.int(field)
	if length < 0 || f.err != nil {
		return NullString{}
	}
	if length > MaxStringSize {
		f.failf("a string of %d bytes is over the limit of %d", length, MaxStringSize)
		return NullString{}
	}
	if f.text.Cap()-f.text.Len() < length {
		f.text.Reset()
		f.text.Grow(textSlabSize) // a longer string grows it as its bytes arrive
	}
	start := f.text.Len()
	for left := length; left > 0; {
		if !f.more() {
			return NullString{}
		}
		part := f.window[f.used:]
		part = part[:min(left, len(part))]
		// No string holds a zero byte, and the length of the next field does. So a
		// damaged length is caught here, before much memory is spent on it.
		if bytes.IndexByte(part, 0) >= 0 {
			f.failf("a string that claims %d bytes holds a zero byte", length)
			return NullString{}
		}
		f.text.Write(part)
		f.used += len(part)
		left -= len(part)
	}
	return NullString{String: f.text.String()[start:], Valid: true}
}

// decimal reads a number that is stored as text. It reports false for NULL.
func (f *fieldReader) decimal(field string, limit uint64) (uint64, bool) {
	length := f.int(field)
	if length < 0 || f.err != nil {
		return 0, false
	}
	if length == 0 || length > maxNumberLength {
		f.failf("a number cannot have %d digits", length)
		return 0, false
	}
	var value uint64
	for range length {
		digit := f.nextByte() - '0'
		value = value*10 + uint64(digit)
		if digit > 9 || value > limit {
			f.failf("not a decimal number up to %d", limit)
			return 0, false
		}
	}
	return value, true
}
