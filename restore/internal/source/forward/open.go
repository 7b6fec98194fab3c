// Package forward reads input that can only be read front to back: a pipe, or
// what comes out of a wrapper.
//
// A [Pipe] reads ahead on a goroutine of its own, so that the writer or the
// decoder works while the consumer does. A [Sequence] is the container over it,
// in which entries take turns. Where the order cannot be kept, a [Spool] copies
// the input to a temporary file.
package forward

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
)

// Read starts to read r ahead, within a part of the memory budget. Unless r is
// a file on Linux, a read that blocks outlasts Close, and ends when r is closed.
func Read(r io.Reader, memory int64) *Pipe {
	life, stop := context.WithCancel(context.Background())
	if f, ok := r.(*os.File); ok {
		if read, release := interruptibleRead(life, f); read != nil {
			p := startPipe(life, memory, read)
			p.close = func() {
				stop()
				<-p.done
				release()
			}
			return p
		}
	}
	p := startPipe(life, memory, r.Read)
	p.close = stop
	return p
}

// Wrapped is input inside a wrapper.
type Wrapped struct {
	Wrapper *wrapper.Wrapper
	Tools   wrapper.Tools
	Origin  sniff.Origin
	// The input is what In has not consumed, and then the pieces from Next.
	In   *stream.Cursor
	Next func(context.Context) ([]byte, error)
}

// Unwrap starts to read a wrapper's content ahead, within a part of the memory budget.
func Unwrap(w Wrapped, memory int64) *Pipe {
	life, stop := context.WithCancel(context.Background())
	w.In.Source = func() ([]byte, error) { return w.Next(life) }
	sample := sniff.NewSampler(w.In)
	content := w.Wrapper.Open(life, w.Tools, sample)
	p := startPipe(life, memory, func(buffer []byte) (int, error) {
		n, err := content.Read(buffer)
		// An encrypted file says what is wrong with it, and may be text with any line ends.
		if err != nil && !errors.Is(err, io.EOF) && !w.Wrapper.Encrypts {
			err = w.Origin.ExplainDamage(sample, fmt.Errorf("could not unwrap the input: %w", err))
		}
		return n, err
	})
	p.close = func() {
		stop()
		<-p.done
		content.Close()
	}
	return p
}
