//go:build unix

package restore_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// emptyDir belongs to the user whom test servers run as, so a run under root acts as that user too.
func emptyDir(t *testing.T) string {
	t.Helper()
	dir, err := restoretest.Dir()
	restoretest.Require(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// newDir is a restore into a new data directory.
type newDir struct {
	restore.Options
	version string
}

func intoNewDir(t *testing.T, version, dump string) *newDir {
	t.Helper()
	bin, err := restoretest.BinDir(version)
	restoretest.Require(t, err)
	return &newDir{restore.Options{Source: restore.Source{Path: dump}, DataDir: restore.DataDir{Path: emptyDir(t), Bin: bin}}, version}
}

// start runs a server on the finished directory.
func (d *newDir) start(t *testing.T) *restoretest.Server {
	t.Helper()
	s, err := restoretest.Start(restoretest.Config{Version: d.version, DataDir: d.DataDir.Path})
	restoretest.Require(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// restored demands a run without errors, and returns the database that its report names.
func (d *newDir) restored(t *testing.T) database {
	t.Helper()
	report := mustSucceed(t, d.Options)
	return database{d.start(t), report.DataDir.Database}
}

// filesIn lists all that is beneath a directory.
func filesIn(t *testing.T, dir string) string {
	t.Helper()
	var names []string
	restoretest.Require(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if path != dir {
			names = append(names, strings.TrimPrefix(path, dir+"/"))
		}
		return err
	}))
	return strings.Join(names, " ")
}

func (d *newDir) wantEmpty(t *testing.T) {
	t.Helper()
	if left := filesIn(t, d.DataDir.Path); left != "" {
		t.Errorf("the directory holds %.300s", left)
	}
}

// dataDirVersions are the servers that every kind of dump is restored with.
func dataDirVersions() []string {
	if fullRun() && os.Getenv("PGRUSH_PG_VERSIONS") == "" {
		return []string{"13", reference}
	}
	return []string{installed}
}
