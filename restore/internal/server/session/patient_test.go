package session

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// strictConn fails a test if rows arrive that it has not asked for.
type strictConn struct {
	Conn
	t    *testing.T
	sent []string
}

func (c *strictConn) Exchange(requests []wire.Request) ([]wire.Result, error) {
	for _, r := range requests {
		if c.sent = append(c.sent, r.SQL); r.Copy {
			c.t.Errorf("the rows of %s were sent early", r.SQL)
		}
	}
	return make([]wire.Result, len(requests)), nil
}

func (c *strictConn) StartCopy(sql string) (wire.Copy, wire.Result, error) {
	if c.sent = append(c.sent, sql); sql == "refused" {
		return nil, wire.Result{Err: &pgconn.PgError{}}, nil
	}
	return c, wire.Result{}, nil
}

func (c *strictConn) Send(rows []byte) bool {
	c.sent = append(c.sent, string(rows))
	return true
}

func (c *strictConn) Finish() (wire.Result, error) { return wire.Result{Count: 1}, nil }

func TestRowsWaitForTheirCopyToBeAccepted(t *testing.T) {
	server := &strictConn{t: t}
	results, err := patientConn{server}.Exchange([]wire.Request{
		{SQL: "a"}, {SQL: "b", Copy: true, Data: []byte("rows")}, {SQL: "refused", Copy: true, Data: []byte("none")}, {SQL: "c"},
	})
	if got := strings.Join(server.sent, " "); err != nil || got != "a b rows refused c" || len(results) != 4 || results[1].Count != 1 || results[2].Err == nil {
		t.Errorf("sent %q, and got %+v, %v", got, results, err)
	}
}
