package members_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func TestManyFilesUnderALowDescriptorLimit(t *testing.T) {
	const objects = 300
	directory := inputtest.CopyDirectory(t, "pg9.6-gzip.dir")
	var list []byte
	for oid := 1; oid <= objects; oid++ {
		name := fmt.Sprintf("blob_%d.dat", oid)
		list = fmt.Appendf(list, "%d %s\n", oid, name)
		inputtest.Check(t, os.WriteFile(filepath.Join(directory, name), []byte(name), 0o600))
	}
	inputtest.Check(t, os.WriteFile(filepath.Join(directory, "blobs.toc"), list, 0o600))

	var usual syscall.Rlimit
	inputtest.Check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	inputtest.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: usual.Max}))
	defer func() { inputtest.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)) }()
	for range 32 { // as a restore's connections would
		f := inputtest.Must(os.Open(os.DevNull))(t)
		defer func() { _ = f.Close() }()
	}

	got := inputtest.Must(inputtest.ReadAll(t.Context(), input.Config{Path: directory}))(t)
	for oid := 1; oid <= objects; oid++ {
		if want := fmt.Sprintf("blob_%d.dat", oid); got[fmt.Sprint(oid)] != want {
			t.Fatalf("object %d holds %q", oid, got[fmt.Sprint(oid)])
		}
	}
}
