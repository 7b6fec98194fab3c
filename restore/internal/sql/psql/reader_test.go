package psql

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// inPieces lends text in pieces of a size, and spoils each when the next is asked for.
func inPieces(text string, size int) Source {
	var lent []byte
	return func() ([]byte, error) {
		clear(lent)
		if text == "" {
			return nil, io.EOF
		}
		lent = []byte(text[:min(size, len(text))])
		text = text[len(lent):]
		return lent, nil
	}
}

// transcript writes down each element with its line, and then the error.
func transcript(script string, size int) (lines []string, err error) {
	r := NewReader(inPieces(script, size), DefaultDialect(), 1)
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return lines, err
		}
		line := fmt.Sprintf("%d %s", e.Line, e.Text)
		if e.Kind == Backslash {
			line = fmt.Sprintf("%d %v", e.Line, e.Command)
		}
		for piece, err := r.Rows(); err == nil; piece, err = r.Rows() {
			line += string(piece)
		}
		lines = append(lines, line)
	}
}

func TestElements(t *testing.T) {
	for script, want := range map[string][]string{
		"-- a; b\n/* c;\n */ x 'y;\n'; ;z": {"1 -- a; b", "3 x 'y;\n';", "4 z"},
		"CREATE RULE r DO (a; b);c;":       {"1 CREATE RULE r DO (a; b);", "1 c;"},
		"create or replace function f(begin int) begin atomic a; case x end; end;\nbegin;": {"1 create or replace function f(begin int) begin atomic a; case x end; end;", "2 begin;"},
		"create table begin (); end;":                                           {"1 create table begin ();", "1 end;"},
		"COPY t FROM stdin; -- x\n';\n\\.x\n \\.\n\\.\r\na;":                    {"1 COPY t FROM stdin;';\n\\.x\n \\.\n\\.\r\n", "6 a;"},
		"copy t from STDIN;\n\\.":                                               {"1 copy t from STDIN;\\.\n"},
		"COPY (SELECT FROM stdin) TO stdout;\na;":                               {"1 COPY (SELECT FROM stdin) TO stdout;", "2 a;"},
		"SET standard_conforming_strings TO off;\n'\\';';\n\\c\n'\\';":          {"1 SET standard_conforming_strings TO off;", "2 '\\';';", "3 {1 }", "4 '\\';"},
		"\\encoding sjis\nE'\x95\\';x;":                                         {"1 {0 }", "2 E'\x95\\';", "2 x;"},
		`\connect -reuse-previous=on "dbname='a ""b\'\\'"`:                      {`1 {1 a "b'\}`},
		"\\c \"A b\" -\n\\c shop;\n\\echo 'it''s' \"a\"\n\\set ON_ERROR_STOP\n": {"1 {1 A b}", "2 {1 shop}", "3 {2 it's \"a\"}", "4 {3 }"},
		"\\restrict k\na;\n\\unrestrict k\n\\set ON_ERROR_STOP off":             {"1 {0 }", "2 a;", "3 {0 }", "4 {4 }"},
	} {
		for size := 1; size <= len(script); size++ {
			if got, err := transcript(script, size); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q in pieces of %d: got %q and %v", script, size, got, err)
			}
		}
	}
}

func TestFaults(t *testing.T) {
	for _, c := range []struct {
		script, want string
		kind         error
	}{
		{"a;\n\\! true\n", `line 2: psql's command \! is not supported`, diag.ErrRefused},
		{"\\i other.sql", `line 1: psql's command \i is not supported`, diag.ErrRefused},
		{"\\copy t from 'file'", `\copy is not supported`, diag.ErrRefused},
		{"SELECT 1\n\\gexec\n", `line 2: psql's command \gexec is not supported inside a statement`, diag.ErrRefused},
		{"\\echo `true`", "shell commands", diag.ErrRefused},
		{"\\echo a \\! true", "further commands", diag.ErrRefused},
		{"\\set name value", "only for ON_ERROR_STOP", diag.ErrRefused},
		{"\\c shop someone", "only a database", diag.ErrRefused},
		{"\\c shop - elsewhere", "only a database", diag.ErrRefused},
		{"\\c postgresql://elsewhere/shop", "only a database", diag.ErrRefused},
		{"\\c -reuse-previous=on \"dbname='a' host=b\"", "only a database", diag.ErrRefused},
		{"\\restrict k\n\\c shop", `line 2: psql's command \c is not allowed`, diag.ErrRefused},
		{"\\restrict k\n\\unrestrict j", "another key", diag.ErrRefused},
		{"COPY t FROM stdin; a;\n\\.\n", "same line", diag.ErrRefused},
		{"COPY t FROM stdin (FORMAT binary);\n", "binary", diag.ErrRefused},
		{"a;\nb 'secret", "line 2: the dump is cut short", diag.ErrDamaged},
		{"a (1,", "line 1: the dump is cut short", diag.ErrDamaged},
		{"\nCOPY t FROM stdin;\n1\n\\", "line 2: the dump is cut short: it ends inside the data", diag.ErrDamaged},
		{"a '\x00';", "zero byte", diag.ErrDamaged},
	} {
		for size := 1; size <= len(c.script); size++ {
			_, err := transcript(c.script, size)
			if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
				t.Fatalf("%q in pieces of %d: got %v", c.script, size, err)
			}
		}
	}
}

func TestSettings(t *testing.T) {
	settings := &Settings{}
	for _, c := range []struct{ sql, want string }{
		{"SET search_path = \"A\", pg_catalog;", "search_path [A pg_catalog]"},
		{"SELECT pg_catalog.set_config('search_path', '', false);", "search_path []"},
		{"set session my.option to 5;", "my.option [5]"},
		{"SET ROLE a;", "role [a]"},
		{"RESET SESSION AUTHORIZATION;", "session_authorization []"},
		{"SET LOCAL a = 1;", ""},
		{"SELECT set_config('search_path', '', true);", ""},
		{"SET default_transaction_read_only = on;", ""},
	} {
		var got string
		if s := settingOf(DefaultDialect(), c.sql); s != nil {
			got, settings = fmt.Sprint(s.Name, " ", s.Values), settings.With(s)
		}
		if got != c.want {
			t.Errorf("%s: got %q", c.sql, got)
		}
	}
	if settings.Find(stmt.Role) != nil {
		t.Error("the role outlasts a change of the session's user")
	}
	if path := settings.Find(stmt.SearchPath); !path.Refuse() || path.Refuse() || len(settings.Find(stmt.SearchPath).Values) != 2 {
		t.Error("a refused setting does not give way to the one before it, once")
	}
}

func TestDecode(t *testing.T) {
	clean := "--\n" + strings.Repeat("é 'a\r\nb\rc'\n", 2000)
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for name, saved := range map[string]string{"CRLF": crlf, "BOM": "\xef\xbb\xbf" + crlf, "UTF-16": utf16} {
		got, err := io.ReadAll(Decode(strings.NewReader(saved)))
		if err != nil || !bytes.Equal(got, []byte(crlf)) || HasMark([]byte(saved)) == (saved == crlf) {
			t.Errorf("%s: got %.40q and %v", name, got, err)
		}
	}
}

func BenchmarkRows(b *testing.B) {
	piece := []byte(strings.Repeat("157723\t\\N\ta customer's name\t2024-01-01 10:00:00+00\t\\N\t19.99\n", 10000))
	b.SetBytes(int64(len(piece)))
	for b.Loop() {
		new(rowScanner).scan(piece)
	}
}
