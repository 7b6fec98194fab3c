package sqlscript_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

// readScript returns the data of each entry, read as a restore reads it.
func readScript(t *testing.T, cfg input.Config) (all []string, err error) {
	cfg.IO.Memory = readahead.MinMemory
	a, err := input.Open(t.Context(), cfg)
	if err != nil {
		return nil, err
	}
	defer func() { _ = a.Close() }()
	script := a.Script()
	for {
		e, err := script.Next(t.Context())
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is damage, not the end
			return all, nil
		} else if err != nil {
			return all, err
		}
		if !e.HasData() {
			continue
		}
		script.Release()
		whole, err := script.Hold(t.Context(), e)
		if err != nil {
			return all, err
		}
		size, known := a.Size(e.TOC)
		data, err := io.ReadAll(inputtest.Must(a.Open(t.Context(), e.TOC))(t))
		if err != nil {
			return all, err
		}
		if known != whole || known && size != int64(len(data)) && string(data) != "\\.\n" {
			t.Errorf("%d bytes have the size %d, known: %t", len(data), size, known)
		}
		if _, err := a.Open(t.Context(), e.TOC); (err == nil) != whole {
			t.Errorf("opening again gives %v, and the data is held whole: %t", err, whole)
		}
		all = append(all, string(data))
	}
}

func sample(rows int) (script string, data []string) {
	data = []string{"1\n\\.\n", strings.Repeat("a row\n", rows) + "\\.\n", "INSERT INTO t VALUES (1);\nINSERT INTO t VALUES (2);", "\\.\n"}
	return fmt.Sprintf("-- a script\nCOPY t FROM stdin;\n%sCOPY t FROM stdin;\n%s%s\nCOPY t FROM stdin;\n\\.", data[0], data[1], data[2]), data
}

func TestEveryWayGivesTheSameData(t *testing.T) {
	script, want := sample(readahead.MinMemory / 10) // more than is held
	forms := map[string][]byte{
		"plain":  []byte(script),
		"UTF-16": []byte("\xfe\xff\x00" + strings.Join(strings.Split(script, ""), "\x00")),
		"BOM":    []byte("\xef\xbb\xbf" + script),
	}
	for _, codec := range []string{"gzip", "zstd", "lz4", "xz"} {
		forms[codec] = inputtest.Wrap(t, codec, []byte(script))
	}
	for name, contents := range forms {
		for way, cfg := range inputtest.Ways(t, contents) {
			if got, err := readScript(t, cfg); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s, %s: got %.60q and %v", name, way, got, err)
			}
		}
	}
}

func TestEveryCutOfAWrapperIsFound(t *testing.T) {
	script, _ := sample(10)
	for _, codec := range []string{"gzip", "xz"} {
		wrapped := inputtest.Wrap(t, codec, []byte(script))
		for length := 6; length < len(wrapped); length++ {
			if _, err := readScript(t, input.Config{Reader: bytes.NewReader(wrapped[:length])}); !errors.Is(err, diag.ErrDamaged) {
				t.Errorf("%d of %d bytes of %s: got %v", length, len(wrapped), codec, err)
			}
		}
	}
}

func TestAFailedReadIsNoEnd(t *testing.T) {
	script, _ := sample(readahead.MinMemory / 10)
	broken := errors.New("broken")
	for _, length := range []int{len(script) / 4, len(script) - 100, len(script) - 30} {
		source := io.MultiReader(strings.NewReader(script[:length]), iotest.ErrReader(broken))
		if _, err := readScript(t, input.Config{Reader: source}); !errors.Is(err, broken) {
			t.Errorf("after %d bytes: got %v", length, err)
		}
	}
}

func TestArchivesOnly(t *testing.T) {
	path := inputtest.Save(t, "script.sql", []byte("SELECT 1;\n"))
	_, err := input.Open(t.Context(), input.Config{Path: path, ArchivesOnly: true})
	inputtest.WantError(t, err, "input file appears to be a text format dump. Please use psql", "-Fp")
	_, err = input.Open(t.Context(), input.Config{Path: path, Format: archive.Custom})
	inputtest.WantError(t, err, "plain SQL, not a custom archive")
	inputtest.Check(t, inputtest.Must(input.Open(t.Context(), input.Config{Path: path, ArchivesOnly: true, Format: archive.Plain}))(t).Close())
}

func TestAnArchiveInXZ(t *testing.T) {
	contents := inputtest.FixtureBytes(t, "pg18-none.dump")
	want := inputtest.Must(inputtest.ReadAll(t.Context(), input.Config{Reader: bytes.NewReader(contents)}))(t)
	got := inputtest.Must(inputtest.ReadAll(t.Context(), input.Config{Reader: bytes.NewReader(inputtest.Wrap(t, "xz", contents))}))(t)
	if len(got) == 0 || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("read %d entries of %d, or other data", len(got), len(want))
	}
}
