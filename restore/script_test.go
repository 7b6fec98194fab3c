package restore_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func tinyArchive() restore.Options {
	return restore.Options{Source: restore.Source{Path: "../testdata/differential/pg18.dump"}}
}

// fullDisk accepts a number of bytes and then fails.
type fullDisk struct{ room int }

var errDiskFull = errors.New("no space left")

func (d *fullDisk) Write(p []byte) (int, error) {
	n := min(len(p), d.room)
	d.room -= n
	if n < len(p) {
		return n, errDiskFull
	}
	return n, nil
}

func TestScriptAndListReportWriteErrors(t *testing.T) {
	for name, write := range map[string]func(context.Context, io.Writer, restore.Options) (*restore.Report, error){"List": restore.List, "Script": restore.Script} {
		var whole strings.Builder
		if _, err := write(t.Context(), &whole, tinyArchive()); err != nil {
			t.Fatal(err)
		}
		for _, room := range []int{0, whole.Len() - 1} {
			report, err := write(t.Context(), &fullDisk{room}, tinyArchive())
			if !errors.Is(err, errDiskFull) || report.Status != restore.StatusFailed {
				t.Errorf("%s with room for %d bytes: status %s, error %v", name, room, report.Status, err)
			}
		}
	}
}

func TestScriptStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o := tinyArchive()
	o.OnEvent = func(e restore.Event) {
		if strings.HasPrefix(e.Message, "processing data") {
			cancel()
		}
	}
	var out strings.Builder
	report, err := restore.Script(ctx, &out, o)
	if !errors.Is(err, context.Canceled) || report.Status != restore.StatusInterrupted || strings.Contains(out.String(), "dump complete") {
		t.Errorf("status %s, error %v", report.Status, err)
	}
}

func TestScriptOfACutArchiveFails(t *testing.T) {
	whole, err := os.ReadFile(tinyArchive().Source.Path)
	if err != nil {
		t.Fatal(err)
	}
	for cut := 1; cut < 150; cut += 7 {
		var out strings.Builder
		o := restore.Options{Source: restore.Source{Reader: strings.NewReader(string(whole[:len(whole)-cut]))}}
		if _, err := restore.Script(t.Context(), &out, o); err == nil || strings.Contains(out.String(), "dump complete") {
			t.Errorf("without the last %d bytes: error %v", cut, err)
		}
	}
}

// Only a script spreads a long zstd stream over several cores.
func TestScriptOfLongZstdStreams(t *testing.T) {
	t.Parallel()
	needsVersion(t, 18) // An older pg_restore writes another script.
	source := sourceOf(t, bigTable+`CREATE TABLE small AS SELECT 1; CREATE TABLE twin AS TABLE big;
		SELECT lo_from_bytea(0, string_agg(v, '')::bytea) FROM big GROUP BY id % 2`)
	for _, flags := range [][]string{{"-Zzstd"}, {"-Zzstd:long", toPipe}, {"-Zzstd", "-Fd"}} {
		o := restore.Options{Source: restore.Source{Path: source.dump(t, flags...)}, Statements: restore.Statements{RestrictKey: "key"}}
		want, err := source.server.Command("pg_restore", "--restrict-key=key", "-f-", o.Source.Path).Output()
		restoretest.Require(t, err)
		var got strings.Builder
		if _, err := restore.Script(t.Context(), &got, o); err != nil || got.String() != string(want) {
			t.Errorf("%q: got %d bytes and %v; want pg_restore's %d", flags, got.Len(), err, len(want))
		}
		if _, err := restore.Script(t.Context(), &fullDisk{300 << 10}, o); !errors.Is(err, errDiskFull) {
			t.Errorf("%q to a full disk: got %v", flags, err)
		}
	}

	whole, err := os.ReadFile(source.dump(t, "-Zzstd"))
	restoretest.Require(t, err)
	o := restore.Options{Source: restore.Source{Reader: bytes.NewReader(whole[:len(whole)/4])}}
	if _, err := restore.Script(t.Context(), io.Discard, o); !errors.Is(err, io.ErrUnexpectedEOF) || !strings.Contains(err.Error(), "public.big") {
		t.Errorf("a cut archive: got %v", err)
	}

	// The pipeline waits for a pipe that never goes on.
	stalled, w := io.Pipe()
	defer func() { _ = w.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = w.Write(whole[:len(whole)/4])
		time.AfterFunc(50*time.Millisecond, cancel)
	}()
	o.Source.Reader = stalled
	if _, err := restore.Script(ctx, io.Discard, o); !errors.Is(err, context.Canceled) {
		t.Errorf("a stalled pipe: got %v", err)
	}
}

