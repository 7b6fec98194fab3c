package members_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

const otherRows = "other\n\\.\n\n\n"

func TestTheDumpsOwnCompressionWins(t *testing.T) {
	directory := inputtest.CopyDirectory(t, "pg18-zstd.dir")
	first := inputtest.DataEntries(inputtest.Open(t, input.Config{Path: directory}))[0]
	unpacked := filepath.Join(directory, first.FileName)
	inputtest.Check(t, os.WriteFile(unpacked+".gz", inputtest.Wrap(t, "gzip", []byte(otherRows)), 0o600))
	inputtest.Check(t, os.WriteFile(unpacked, []byte(otherRows), 0o600))

	got := inputtest.Must(inputtest.ReadAll(t.Context(), input.Config{Path: directory}))(t)
	if got[first.Tag] != otherRows {
		t.Errorf("a copy that was unpacked and edited is not read: %.40q", got[first.Tag])
	}
	yesterday := time.Now().Add(-24 * time.Hour)
	inputtest.Check(t, os.Chtimes(unpacked, yesterday, yesterday))
	got, err := inputtest.ReadAll(t.Context(), input.Config{Path: directory})
	inputtest.WantSource(t, got, err)
}

func TestALocalDirectoryIsNeverAMixOfTwoDumps(t *testing.T) {
	monday, tuesday := inputtest.CopyDirectory(t, "pg18-zstd.dir"), inputtest.CopyDirectory(t, "pg18-zstd.dir")
	latest := filepath.Join(t.TempDir(), "latest")
	if err := os.Symlink(monday, latest); err != nil {
		t.Skip(err)
	}
	byLink, byTOC := inputtest.Open(t, input.Config{Path: latest}), inputtest.Open(t, input.Config{Path: filepath.Join(latest, "toc.dat")})
	overwritten := inputtest.Open(t, input.Config{Path: tuesday})
	changed := filepath.Join(tuesday, inputtest.DataEntries(byLink)[0].FileName+".zst")
	inputtest.Check(t, os.WriteFile(changed, inputtest.Wrap(t, "zstd", []byte(otherRows)), 0o600))
	inputtest.Check(t, os.Remove(latest))
	inputtest.Check(t, os.Symlink(tuesday, latest))

	for _, a := range []*input.Archive{byLink, byTOC} {
		got, err := inputtest.ReadEntries(t.Context(), a, inputtest.DataEntries(a))
		inputtest.WantSource(t, got, err)
	}
	_, err := inputtest.ReadEntries(t.Context(), overwritten, inputtest.DataEntries(overwritten))
	inputtest.WantError(t, err, "was replaced")
}
