package pgbouncertest_test

import (
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/testkit/pgbouncertest"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// With one server connection, a setting reaches the next client only in transaction mode.
func TestModeAndSize(t *testing.T) {
	server, err := restoretest.Start(restoretest.Config{TCP: true})
	restoretest.Require(t, err)
	t.Cleanup(func() { restoretest.Require(t, server.Close()) })

	for mode, want := range map[pgbouncertest.Mode]string{pgbouncertest.Session: "4MB", pgbouncertest.Transaction: "7MB"} {
		t.Run(string(mode), func(t *testing.T) {
			pooler := pgbouncertest.Start(t, server, pgbouncertest.Config{Mode: mode, Size: 1})
			backend, err := pooler.Exec("postgres", "SET work_mem = '7MB'; SELECT pg_backend_pid()")
			restoretest.Require(t, err)
			got, err := pooler.Exec("postgres", "SELECT pg_backend_pid(), current_setting('work_mem')")
			if err != nil || got != backend+"|"+want {
				t.Errorf("the second client saw %q, %v; want %s|%s", got, err, backend, want)
			}
			settings, err := pooler.Exec("pgbouncer", "SHOW CONFIG")
			if err != nil || !strings.Contains(settings, "default_pool_size|1|") {
				t.Errorf("the console gave %v and\n%s", err, settings)
			}
		})
	}
}