func TestScriptReport(t *testing.T) {
	o := tinyArchive()
	o.Select.Tables = []string{"item"}
	report, err := restore.Script(t.Context(), io.Discard, o)
	if err != nil {
		t.Fatal(err)
	}
	var types []string
	for _, e := range report.Entries {
		types = append(types, e.Type)
	}
	if want := []string{"TABLE", "COMMENT", "ACL", "TABLE DATA"}; !slices.Equal(types, want) || report.Selected != len(want) {
		t.Errorf("%d selected, entries %q", report.Selected, types)
	}
	if report.Status != restore.StatusOK || report.IO.BytesRead == 0 {
		t.Errorf("status %s, IO %+v", report.Status, report.IO)
	}
}

func TestScriptKeysAreRandom(t *testing.T) {
	key := func() string {
		var out strings.Builder
		if _, err := restore.Script(t.Context(), &out, tinyArchive()); err != nil {
			t.Fatal(err)
		}
		found := regexp.MustCompile(`\n\\restrict ([A-Za-z0-9]{63})\n`).FindStringSubmatch(out.String())
		if found == nil || !strings.HasSuffix(out.String(), `\unrestrict `+found[1]+"\n\n") {
			t.Fatalf("no matching pair of keys in\n%s", out.String())
		}
		return found[1]
	}
	if first, second := key(), key(); first == second {
		t.Errorf("the key %s came twice", first)
	}
}

func TestSelectionWarnings(t *testing.T) {
	list := filepath.Join(t.TempDir(), "list")
	if err := os.WriteFile(list, []byte("item\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, selection := range map[string]restore.Selection{
		"": {Tables: []string{"item"}, ExcludeSchemas: []string{"absent"}},
		`table "shop.item" matches nothing: -t takes no schema: use -n shop -t item;`:                                      {Tables: []string{"shop.item"}},
		`line ignored: item: ;TOC file "` + list + `" lists no entry: make one with -l, and keep the lines that you want;`: {UseList: list},
	} {
		got := ""
		o := tinyArchive()
		o.Select = selection
		o.OnEvent = func(e restore.Event) {
			if e.Level == restore.LevelWarning {
				got += e.Message + ": " + e.Hint + ";"
			}
		}
		if _, err := restore.List(t.Context(), io.Discard, o); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestAddFilter(t *testing.T) {
	s := restore.Selection{Tables: []string{"a"}}
	if err := s.AddFilter("f", strings.NewReader("include table b")); err != nil || !slices.Equal(s.Tables, []string{"a", "b"}) {
		t.Errorf("tables %q, error %v", s.Tables, err)
	}
	err := s.AddFilter("f", strings.NewReader("include table c\ninclude"))
	if err == nil || err.Error() != `invalid format in filter read from "f" on line 2: missing filter object type` || len(s.Tables) != 2 {
		t.Errorf("tables %q, error %v", s.Tables, err)
	}
}

func TestValidateRefusesConflicts(t *testing.T) {
	single := restore.Statements{SingleTransaction: true}
	for want, o := range map[string]restore.Options{
		"multiple jobs":        {Statements: single, Load: restore.Load{Jobs: 2}},
		"--resume":             {Statements: single, Load: restore.Load{Resume: true}},
		"--create":             {Statements: restore.Statements{SingleTransaction: true, Create: true}},
		"--transaction-size":   {Statements: restore.Statements{SingleTransaction: true, TransactionSize: 1}},
		"requires option -c":   {Statements: restore.Statements{IfExists: true}},
		"invalid restrict key": {Statements: restore.Statements{RestrictKey: "a\nb"}},
		"--jobs":               {Load: restore.Load{Jobs: -3}},
		"is not pre-data":      {Select: restore.Selection{Sections: []archive.Section{archive.SectionNone}}},
	} {
		if report, err := restore.Script(t.Context(), io.Discard, o); err == nil || !strings.Contains(report.Fatal, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
