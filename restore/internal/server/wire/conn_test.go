package wire_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/testkit/sessiontest"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestConn(t *testing.T) {
	dial := sessiontest.Start(t)
	conn, err := dial(t.Context(), "")
	restoretest.Require(t, err)
	defer conn.Close()

	t.Run("each request of a pipeline fails alone", func(t *testing.T) {
		results, err := conn.Exchange([]wire.Request{
			{SQL: "CREATE TABLE t (n int); INSERT INTO t VALUES (1)"},
			{SQL: "COPY missing FROM stdin", Copy: true, Data: []byte("2\n")},
			{SQL: "COPY t FROM stdin", Copy: true, Data: []byte("3\n4\n")},
			{SQL: "INSERT INTO t VALUES ($1)", Params: [][]byte{{0, 0, 0, 5}}},
			{SQL: "SELECT sum(n) FROM t", KeepRows: true},
		})
		restoretest.Require(t, err)
		if results[1].Err == nil || results[2].Count != 2 || results[4].Rows[0][0] != "13" {
			t.Errorf("got %+v", results)
		}
	})

	t.Run("a pipeline may outgrow both socket buffers", func(t *testing.T) {
		requests := make([]wire.Request, 100)
		for i := range requests {
			requests[i].SQL = "SELECT '" + strings.Repeat("x", 100_000) + "'"
		}
		if results, err := conn.Exchange(requests); err != nil || results[99].Count != 1 {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a streamed COPY reports its bad row", func(t *testing.T) {
		stream, _, err := conn.StartCopy("COPY t FROM stdin")
		restoretest.Require(t, err)
		stream.Send([]byte("6\nseven\n"))
		if result, err := stream.Finish(); err != nil || result.Err == nil || !strings.Contains(result.Err.Where, "line 2") {
			t.Errorf("got %+v, %v", result, err)
		}
	})

	t.Run("cancelling stops the next request", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		other, err := dial(ctx, "")
		restoretest.Require(t, err)
		defer other.Close()
		cancel()
		if _, err := other.Exchange([]wire.Request{{SQL: "COMMIT"}}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a lost connection is marked", func(t *testing.T) {
		_, err := conn.Exchange([]wire.Request{{SQL: "SELECT pg_terminate_backend(pg_backend_pid())"}, {SQL: "SELECT"}})
		if !errors.Is(err, diag.ErrConnectionLost) {
			t.Errorf("got %v", err)
		}
	})
}
