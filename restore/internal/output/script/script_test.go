package script

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
	"github.com/pgrush/pgrush/restore/option"
)

// The comparisons with pg_restore's own output are in cmd/pgrush.

func fixture(t *testing.T, opts selection.Options) source.Dump {
	t.Helper()
	a := inputtest.Open(t, input.Config{Path: inputtest.Fixture("pg18-gzip.dump")})
	return inputtest.Must(source.Open(t.Context(), a, dump.Options{Purpose: dump.Scripting, Select: opts, Notify: diag.Quiet}))(t)
}

func quietly(statements option.Statements) Config {
	return Config{Statements: statements, Sink: diag.Quiet, Done: func(*selection.Item, time.Time, error) {}}
}

func TestScriptHoldsTheSelectedEntriesInOneTransaction(t *testing.T) {
	d := fixture(t, selection.Options{Tables: []string{"a_items"}})
	var out strings.Builder
	if err := Write(t.Context(), &out, d, quietly(option.Statements{RestrictKey: "key", SingleTransaction: true})); err != nil {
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
	d := fixture(t, selection.Options{Tables: []string{"a_items"}})
	for _, verbose := range []bool{false, true} {
		var out strings.Builder
		if err := List(t.Context(), &out, d, verbose); err != nil {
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
	if err := Write(t.Context(), w, fixture(t, selection.Options{}), quietly(option.Statements{})); !errors.Is(err, io.ErrClosedPipe) {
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
