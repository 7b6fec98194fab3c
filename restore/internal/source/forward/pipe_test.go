package forward_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pgrush/pgrush/restore/internal/source/forward"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

// stalled returns a stream that gives contents and then neither goes on nor ends.
func stalled(t *testing.T, contents []byte) io.Reader {
	r, w := io.Pipe()
	t.Cleanup(func() { inputtest.Check(t, w.Close()) })
	return io.MultiReader(bytes.NewReader(contents), r)
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestCancellingEndsAStalledRead(t *testing.T) {
	for _, name := range []string{"pg18-none.dump", "pg18-gzip.dump", "pg18.tar"} {
		whole := inputtest.FixtureBytes(t, name)
		for _, contents := range [][]byte{whole, inputtest.Wrap(t, "gzip", whole)} {
			for _, size := range []int{0, 3, 300, len(contents) / 2} {
				_, err := inputtest.ReadAll(soon(t), input.Config{Reader: stalled(t, contents[:size]), IO: inputtest.Tight})
				if !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("%s, stalled after %d bytes: got %v", name, size, err)
				}
			}
		}
	}
}

func TestClosingEndsAStalledRead(t *testing.T) {
	contents := inputtest.FixtureBytes(t, "pg18-gzip.dump")
	a := inputtest.Open(t, input.Config{Reader: stalled(t, contents[:len(contents)/2]), IO: inputtest.Tight})
	data := inputtest.Must(a.Open(t.Context(), inputtest.DataEntries(a)[0]))(t)
	result := make(chan error)
	go func() {
		_, err := io.Copy(io.Discard, data)
		result <- err
	}()
	<-soon(t).Done()
	inputtest.Check(t, a.Close())
	if err := <-result; err == nil {
		t.Error("half a table ended cleanly")
	}
}

func TestOpenWaitsForThePreviousEntryOfAStream(t *testing.T) {
	a := inputtest.Open(t, input.Config{Reader: bytes.NewReader(inputtest.FixtureBytes(t, "pg18-none.dump"))})
	entries := inputtest.DataEntries(a)
	first := inputtest.Must(a.Open(t.Context(), entries[0]))(t)
	if _, err := a.Open(soon(t), entries[1]); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v while another entry was open", err)
	}
	inputtest.Check(t, first.Close())
	inputtest.Check(t, inputtest.Contents{}.ReadEntry(t.Context(), a, entries[1]))
}

func TestWriterMayFinishItsTrailer(t *testing.T) {
	forward.WaitLongForTrailers(t)
	whole := inputtest.FixtureBytes(t, "pg18-long-redirected.dump")
	split := len(whole) - 100 // within the second table of contents
	r, w := io.Pipe()
	dataRead, written := make(chan struct{}), make(chan error)
	go func() {
		_, first := w.Write(whole[:split])
		<-dataRead
		_, second := io.Copy(w, io.MultiReader(bytes.NewReader(whole[split:]), bytes.NewReader(make([]byte, 200<<10))))
		written <- errors.Join(first, second, w.Close())
	}()
	a := inputtest.Open(t, input.Config{Reader: r, IO: inputtest.Tight})
	got, err := inputtest.ReadEntries(t.Context(), a, inputtest.DataEntries(a))
	close(dataRead)
	inputtest.Check(t, errors.Join(a.Close(), r.Close()))
	inputtest.Check(t, <-written)
	inputtest.WantSource(t, got, err)
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestLaterErrorsNameTheEntryInWhichThePipeFailed(t *testing.T) {
	for _, name := range []string{"pg18-none-piped.dump", "pg18-gzip.dump", "pg18.tar"} {
		whole := inputtest.FixtureBytes(t, name)
		cut := whole[:inputtest.Open(t, input.Config{Path: inputtest.Fixture(name)}).TOC.Size+3000]
		zeroed := append(bytes.Clone(cut), make([]byte, len(whole)-len(cut))...)
		for how, test := range map[string]struct {
			contents  []byte
			readFirst bool
		}{"cut and read": {cut, true}, "cut and skipped": {cut, false}, "zeroed and read": {zeroed, true}} {
			t.Run(name+" "+how, func(t *testing.T) {
				a := inputtest.Open(t, input.Config{Reader: bytes.NewReader(test.contents), IO: inputtest.Tight})
				entries := inputtest.DataEntries(a)
				if !test.readFirst {
					entries = entries[1:]
				}
				for _, e := range entries {
					err := inputtest.Contents{}.ReadEntry(t.Context(), a, e)
					inputtest.WantDamage(t, err, `"public.a_items"`)
					if failure, ok := errors.AsType[*input.DataError](err); !ok || failure.Entry.Tag != "a_items" {
						t.Errorf("opening %s gave %v", e.Tag, err)
					}
				}
			})
		}
	}
}
