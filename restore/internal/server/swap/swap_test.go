package swap

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestValuesAreSpelledForSET(t *testing.T) {
	for s, want := range map[setting]string{
		{name: "search_path", value: `"$user", "a, ""b""", public`}: `'$user', 'a, "b"', 'public'`,
		{name: "search_path", value: `""`}:                          `''`,
		{name: "DateStyle", value: "SQL, DMY"}:                      `'SQL, DMY'`,
		{name: "my.path", value: `it's c:\`}:                        `'it''s c:\\'`,
	} {
		if got := s.valueSQL(); got != want {
			t.Errorf("%+v: got %s, want %s", s, got, want)
		}
	}
}

// failing loses its connection at one request of a swap: before the server has it, or after.
type failing struct {
	*wire.Conn
	at    string
	after bool
}

func (f failing) Exchange(requests []wire.Request) ([]wire.Result, error) {
	for _, r := range requests {
		if f.at == "" || r.SQL != f.at && !strings.HasSuffix(r.SQL, " "+f.at) {
			continue
		}
		if f.after {
			_, _ = f.Conn.Exchange(requests) // the answer is what gets lost
		}
		return nil, diag.ErrConnectionLost
	}
	return f.Conn.Exchange(requests)
}

func TestAFailureAtEachStepLeavesTheTargetOldOrNew(t *testing.T) {
	server, err := restoretest.Start(restoretest.Config{})
	restoretest.Require(t, err)
	t.Cleanup(func() { _ = server.Close() })
	exec := func(database, sql string) string {
		out, err := server.Exec(database, sql)
		restoretest.Require(t, err)
		return out
	}
	exec("postgres", "CREATE DATABASE app")

	swap := func(content, at string, after bool) error {
		armed := false
		sw, err := Open(t.Context(), Config{
			DropPrevious: true,
			Notify:       diag.Sink{Info: func(string) {}, Warn: func(string, string) {}},
			Dial: func(ctx context.Context, database string) (session.Conn, error) {
				if database == "" {
					database = "app"
				}
				pg, err := pgconn.Connect(ctx, server.URL(database))
				if err != nil {
					return nil, err
				}
				if armed {
					return failing{wire.New(ctx, pg), at, after}, nil
				}
				return wire.New(ctx, pg), nil
			},
		})
		restoretest.Require(t, err)
		defer sw.Close()
		restoretest.Require(t, sw.Prepare(t.Context()))
		exec(sw.Names.New, "CREATE TABLE t AS SELECT '"+content+"'")
		armed = true
		return sw.Commit(t.Context())
	}
	restoretest.Require(t, swap("first", "", false))

	want := "first"
	for _, c := range []struct {
		at                     string
		after, swapped, unsure bool
	}{
		{at: "RENAME TO app_pgrush_old", after: true},
		{at: "RENAME TO app_previous", after: true},
		{at: "RENAME TO app", after: true},
		{at: "COMMIT", unsure: true},
		{at: "COMMIT", after: true, unsure: true, swapped: true},
		{at: "DROP DATABASE app_pgrush_old", swapped: true},
		{at: "", swapped: true},
	} {
		err := swap(c.at, c.at, c.after)
		if c.swapped {
			want = c.at
		}
		if got := exec("app", "TABLE t"); got != want || (err == nil) != (c.swapped && !c.unsure) || errors.Is(err, ErrUnsure) != c.unsure {
			t.Errorf("after a failure at %q, the target holds %q and the error is %v", c.at, got, err)
		}
	}
	if got := exec("postgres", "SELECT string_agg(datname, ' ' ORDER BY datname) FROM pg_database WHERE datname LIKE 'app%'"); got != "app app_previous" {
		t.Errorf("the databases are %s", got)
	}
}
