package sniff_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func TestMistakes(t *testing.T) {
	custom, tarred := inputtest.FixtureBytes(t, "pg18-gzip.dump"), inputtest.FixtureBytes(t, "pg18.tar")
	sql := []byte("--\n-- PostgreSQL database dump\n--\n\nSET statement_timeout = 0;\n")
	crlf := func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n")) }
	after := func(text string, b []byte) []byte { return append([]byte(text), b...) }
	utf16 := func(b []byte) []byte {
		wide := []byte{0xff, 0xfe}
		for _, c := range b {
			wide = append(wide, c, 0)
		}
		return wide
	}
	for name, test := range map[string]struct {
		contents []byte
		want     []string
	}{
		"empty":            {nil, []string{"is empty"}},
		"wrapped empty":    {inputtest.Wrap(t, "gzip", nil), []string{"is empty"}},
		"zeros":            {make([]byte, 4096), []string{"nothing but zero bytes"}},
		"zero in a script": {[]byte("-- mine\nSELECT \x001;\n"), []string{"line 2 holds a zero byte"}},
		"cut magic":        {custom[:3], []string{"cut short"}},
		"cut tar header":   {tarred[:200], []string{"cut short"}},
		"SQL with CR":      {bytes.ReplaceAll(sql, []byte("\n"), []byte("\r")), []string{"carriage returns alone", "perl"}},
		"UTF-16 SQL":       {utf16(sql)[2:], []string{"byte order mark", "iconv"}},
		"UTF-16":           {utf16(custom), []string{"UTF-16", "PowerShell", "pg_dump -f"}},
		"UTF-8":            {after("\xef\xbb\xbf", custom), []string{"re-encoded"}},
		"CRLF":             {crlf(custom), []string{"carriage return", "docker exec -t"}},
		"CRLF tar":         {crlf(tarred), []string{"docker exec -t"}},
		"CRLF in gzip":     {inputtest.Wrap(t, "gzip", crlf(custom)), []string{"docker exec -t"}},
		"CRLF around":      {crlf(inputtest.Wrap(t, "gzip", custom)), []string{"docker exec -t"}},
		"text first":       {after("Password: \n", custom), []string{"11 bytes", "Password:", "tail -c +12"}},
		"text before tar":  {after("Password: \n", tarred), []string{"tail -c +12"}},
		"text and CRLF":    {crlf(after("Password: \n", custom)), []string{"12 bytes", "docker exec -t"}},
		"newer":            {after("PGDMP\x01\x11", custom[7:]), []string{"1.17", "newer"}},
		"older":            {after("PGDMP\x01\x07", custom[7:]), []string{"1.7", "older"}},
		"zip":              {after("PK\x03\x04", custom), []string{"zip file is cut short or damaged"}},
		"error message":    {[]byte("pg_dump: error: no such database\n"), []string{"not a pg_dump archive", "no such database"}},
		"foreign tar":      {bytes.Replace(inputtest.Pack(t, "pg18.tar", "x"), []byte("x/toc.dat"), []byte("x/cot.dat"), 1), []string{`no "toc.dat"`}},
	} {
		t.Run(name, func(t *testing.T) {
			sound := strings.Contains(name, "SQL") || slices.Contains([]string{"newer", "older", "error message", "foreign tar"}, name)
			for _, cfg := range inputtest.Ways(t, test.contents) {
				_, err := inputtest.ReadAll(t.Context(), cfg)
				inputtest.WantError(t, err, test.want...)
				if errors.Is(err, diag.ErrDamaged) == sound {
					t.Errorf("%q should be marked as damage: %t", err, !sound)
				}
			}
		})
	}

	_, err := input.Open(t.Context(), input.Config{Path: inputtest.Save(t, "it's.sql", utf16(sql)[2:])})
	inputtest.WantError(t, err, `-t UTF-8 '`, `it'\''s.sql'`)
	directory := inputtest.CopyDirectory(t, "pg18-lz4.dir")
	_, err = input.Open(t.Context(), input.Config{Path: filepath.Dir(directory)})
	inputtest.WantError(t, err, `"toc.dat" does not exist`, directory)
	if _, err = input.Open(t.Context(), input.Config{Path: directory + "x"}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestPublicMistakes(t *testing.T) {
	corpus := os.Getenv("PGRUSH_CORPUS")
	if corpus == "" {
		t.Skip("PGRUSH_CORPUS is not set")
	}
	got := inputtest.Must(inputtest.ReadAll(t.Context(), input.Config{Path: filepath.Join(corpus, "mistake-dvdrental-gzipped.tar.gz")}))(t)
	if len(got) != 15 {
		t.Errorf("read %d tables of 15", len(got))
	}
	for name, want := range map[string]string{"mistake-northwind-plain-sql.dump": "psql", "mistake-northwind-utf16.dump": "UTF-16"} {
		_, err := input.Open(t.Context(), input.Config{Path: filepath.Join(corpus, name), ArchivesOnly: true})
		inputtest.WantError(t, err, want)
	}
}

func TestTheCureForCRLFGivesBackEveryByte(t *testing.T) {
	if _, err := exec.LookPath("perl"); err != nil || runtime.GOOS == "windows" {
		t.Skip("no perl: the cure cannot be run")
	}
	whole := slices.Concat(inputtest.FixtureBytes(t, "pg18-gzip.dump"), []byte("\r\n\r\r\n\r"))
	crlf := func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n")) }
	for name, test := range map[string]struct{ spoiled, want []byte }{
		"plain":      {crlf(whole), whole},
		"after text": {crlf(slices.Concat([]byte("Password: \n"), whole)), whole},
		"inside":     {inputtest.Wrap(t, "gzip", crlf(whole)), whole},
		"around":     {crlf(inputtest.Wrap(t, "gzip", whole)), inputtest.Wrap(t, "gzip", whole)},
	} {
		_, err := inputtest.ReadAll(t.Context(), input.Config{Path: inputtest.Save(t, "it's a dump", test.spoiled)})
		inputtest.WantDamage(t, err, "| pgrush OPTIONS")
		_, cure, _ := strings.Cut(err.Error(), "every byte: ")
		got, err := exec.Command("sh", "-c", strings.TrimSuffix(cure, "| pgrush OPTIONS")).Output()
		if err != nil || !bytes.Equal(got, test.want) {
			t.Errorf("%s: %s gives other bytes (%v)", name, cure, err)
		}
	}
}
