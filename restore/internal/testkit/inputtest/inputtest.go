// Package inputtest holds what the tests of input and its packages share: the
// fixtures, what they contain, and ways to pack and serve them.
package inputtest

import (
	"bytes"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// Tight makes windows, rings and pieces smaller than the fixtures' largest table.
var Tight = readahead.Config{Memory: 256 << 10, Window: 4 << 10}

func Fixture(name string) string {
	const archives = "testdata/archives"
	root := "."
	for range 6 { // tests run in their package's directory
		if _, err := os.Stat(filepath.Join(root, archives)); err == nil {
			break
		}
		root = filepath.Join(root, "..")
	}
	return filepath.Join(root, archives, name)
}

func IsDirectory(name string) bool { return strings.HasSuffix(name, ".dir") }

func Must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		Check(tb, err)
		return value
	}
}

func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func FixtureBytes(tb testing.TB, name string) []byte { return Must(os.ReadFile(Fixture(name)))(tb) }

func Save(tb testing.TB, name string, contents []byte) string {
	path := filepath.Join(tb.TempDir(), name)
	Check(tb, os.WriteFile(path, contents, 0o600))
	return path
}

func CopyDirectory(tb testing.TB, name string) string {
	path := filepath.Join(tb.TempDir(), "archive")
	Check(tb, os.CopyFS(path, os.DirFS(Fixture(name))))
	return path
}

// Ways gives the same bytes as a file, as a stream and from memory.
func Ways(tb testing.TB, contents []byte) map[string]input.Config {
	return map[string]input.Config{
		"file":   {Path: Save(tb, "archive", contents), IO: Tight},
		"memory": {Location: &Memory{File: contents}, IO: Tight},
		"stream": {Reader: bytes.NewReader(contents), IO: Tight},
	}
}

func Open(tb testing.TB, cfg input.Config) *input.Archive {
	tb.Helper()
	a := Must(input.Open(tb.Context(), cfg))(tb)
	tb.Cleanup(func() { Check(tb, a.Close()) })
	return a
}

func DataEntries(a *input.Archive) (entries []*archive.Entry) {
	for _, e := range a.Entries {
		if e.HadDumper {
			entries = append(entries, e)
		}
	}
	return entries
}

// Contents maps table names and large objects' OIDs to their data.
type Contents map[string]string

// SourceContents is what testdata/archives/source.sql puts in the database.
func SourceContents() Contents {
	const end = "\\.\n\n\n"
	var items strings.Builder
	for i := 1; i <= 800; i++ {
		fmt.Fprintf(&items, "%d\t%x\t%s\n", i, md5.Sum(fmt.Append(nil, i%300)), strings.Repeat("x", i%20))
	}
	return Contents{
		"a_items":       items.String() + end,
		"b_empty":       end,
		"c_no_columns":  "\n\n" + end,
		"d (odd, name)": `tab\tline\n\t(it's);` + "\t\\N\n" + `\\.` + "\t表\n" + end,
		"7001":          strings.Repeat("large object ", 1400),
		"7002":          "",
		"3000000000":    "\x00\x01\x02\x00",
	}
}

func (c Contents) ReadEntry(ctx context.Context, a *input.Archive, e *archive.Entry) error {
	if kind.Of(e.Desc) != kind.Blobs {
		data, err := a.Open(ctx, e)
		if err != nil {
			return err
		}
		text, err := io.ReadAll(data)
		c[e.Tag] = string(text)
		return errors.Join(err, data.Close())
	}
	objects, err := a.OpenLargeObjects(ctx, e)
	if err != nil {
		return err
	}
	defer func() { _ = objects.Close() }()
	for {
		oid, err := objects.NextObject()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		data, err := io.ReadAll(objects)
		if err != nil {
			return err
		}
		c[fmt.Sprint(oid)] = string(data)
	}
}

func ReadEntries(ctx context.Context, a *input.Archive, entries []*archive.Entry) (Contents, error) {
	got := Contents{}
	err := a.Expect(ctx, entries)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = got.ReadEntry(ctx, a, entries[i])
	}
	return got, err
}

// ReadAll opens an archive, reads everything in order, and closes it.
func ReadAll(ctx context.Context, cfg input.Config) (Contents, error) {
	a, err := input.Open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	got, err := ReadEntries(ctx, a, DataEntries(a))
	return got, errors.Join(err, a.Close())
}

func WantSource(tb testing.TB, got Contents, err error) {
	tb.Helper()
	Check(tb, err)
	if diff := cmp.Diff(SourceContents(), got); diff != "" {
		tb.Errorf("contents differ (-want +got):\n%.2000s", diff)
	}
}

func WantError(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	if err == nil || errors.Is(err, io.EOF) {
		tb.Fatalf("got %v, want an error with %q", err, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			tb.Errorf("error %q lacks %q", err, part)
		}
	}
}

var (
	CustomFixtures = []string{
		"pg9.6-gzip.dump", "pg13-gzip.dump", "pg16-gzip.dump", "pg18-long-redirected.dump",
		"pg18-none.dump", "pg18-gzip.dump", "pg18-lz4.dump", "pg18-zstd.dump",
		"pg18-none-piped.dump", "pg18-gzip-piped.dump", "pg18-lz4-piped.dump", "pg18-zstd-piped.dump",
	}
	TarFixtures       = []string{"pg9.6.tar", "pg18.tar"}
	DirectoryFixtures = []string{"pg9.6-gzip.dir", "pg18-lz4.dir", "pg18-zstd.dir"}
	FileFixtures      = slices.Concat(CustomFixtures, TarFixtures)
	AllFixtures       = slices.Concat(FileFixtures, DirectoryFixtures)
)

// WantDamage is WantError for an error that blames the archive's bytes.
func WantDamage(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	WantError(tb, err, parts...)
	if !errors.Is(err, diag.ErrDamaged) {
		tb.Errorf("error %q is not marked as damage", err)
	}
}
