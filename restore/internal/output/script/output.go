package script

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

const (
	bufferBytes = 256 << 10
	// directBytes is the size from which a piece of data costs more to copy than to write.
	directBytes = 64 << 10
)

// output gathers small writes. Its first error sticks, so callers check once per entry or piece.
type output struct {
	buffer *bufio.Writer
	direct io.Writer
	failed error
}

func newOutput(w io.Writer) *output {
	return &output{buffer: bufio.NewWriterSize(w, bufferBytes), direct: w}
}

func (o *output) note(_ int, err error) {
	if err != nil && o.failed == nil {
		o.failed = fmt.Errorf("could not write to output file: %w", err)
	}
}

func (o *output) print(parts ...string) {
	for _, part := range parts {
		if o.failed == nil {
			o.note(o.buffer.WriteString(part))
		}
	}
}

// write passes a large piece on without copying it.
func (o *output) write(p []byte) {
	switch {
	case o.failed != nil:
	case len(p) < directBytes:
		o.note(o.buffer.Write(p))
	case o.flush() == nil:
		n, err := o.direct.Write(p)
		if err == nil && n < len(p) {
			err = io.ErrShortWrite
		}
		o.note(n, err)
	}
}

func (o *output) flush() error {
	if o.failed == nil {
		o.note(0, o.buffer.Flush())
	}
	return o.failed
}

// printIDs writes a label and dump ids on one line, if there are any.
func (o *output) printIDs(label string, ids []int) {
	if len(ids) == 0 {
		return
	}
	o.print(label)
	for _, id := range ids {
		o.print(" ", strconv.Itoa(id))
	}
	o.print("\n")
}

var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

// oneLine keeps a name from ending the comment that holds it.
func oneLine(name string) string { return lineBreaks.Replace(name) }

func timestamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func formatOID(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }
