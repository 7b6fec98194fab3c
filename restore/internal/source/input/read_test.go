package input_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"go.uber.org/goleak"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func TestReadsPaths(t *testing.T) {
	for _, name := range inputtest.AllFixtures {
		t.Run(name, func(t *testing.T) {
			got, err := inputtest.ReadAll(t.Context(), input.Config{Path: inputtest.Fixture(name)})
			inputtest.WantSource(t, got, err)
			got, err = inputtest.ReadAll(t.Context(), input.Config{Path: inputtest.Fixture(name), IO: inputtest.Tight, ExactLocate: true})
			inputtest.WantSource(t, got, err)
			got, err = inputtest.ReadAll(t.Context(), input.Config{Location: inputtest.InMemory(t, name), IO: inputtest.Tight})
			inputtest.WantSource(t, got, err)
		})
	}
}

func TestReadsStreamsWithoutSpooling(t *testing.T) {
	t.Setenv("TMPDIR", "/nonexistent")
	for _, name := range inputtest.FileFixtures {
		t.Run(name, func(t *testing.T) {
			contents := inputtest.FixtureBytes(t, name)
			for _, r := range []io.Reader{bytes.NewReader(contents), iotest.OneByteReader(bytes.NewReader(contents))} {
				a := inputtest.Open(t, input.Config{Reader: r, IO: inputtest.Tight})
				got, err := inputtest.ReadEntries(t.Context(), a, inputtest.DataEntries(a))
				inputtest.WantSource(t, got, err)
				if !a.Sequential() || a.Rereadable() {
					t.Errorf("Sequential is %t and Rereadable %t", a.Sequential(), a.Rereadable())
				}
			}
		})
	}
}

func TestReadsOneEntryOfAStream(t *testing.T) {
	for _, name := range inputtest.FileFixtures {
		for i := range 5 {
			a := inputtest.Open(t, input.Config{Reader: bytes.NewReader(inputtest.FixtureBytes(t, name)), IO: inputtest.Tight})
			entries := inputtest.DataEntries(a)
			if i > 0 { // abandon the first table halfway
				data := inputtest.Must(a.Open(t.Context(), entries[0]))(t)
				inputtest.Must(data.Next())(t)
				inputtest.Check(t, data.Close())
			}
			got := inputtest.Must(inputtest.ReadEntries(t.Context(), a, entries[i:i+1]))(t)
			for key, data := range got {
				if data != inputtest.SourceContents()[key] {
					t.Errorf("%s: %s differs", name, key)
				}
			}
			if len(got) == 0 {
				t.Errorf("%s: entry %d gave nothing", name, i)
			}
			_, err := a.Open(t.Context(), entries[0])
			inputtest.WantError(t, err, "a_items", "cannot be read backwards")
		}
	}
}

func TestSpoolsAStreamReadOutOfOrder(t *testing.T) {
	for _, name := range inputtest.FileFixtures {
		t.Run(name, func(t *testing.T) {
			temp := t.TempDir()
			t.Setenv("TMPDIR", temp)
			a := inputtest.Open(t, input.Config{Reader: bytes.NewReader(inputtest.FixtureBytes(t, name)), IO: inputtest.Tight})
			entries := inputtest.DataEntries(a)
			slices.Reverse(entries)
			got, err := inputtest.ReadEntries(t.Context(), a, entries)
			inputtest.WantSource(t, got, err)
			if a.Sequential() {
				t.Error("still sequential")
			}
			inputtest.Check(t, a.Close())
			if left := inputtest.Must(os.ReadDir(temp))(t); len(left) > 0 {
				t.Errorf("%s was left behind", left[0].Name())
			}
		})
	}
}

func TestReadsConcurrentlyAndRepeatedly(t *testing.T) {
	for _, name := range inputtest.AllFixtures {
		t.Run(name, func(t *testing.T) {
			a := inputtest.Open(t, input.Config{Location: inputtest.InMemory(t, name), IO: inputtest.Tight, Jobs: 2})
			entries := inputtest.DataEntries(a)
			inputtest.Check(t, a.Expect(t.Context(), entries))
			var mu sync.Mutex
			var readers sync.WaitGroup
			got := [3]inputtest.Contents{{}, {}, {}}
			var failures error
			for round := range got {
				for _, e := range slices.Backward(entries) {
					readers.Go(func() {
						one := inputtest.Contents{}
						err := one.ReadEntry(t.Context(), a, e)
						mu.Lock()
						defer mu.Unlock()
						maps.Copy(got[round], one)
						failures = errors.Join(failures, err)
					})
				}
			}
			readers.Wait()
			for _, round := range got {
				inputtest.WantSource(t, round, failures)
			}
		})
	}
}

func TestSizesAddUpToWhatIsConsumed(t *testing.T) {
	for _, name := range inputtest.AllFixtures {
		t.Run(name, func(t *testing.T) {
			a := inputtest.Open(t, input.Config{Path: inputtest.Fixture(name)})
			entries := inputtest.DataEntries(a)
			a.Locate(entries)
			inputtest.Check(t, a.AwaitSizes(t.Context(), entries))
			var sum int64
			for _, e := range entries {
				size, known := a.Size(e)
				if !known {
					t.Fatalf("the size of %s is unknown", e.Tag)
				}
				sum += size
			}
			inputtest.Must(inputtest.ReadEntries(t.Context(), a, entries))(t)
			// The last block's size may take in a second table of contents.
			slack := int64(0)
			if strings.Contains(name, "redirected") {
				slack = a.TOC.Size
			}
			if stored := a.Stats().Stored; stored > sum || stored < sum-slack || sum >= a.TotalSize() {
				t.Errorf("sizes add up to %d, %d bytes were consumed, and the whole has %d", sum, stored, a.TotalSize())
			}
		})
	}
}

func TestSkipsUnreadLargeObjects(t *testing.T) {
	for _, name := range inputtest.FileFixtures {
		for way, cfg := range inputtest.Ways(t, inputtest.FixtureBytes(t, name)) {
			a := inputtest.Open(t, cfg)
			objects := inputtest.Must(a.OpenLargeObjects(t.Context(), inputtest.DataEntries(a)[4]))(t)
			var oids []uint32
			oid, err := objects.NextObject()
			inputtest.Must(objects.Read(make([]byte, 1)))(t)
			for ; err == nil; oid, err = objects.NextObject() {
				oids = append(oids, oid)
			}
			if !errors.Is(err, io.EOF) || !slices.Equal(oids, []uint32{7001, 7002, 3000000000}) {
				t.Errorf("%s as a %s: got %v, then %v", name, way, oids, err)
			}
		}
	}
}

func TestWarnsOfTablesWithOIDs(t *testing.T) {
	plain := inputtest.FixtureBytes(t, "pg18-gzip-piped.dump")
	withOIDs := bytes.Replace(plain, []byte("\x05\x00\x00\x00false"), []byte("\x04\x00\x00\x00true"), 2)
	for want, contents := range [][]byte{plain, withOIDs} {
		var warnings []string
		inputtest.Open(t, input.Config{Reader: bytes.NewReader(contents), Warn: func(w string) { warnings = append(warnings, w) }})
		if len(warnings) != want {
			t.Errorf("got %q, want %d warnings", warnings, want)
		}
	}
}

func TestFormatMustMatch(t *testing.T) {
	formats := map[archive.Format]string{archive.Custom: "pg18-gzip.dump", archive.Directory: "pg18-lz4.dir", archive.Tar: "pg18.tar"}
	for actual, name := range formats {
		for claimed := range formats {
			a, err := input.Open(t.Context(), input.Config{Path: inputtest.Fixture(name), Format: claimed})
			if claimed != actual {
				inputtest.WantError(t, err, "is a "+actual.String(), "not a "+claimed.String(), "leave out -F")
				continue
			}
			inputtest.Check(t, err)
			if a.Format != actual || !strings.HasPrefix(a.Describe(), actual.String()) {
				t.Errorf("%s has format %s, and is described as %q", name, a.Format, a.Describe())
			}
			inputtest.Check(t, a.Close())
		}
	}
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A failed read ends in its own error or, where it could be made again, in the right data.
func TestEveryReadMayFail(t *testing.T) {
	failure := errors.New("injected failure")
	for _, name := range inputtest.AllFixtures {
		t.Run(name, func(t *testing.T) {
			sound := inputtest.InMemory(t, name)
			inputtest.Must(inputtest.ReadAll(t.Context(), input.Config{Location: sound, IO: inputtest.Tight}))(t)
			for nth := int64(1); nth <= sound.Reads.Load(); nth++ {
				for _, lasting := range []bool{false, true} {
					faulty := &inputtest.Memory{File: sound.File, Files: sound.Files, Fault: func(read int64) error {
						if read == nth || lasting && read > nth {
							return failure
						}
						return nil
					}}
					got, err := inputtest.ReadAll(t.Context(), input.Config{Location: faulty, IO: inputtest.Tight})
					if err == nil {
						inputtest.WantSource(t, got, err)
					} else if !errors.Is(err, failure) || errors.Is(err, diag.ErrDamaged) {
						t.Errorf("read %d failed (lasting: %t), and gave %v", nth, lasting, err)
					}
				}
			}
		})
	}
}
