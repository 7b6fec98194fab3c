// Package sessiontest gives unit tests a session on a real, throwaway server.
package sessiontest

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/option"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Start starts a server for the length of the test, and returns how to connect to it.
func Start(tb testing.TB) session.Dial {
	tb.Helper()
	server, err := restoretest.Start(restoretest.Config{})
	restoretest.Require(tb, err)
	tb.Cleanup(func() { _ = server.Close() })
	return func(ctx context.Context, _ string) (session.Conn, error) {
		pg, err := pgconn.Connect(ctx, server.URL("postgres"))
		if err != nil {
			return nil, err
		}
		return wire.New(ctx, pg), nil
	}
}

// Open opens a session with the settings of an empty archive.
func Open(tb testing.TB, dial session.Dial) *session.Session {
	tb.Helper()
	gen, err := sqlgen.New(&archive.TOC{}, &selection.Selection{}, option.Statements{})
	restoretest.Require(tb, err)
	s, _, err := session.NewOpener(session.Config{Dial: dial, Generator: gen}).OpenLeader(tb.Context(), "")
	restoretest.Require(tb, err)
	tb.Cleanup(s.Close)
	return s
}
