package validatelater

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

func TestOnlyOurOwnFileIsReplaced(t *testing.T) {
	for content, replaceable := range map[string]bool{
		"":                     true,
		heading[:10]:           true, // a crash cut it
		heading + "ALTER":      true,
		"PGDMP\x01":            false,
		"--\n-- PostgreSQL":    false,
		"include table orders": false,
	} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := New(path, diag.Sink{}); (err == nil) != replaceable {
			t.Errorf("%q: got %v", content, err)
		}
		if after, _ := os.ReadFile(path); string(after) != content {
			t.Errorf("the check changed %q to %q", content, after)
		}
	}
}

func TestABadNameIsRefusedAndAGoodOneIsNotCreatedYet(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, os.DevNull, filepath.Join(dir, "absent", "file")} {
		if _, err := New(path, diag.Sink{}); !errors.Is(err, diag.ErrRefused) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	path := filepath.Join(dir, "file")
	keys, err := New(path, diag.Sink{})
	if _, statErr := os.Stat(path); err != nil || !errors.Is(statErr, fs.ErrNotExist) {
		t.Fatalf("got %v, and for the file %v", err, statErr)
	}
	if err := keys.Write(); err != nil {
		t.Fatal(err)
	}
	if _, err := New(path, diag.Sink{}); err != nil {
		t.Errorf("what Write left is refused: %v", err)
	}
}
