package members_test

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func TestSparseMembersAreRefused(t *testing.T) {
	// Go's writer drops the real keys. These are of version 0.1, which has no version key.
	records := map[string]string{"XNU.sparse.size": "9", "XNU.sparse.numblocks": "1", "XNU.sparse.map": "8,1"}
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	inputtest.Check(t, w.WriteHeader(&tar.Header{Name: "toc.dat", Size: 1, PAXRecords: records}))
	inputtest.Must(w.Write([]byte("x")))(t)
	inputtest.Check(t, w.Close())
	inputtest.WantErrorEveryWay(t, bytes.ReplaceAll(packed.Bytes(), []byte("XNU."), []byte("GNU.")), "sparse members")
}

func TestRepackedTar(t *testing.T) {
	for _, name := range slices.Concat(inputtest.TarFixtures, inputtest.DirectoryFixtures) {
		for _, folder := range []string{".", "/backups/" + strings.Repeat("long name ", 20)} {
			packed := inputtest.Pack(t, name, folder)
			inputtest.WantSourceEveryWay(t, packed)
			inputtest.WantSourceEveryWay(t, inputtest.Wrap(t, "gzip", packed))
		}
	}
}

func TestUnpackedTar(t *testing.T) {
	for _, name := range inputtest.TarFixtures {
		directory := t.TempDir()
		for i, f := range inputtest.FilesOf(t, name) { // every file in a codec of its own
			codec := []struct{ name, suffix string }{{"gzip", ".gz"}, {"zstd", ".zst"}, {"lz4", ".lz4"}}[i%3]
			inputtest.Check(t, os.WriteFile(filepath.Join(directory, f.Name+codec.suffix), inputtest.Wrap(t, codec.name, f.Data), 0o600))
		}
		for _, path := range []string{directory, filepath.Join(directory, "toc.dat.gz")} {
			got, err := inputtest.ReadAll(t.Context(), input.Config{Path: path})
			inputtest.WantSource(t, got, err)
		}
	}
}

func TestPathToTOC(t *testing.T) {
	got, err := inputtest.ReadAll(t.Context(), input.Config{Path: inputtest.Fixture("pg18-lz4.dir/toc.dat")})
	inputtest.WantSource(t, got, err)
	_, err = inputtest.ReadAll(t.Context(), input.Config{Reader: bytes.NewReader(inputtest.FixtureBytes(t, "pg18-lz4.dir/toc.dat"))})
	inputtest.WantError(t, err, "give the directory's path")
}

func TestFileNamesStayInTheDirectory(t *testing.T) {
	directory := inputtest.CopyDirectory(t, "pg9.6-gzip.dir")
	outside := filepath.Join(filepath.Dir(directory), "s.dat")
	inputtest.Check(t, os.WriteFile(outside, []byte("secret\n\\.\n\n\n"), 0o600))
	for _, name := range []string{"../s.dat", outside, `..\s.dat`, ".."} {
		inputtest.Check(t, os.WriteFile(filepath.Join(directory, "blobs.toc"), []byte("7001 "+name+"\n"), 0o600))
		_, err := inputtest.ReadAll(t.Context(), input.Config{Path: directory})
		inputtest.WantError(t, err, "not that of a file in the archive's directory")
	}
	first := inputtest.DataEntries(inputtest.Open(t, input.Config{Path: directory}))[0]
	toc := bytes.Replace(inputtest.FixtureBytes(t, "pg9.6-gzip.dir/toc.dat"), []byte(first.FileName), []byte("../s.dat"), 1)
	inputtest.Check(t, os.WriteFile(filepath.Join(directory, "toc.dat"), toc, 0o600))
	_, err := inputtest.ReadAll(t.Context(), input.Config{Path: directory})
	inputtest.WantError(t, err, "a_items", "not that of a file in the archive's directory")
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestADirectoryIsListedOnceAndSizesCostNothing(t *testing.T) {
	folder := inputtest.InMemory(t, "pg18-zstd.dir")
	a := inputtest.Open(t, input.Config{Location: folder})
	reads := folder.Reads.Load()
	for _, e := range inputtest.DataEntries(a)[:4] {
		if size, known := a.Size(e); !known || size == 0 || size >= a.TotalSize() {
			t.Errorf("%s has the size %d of %d (known: %t)", e.Tag, size, a.TotalSize(), known)
		}
	}
	if folder.Reads.Load() != reads {
		t.Error("asking for sizes read a file")
	}
	got, err := inputtest.ReadEntries(t.Context(), a, inputtest.DataEntries(a))
	inputtest.WantSource(t, got, err)
	if lists, stats := folder.Lists.Load(), folder.Stats.Load(); lists != 1 || stats != 0 {
		t.Errorf("%d listings, and %d files looked up alone", lists, stats)
	}
}

func TestADirectoryNeedsNoListing(t *testing.T) {
	folder := inputtest.InMemory(t, "pg18-zstd.dir")
	got, err := inputtest.ReadAll(t.Context(), input.Config{Location: folder, TOCOnly: true})
	inputtest.WantSource(t, got, err)
	if folder.Lists.Load() != 0 {
		t.Error("the directory was listed")
	}
}
