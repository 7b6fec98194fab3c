package latest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

const (
	cluster = "--\n-- PostgreSQL database cluster dump\n--\nCREATE ROLE a;\n"
	script  = "--\n-- PostgreSQL database dump\n--\nCREATE TABLE a ();\n"
	end     = "--\n-- PostgreSQL database cluster dump complete\n--\n"
)

// folderOf makes the files in the order of their age, the oldest first.
func folderOf(t *testing.T, files ...inputtest.NamedFile) string {
	byName := map[string][]byte{}
	for _, f := range files {
		byName[f.Name] = f.Data
	}
	dir := inputtest.Folder(t, byName)
	for i, f := range files {
		inputtest.Check(t, os.Chtimes(filepath.Join(dir, f.Name), time.Time{}, time.Unix(int64(1e9+i), 0)))
	}
	return dir
}

func find(t *testing.T, place string) (string, error) {
	found, err := input.FindLatest(t.Context(), place, func(string) {}, func(string) {})
	return found.Folder + found.Name, err
}

func TestWhatCountsAsADump(t *testing.T) {
	dump := inputtest.FixtureBytes(t, "pg18-gzip.dump")
	for _, c := range []struct {
		name   string
		data   []byte
		counts bool
	}{
		{"a.dump", dump, true},
		{"2026-01-01", dump, true},
		{"a/toc.dat", dump, true},
		{"a.sql.gz", inputtest.Wrap(t, "gzip", []byte(script)), true},
		{"all.sql", []byte(cluster + strings.Repeat("CREATE ROLE b;\n", 5000) + script + end), true},
		{"a.tar", inputtest.Pack(t, "pg18-lz4.dir", "d"), true},
		{"a.age", []byte("age-encryption.org/v1\n"), true},
		{"empty.dump", nil, true},
		{"cut.sql", []byte(cluster), true},

		{"a.dump.part", dump, false},
		{".a.dump.Xy12", dump, false},
		{"unfinished/3000.dat", nil, false},
		{"a.dump.sha256", []byte("0123  a.dump\n"), false},
		{"backup.log", nil, false},
		{"mask.sql", []byte("UPDATE users SET email = NULL;\n"), false},
		{"roles.sql.gz", inputtest.Wrap(t, "gzip", []byte(cluster+end)), false},
		{"globals.sql.age", []byte("age-encryption.org/v1\n"), false},
	} {
		dir := folderOf(t, inputtest.NamedFile{Name: "old.dump", Data: dump}, inputtest.NamedFile{Name: c.name, Data: c.data})
		want := "old.dump"
		if c.counts {
			want, _, _ = strings.Cut(c.name, "/")
		}
		if got, err := find(t, dir); err != nil || got != dir+"/"+want {
			t.Errorf("with %s: got %s, %v; want %s", c.name, got, err, want)
		}
	}
}

func TestPlaces(t *testing.T) {
	var files []inputtest.NamedFile
	for _, name := range []string{"shop-2.sql", "shop-1.sql", "crm-3.sql"} {
		files = append(files, inputtest.NamedFile{Name: name, Data: []byte(script)})
	}
	dir := folderOf(t, append(files, inputtest.NamedFile{Name: "notes.txt"})...)
	t.Chdir(dir)
	for place, want := range map[string]string{dir + "/": dir + "/crm-3.sql", dir + "/shop-": dir + "/shop-1.sql", "shop": "shop-1.sql", ".": "./crm-3.sql"} {
		if got, err := find(t, place); err != nil || got != want {
			t.Errorf("in %s: got %s, %v; want %s", place, got, err, want)
		}
	}
	for place, want := range map[string]string{"notes": `only "notes.txt"`, "missing/": "could not open", "https://127.0.0.1/dumps/": "does not list"} {
		_, err := find(t, place)
		inputtest.WantError(t, err, want)
	}
	_, err := input.Open(t.Context(), input.Config{Path: dir})
	inputtest.WantError(t, err, `it holds the dumps "crm-3.sql", "shop-1.sql", "shop-2.sql"`, "--latest")
}

func TestALinkToADirectoryArchiveCounts(t *testing.T) {
	dir := folderOf(t, inputtest.NamedFile{Name: "old.sql", Data: []byte(script)})
	inputtest.Check(t, os.Symlink(inputtest.Folder(t, map[string][]byte{"toc.dat": nil}), filepath.Join(dir, "new")))
	if got, err := find(t, dir); err != nil || got != dir+"/new" {
		t.Errorf("got %s, %v", got, err)
	}
}
