package stream

import (
	"bytes"
	"errors"
	"io"

	"github.com/ulikunitz/xz"
)

// xzReader fails if the input ends without a stream's footer. The library
// takes an end between two blocks for the end of the stream.
type xzReader struct {
	decoded io.Reader
	input   tailReader
}

func startXZ(input io.Reader) (io.Reader, error) {
	r := &xzReader{input: tailReader{reader: input}}
	var err error
	r.decoded, err = xz.NewReader(&r.input)
	return r, err
}

func (r *xzReader) Read(p []byte) (int, error) {
	n, err := r.decoded.Read(p)
	if errors.Is(err, io.EOF) && string(r.input.tail[:]) != "YZ" {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// tailReader remembers the last two bytes before any padding of zeros.
type tailReader struct {
	reader io.Reader
	tail   [2]byte
}

func (t *tailReader) Read(p []byte) (int, error) {
	n, err := t.reader.Read(p)
	data := bytes.TrimRight(p[:n], "\x00")
	for _, b := range data[max(len(data)-len(t.tail), 0):] {
		t.tail = [2]byte{t.tail[1], b}
	}
	return n, err
}

var errXZFilter = errors.New("xz's filters, such as --x86 and --delta, are not supported; unpack it first: xz -dc FILE | pgrush OPTIONS")

// usesXZFilter goes by the text, since the library has no value for this error. It comes after the header's checksum has passed.
func usesXZFilter(err error) bool { return err.Error() == "xz: unsupported filter count" }
