package workload

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestStoreBuildsEachOutputOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for a quick run")
	}
	bin, err := restoretest.BinDir("18")
	restoretest.Require(t, err)
	var log strings.Builder
	store := &Store{Root: t.TempDir(), Scale: 0.001, Version: "18", Log: &log}
	archives := []Archive{{Bulk, None, Reframed}, {Bulk, None, Pipe}, {Bulk, None, File}, {Bulk, None, Redirect}}
	for range 2 {
		if err := store.Build(t.Context(), archives...); err != nil {
			t.Fatal(err)
		}
	}
	if built := strings.Count(log.String(), "\n"); built != len(archives) {
		t.Errorf("built %d archives, want %d", built, len(archives))
	}

	sizes := map[Output]int{}
	var firstScript []byte
	for _, a := range archives {
		content, err := os.ReadFile(store.Path(a))
		if err != nil {
			t.Fatal(err)
		}
		sizes[a.Output] = len(content)
		toc, err := archive.ReadTOC(bytes.NewReader(content))
		if err != nil {
			t.Fatal(err)
		}
		if offsets := slices.ContainsFunc(toc.Entries, func(e *archive.Entry) bool { return e.Offset != 0 }); offsets != (a.Output == File) {
			t.Errorf("%s: has offsets: %t", a, offsets)
		}
		if last := toc.Entries[len(toc.Entries)-1]; last.Tag != LastTable {
			t.Errorf("%s ends with %s", a, last.Tag)
		}
		script, err := exec.Command(filepath.Join(bin, "pg_restore"), "--file=-", "--restrict-key=test", store.Path(a)).Output()
		if firstScript == nil {
			firstScript = script
		}
		if err != nil || !bytes.Equal(script, firstScript) {
			t.Errorf("pg_restore reads %s differently from %s, error %v", a, archives[0], err)
		}
	}
	// Fewer chunk headers shorten an archive, and a second TOC lengthens it.
	if sizes[Reframed] >= sizes[Pipe] || sizes[Pipe] != sizes[File] || sizes[Redirect] <= sizes[File] {
		t.Errorf("sizes are %v", sizes)
	}

	withOffsets, err := os.ReadFile(store.Path(Archive{Bulk, None, File}))
	if err != nil {
		t.Fatal(err)
	}
	if err := reframeArchive(io.Discard, bytes.NewReader(withOffsets), reframedChunk); err == nil {
		t.Error("re-framed an archive with offsets")
	}
}

func TestFailedBuildLeavesNoFile(t *testing.T) {
	_, err := restoretest.BinDir("")
	restoretest.Require(t, err)
	failure := errors.New("no rows today")
	source := &Source{name: "broken", fill: func(context.Context, database) error { return failure }}
	store := &Store{Root: t.TempDir(), Scale: 1, Log: io.Discard}
	if err := store.Build(t.Context(), Archive{source, Gzip, File}); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	if left, err := os.ReadDir(store.Dir()); err != nil || len(left) > 0 {
		t.Errorf("left %v, error %v", left, err)
	}
}
