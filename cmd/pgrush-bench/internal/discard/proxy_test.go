//go:build unix

package discard

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestRowsAreCountedAndNeverStored(t *testing.T) {
	server, err := restoretest.Start(restoretest.Config{})
	restoretest.Require(t, err)
	defer func() { _ = server.Close() }()
	config, err := pgconn.ParseConfig(server.URL("postgres"))
	if err != nil {
		t.Fatal(err)
	}
	_, target := pgconn.NetworkAddress(config.Host, config.Port)
	proxy, err := Start(filepath.Join(config.Host, ".s.PGSQL.1"), target)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = proxy.Close() }()
	config.Port, config.Fallbacks = 1, nil
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	if _, err := conn.Exec(t.Context(), "CREATE TABLE t (a text)").ReadAll(); err != nil {
		t.Fatal(err)
	}

	const row, count = "a row\n", 100_000
	for _, end := range []string{"", endMarker} {
		tag, err := conn.CopyFrom(t.Context(), strings.NewReader(strings.Repeat(row, count)+end), "COPY t FROM STDIN")
		if err != nil || tag.RowsAffected() != count {
			t.Errorf("ending in %q: got %q and %v", end, tag, err)
		}
	}
	if rows, size := proxy.Discarded(); rows != 2*count || size != int64(2*count*len(row)) {
		t.Errorf("discarded %d rows of %d bytes", rows, size)
	}
	if stored, err := server.Exec("postgres", "SELECT count(*) FROM t"); err != nil || strings.TrimSpace(stored) != "0" {
		t.Errorf("the server has %q rows, and %v", stored, err)
	}
}
