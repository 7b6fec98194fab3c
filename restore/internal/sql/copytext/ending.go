package copytext

import (
	"bytes"
	"io"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// cutError reports data that ends too soon.
type cutError string

const errNoMarker = cutError("the COPY data ends without its end marker, so rows are missing")

func (e cutError) Error() string      { return string(e) }
func (cutError) Is(target error) bool { return target == diag.ErrDamaged }
func (cutError) Unwrap() error        { return io.ErrUnexpectedEOF }

// Ending remembers how a table's data ends. Nothing else shows that data
// without a checksum is whole: zeros read as a chunk terminator, and a file
// can be cut anywhere.
type Ending struct {
	tail [16]byte
	size int
}

// Add notes the next piece of data.
func (e *Ending) Add(piece []byte) {
	piece = piece[max(0, len(piece)-len(e.tail)):]
	keep := min(e.size, len(e.tail)-len(piece))
	copy(e.tail[:], e.tail[e.size-keep:e.size])
	e.size = keep + copy(e.tail[keep:], piece)
}

// Check fails unless the data ended as that of an entry with this type and COPY statement does.
func (e *Ending) Check(desc, copyStmt string) error {
	switch {
	case copyStmt != "":
		return e.checkCopy()
	case kind.Of(desc) == kind.TableData:
		return e.checkInserts()
	}
	return nil
}

// checkCopy fails unless the data ended with COPY's end marker on a line of its own.
func (e *Ending) checkCopy() error {
	tail := e.tail[:e.size]
	text := bytes.TrimRight(tail, "\r\n")
	before, found := bytes.CutSuffix(text, []byte(endMarker))
	if !found || len(text) == len(tail) || len(before) > 0 && before[len(before)-1] != '\n' {
		return errNoMarker
	}
	return nil
}

// checkInserts fails unless the data ended with two empty lines, after a whole INSERT if there is any.
func (e *Ending) checkInserts() error {
	if tail := e.tail[:e.size]; string(tail) != "\n\n" && !bytes.HasSuffix(tail, []byte(";\n\n\n")) {
		return cutError("the INSERT data ends early, so rows are missing")
	}
	return nil
}
