package selection

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

// savedForms returns text as various editors and shells write it.
func savedForms(t *testing.T, text string) map[string]string {
	t.Helper()
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		encoded, err := unicode.UTF16(order, bom).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	return map[string]string{
		"plain": text, "no final newline": strings.TrimSuffix(text, "\n"),
		"CRLF": crlf, "CR": strings.ReplaceAll(text, "\n", "\r"), "BOM": "\uFEFF" + crlf,
		"UTF-16LE": utf16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16LE, no BOM": utf16(unicode.LittleEndian, unicode.IgnoreBOM), "UTF-16BE, no BOM": utf16(unicode.BigEndian, unicode.IgnoreBOM),
	}
}

func TestReadList(t *testing.T) {
	const list = "7; 1259 1 TABLE public café me\n;3; off\n\n  +2 words\n7; again\nnone\n0\n-1\n10\n99999999999999999999\n5\n"
	for form, text := range savedForms(t, list) {
		var ignored []string
		ids, err := ReadList(iotest.OneByteReader(strings.NewReader(text)), 9, func(line string) { ignored = append(ignored, line) })
		if err != nil || !slices.Equal(ids, []int{7, 2, 5}) || !slices.Equal(ignored, []string{"7", "none", "0", "-1", "10", "99999999999999999999"}) {
			t.Errorf("%s: ids %v, ignored %q, error %v", form, ids, ignored, err)
		}
	}
}

func TestReadFilter(t *testing.T) {
	const filter = `include table café
# a comment
INCLUDE Table  We   ird  # why
include table "a""b\\c\n
d"
include function f ( integer ,public . kind )
include trigger t  audit
include index i
include schema s
exclude schema x
`
	want := &Filter{
		Schemas: []string{"s"}, ExcludeSchemas: []string{"x"}, Tables: []string{"café", "We ird", "\"a\"\"b\\c\n\nd\""},
		Indexes: []string{"i"}, Functions: []string{"f(integer, public.kind)"}, Triggers: []string{"t audit"},
	}
	for form, text := range savedForms(t, filter) {
		got, err := ReadFilter(strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v\n%s", form, err, diff)
		}
	}
}

func TestOtherEncodingsPassUnchanged(t *testing.T) {
	got, err := ReadFilter(strings.NewReader("include table caf\xe9\xa0\x85\n"))
	if err != nil || !slices.Equal(got.Tables, []string{"caf\xe9\xa0\x85"}) {
		t.Errorf("got %q, %v", got.Tables, err)
	}
}

func TestFilterErrors(t *testing.T) {
	for text, want := range map[string]string{
		"\r\n\r\nkeep table t":                `line 3: invalid filter command`,
		"include":                             "line 1: missing filter object type",
		"include table ":                      "line 1: missing object name",
		"include view v":                      `unsupported filter object type: "view"`,
		"exclude index t":                     `exclude filter for "index" is not allowed`,
		"include table \"t\nu":                "line 2: a quoted name lacks its closing quote",
		"PGDMP\x01":                           "this is an archive",
		"include table t\x00":                 "line 1 holds a zero byte",
		strings.Repeat("x", maxLineBytes+100): "line 1 is longer than 1 MiB",
	} {
		if _, err := ReadFilter(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}

func TestReadErrorIsReported(t *testing.T) {
	for _, text := range []string{"", "include table \"open\n"} {
		failing := func() io.Reader { return io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrClosedPipe)) }
		_, filterErr := ReadFilter(failing())
		_, listErr := ReadList(failing(), 9, func(string) {})
		if !errors.Is(filterErr, io.ErrClosedPipe) || !errors.Is(listErr, io.ErrClosedPipe) {
			t.Errorf("%q: filter: %v; list: %v", text, filterErr, listErr)
		}
	}
}

func FuzzList(f *testing.F) {
	for _, seed := range []string{"1; x\n;2\n3\r\n1\n", "\xff\xfe4\x00\n\x00", "\xef\xbb\xbf+5", "-1\r99999999999999999999", "\x001\xd8"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ids, _ := ReadList(strings.NewReader(text), 1000, func(string) {})
		var rewritten strings.Builder
		for _, id := range ids {
			rewritten.WriteString(strconv.Itoa(id) + "\n")
		}
		again, err := ReadList(strings.NewReader(rewritten.String()), 1000, func(line string) { t.Errorf("returned the unusable id %s", line) })
		if err != nil || !slices.Equal(again, ids) {
			t.Errorf("%v reads back as %v, %v", ids, again, err)
		}
	})
}

func FuzzFilter(f *testing.F) {
	for _, seed := range []string{"include table a . b # c\r\n", "exclude schema \"x\n\\\\y\"\"\"", "include function f(a,b)", "include table \"\\", "\xfe\xff\x00#"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, err := ReadFilter(strings.NewReader(text))
		trickled, trickledErr := ReadFilter(iotest.OneByteReader(strings.NewReader(text)))
		if (err == nil) != (trickledErr == nil) || !cmp.Equal(whole, trickled) {
			t.Errorf("the size of reads matters: %q, %v against %q, %v", whole, err, trickled, trickledErr)
		}
	})
}
