package inputtest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/testkit/testhost"
)

// Shell runs a script in a folder, and returns its output. Outside CI, the test is skipped if one of the programs is missing.
func Shell(tb testing.TB, dir, script string, programs ...string) []byte {
	tb.Helper()
	for _, program := range append(programs, "bash") {
		if _, err := exec.LookPath(program); err != nil && !testhost.UnderCI() {
			tb.Skipf("%s is not installed", program)
		}
	}
	var said bytes.Buffer
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Stderr = dir, &said
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v: %s", script, err, &said)
	}
	return out
}

// Folder makes one with some files, whose names may have slashes.
func Folder(tb testing.TB, files map[string][]byte) string {
	dir := tb.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		Check(tb, os.MkdirAll(filepath.Dir(path), 0o700))
		Check(tb, os.WriteFile(path, content, 0o600))
	}
	return dir
}
