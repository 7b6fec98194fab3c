package inputtest

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

func Wrap(tb testing.TB, codec string, contents []byte) []byte {
	var wrapped bytes.Buffer
	var w io.WriteCloser
	switch codec {
	case "gzip":
		w = gzip.NewWriter(&wrapped)
	case "zstd":
		w = Must(zstd.NewWriter(&wrapped))(tb)
	case "lz4":
		w = lz4.NewWriter(&wrapped)
	case "xz":
		w = Must(xz.NewWriter(&wrapped))(tb)
	}
	Must(w.Write(contents))(tb)
	Check(tb, w.Close())
	return wrapped.Bytes()
}

type NamedFile struct {
	Name string
	Data []byte
}

// FilesOf returns the files of a directory or tar fixture.
func FilesOf(tb testing.TB, name string) (files []NamedFile) {
	if IsDirectory(name) {
		for _, entry := range Must(os.ReadDir(Fixture(name)))(tb) {
			files = append(files, NamedFile{entry.Name(), FixtureBytes(tb, path.Join(name, entry.Name()))})
		}
		return files
	}
	r := tar.NewReader(bytes.NewReader(FixtureBytes(tb, name)))
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		Check(tb, err)
		files = append(files, NamedFile{header.Name, Must(io.ReadAll(r))(tb)})
	}
}

// Pack makes a tar of a fixture's files, under a folder and in reverse order.
func Pack(tb testing.TB, name, folder string) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	Check(tb, w.WriteHeader(&tar.Header{Name: folder + "/", Typeflag: tar.TypeDir}))
	for _, f := range slices.Backward(FilesOf(tb, name)) {
		Check(tb, w.WriteHeader(&tar.Header{Name: folder + "/" + f.Name, Size: int64(len(f.Data))}))
		Must(w.Write(f.Data))(tb)
	}
	Check(tb, w.Close())
	return packed.Bytes()
}

func WantSourceEveryWay(t *testing.T, contents []byte) {
	t.Helper()
	for _, cfg := range Ways(t, contents) {
		got, err := ReadAll(t.Context(), cfg)
		WantSource(t, got, err)
	}
}

func WantErrorEveryWay(t *testing.T, contents []byte, parts ...string) {
	t.Helper()
	for _, cfg := range Ways(t, contents) {
		_, err := ReadAll(t.Context(), cfg)
		WantError(t, err, parts...)
	}
}
