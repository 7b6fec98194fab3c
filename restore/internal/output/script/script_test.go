package script

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/option"
)

// The comparisons with pg_restore's own output are in cmd/pgrush.

func fixture(t *testing.T, opts selection.Options) Config {
	t.Helper()
	ignore := func(string) {}
	a, err := input.Open(t.Context(), input.Config{Path: "../../../../testdata/archives/pg18-gzip.dump", Jobs: 1, Info: ignore, Warn: ignore})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = a.Close() })
	sel, err := selection.Select(a.TOC, opts)
	if err != nil {
		t.Fatal(err)
	}
	gen, err := sqlgen.New(a.TOC, sel, option.Statements{})
	if err != nil {
		t.Fatal(err)
	}
	return Config{Archive: a, Selection: sel, Generator: gen, Info: ignore, Warn: ignore, Done: func(*selection.Item, time.Time, error) {}}
}

func TestScriptHoldsTheSelectedEntriesInOneTransaction(t *testing.T) {
	cfg := fixture(t, selection.Options{Tables: []string{"a_items"}})
	cfg.RestrictKey, cfg.SingleTransaction = "key", true
	var out strings.Builder
	if err := Write(t.Context(), &out, cfg); err != nil {
		t.Fatal(err)
	}
	rest := out.String()
	for _, want := range []string{"\\restrict key\n", "BEGIN;\n", "CREATE TABLE public.a_items", "COPY public.a_items", "\n\\.\n", "COMMIT;\n", "dump complete\n", "\\unrestrict key\n"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing or out of order", want)
		}
	}
	if tables := strings.Count(out.String(), "CREATE TABLE"); tables != 1 {
		t.Errorf("the script creates %d tables", tables)
	}
}

func TestListShowsUnwantedEntriesOnlyIfVerbose(t *testing.T) {
	cfg := fixture(t, selection.Options{Tables: []string{"a_items"}})
	for _, verbose := range []bool{false, true} {
		var out strings.Builder
		if err := List(t.Context(), &out, cfg.Archive.TOC, cfg.Selection, verbose); err != nil {
			t.Fatal(err)
		}
		if text := out.String(); !strings.Contains(text, "TABLE DATA public a_items") || strings.Contains(text, "c_no_columns") != verbose {
			t.Errorf("verbose %t:\n%s", verbose, text)
		}
	}
}

func TestAFailedWriteEndsTheScript(t *testing.T) {
	r, w := io.Pipe()
	_ = r.Close()
	if err := Write(t.Context(), w, fixture(t, selection.Options{})); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestConnectCommandKeepsANameAName(t *testing.T) {
	for name, want := range map[string]string{
		"shop":      "\\connect shop\n",
		"Shop.1":    "\\connect \"Shop.1\"\n",
		`host=a '\`: "\\encoding SQL_ASCII\n" + `\connect -reuse-previous=on "dbname='host=a \'\\'"` + "\n",
		"a\n\\! x":  "",
	} {
		if got, err := connectCommand(name); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
}
