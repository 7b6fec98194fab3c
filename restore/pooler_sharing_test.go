package restore_test

import (
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/internal/testkit/pgbouncertest"
	"github.com/pgrush/pgrush/restore/internal/testkit/testhost"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// balanced returns a URL whose connections take turns among some poolers, which ask for no password.
func balanced(t *testing.T, db database, poolers ...*pgbouncertest.Pooler) string {
	t.Helper()
	var address *url.URL
	var hosts []string
	for _, p := range poolers {
		var err error
		address, err = url.Parse(p.URL(db.name))
		restoretest.Require(t, err)
		hosts = append(hosts, address.Host)
	}
	listener, err := net.Listen("tcp", testhost.Loopback+":0")
	restoretest.Require(t, err)
	var relays sync.WaitGroup
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_, _ = to.Close(), from.Close()
	}
	relays.Go(func() {
		for turn := 0; ; turn++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			pooler, err := net.Dial("tcp", hosts[turn%len(hosts)])
			if err != nil {
				_ = client.Close()
				continue
			}
			relays.Go(func() { relay(client, pooler) })
			relays.Go(func() { relay(pooler, client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	address.Host = listener.Addr().String()
	return address.String()
}

func TestSeveralPoolersBehindOneAddress(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE MATERIALIZED VIEW m AS SELECT current_setting('synchronous_commit')")
	for name, c := range map[string]struct {
		mode                pgbouncertest.Mode
		alwaysReset, commit string
	}{
		"transactions":       {pgbouncertest.Transaction, "0", "on"},
		"transactions reset": {pgbouncertest.Transaction, "1", "on"},
		"sessions":           {pgbouncertest.Session, "0", "off"},
	} {
		parallel(t, name, func(t *testing.T) {
			db := newDatabase(t, source.server)
			config := pgbouncertest.Config{Mode: c.mode, Size: 4, Settings: map[string]string{"auth_type": "trust", "server_reset_query_always": c.alwaysReset}}
			o := optionsInto(db, source.dump(t), oneJob)
			o.Target.Database = balanced(t, db, pgbouncertest.Start(t, db.server, config), pgbouncertest.Start(t, db.server, config))
			mustSucceed(t, o)
			db.want(t, "TABLE m", c.commit)
		})
	}
}

func TestAPoolerRunsEachStatementWithItsSessionOrNone(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed))
	db.exec(t, "CREATE SCHEMA app; CREATE TABLE app.t (a int); CREATE INDEX old ON app.t (a); CREATE TABLE t (a serial); CREATE INDEX old ON t (a)")
	db.exec(t, "CREATE TABLE app.parted (a int) PARTITION BY LIST (a)")
	pooler := poolerFor(t, db, pgbouncertest.Transaction, 2)
	const first = "CREATE TABLE public.first ();\n"
	for sql, words := range map[string]string{
		"SET search_path = app; DROP INDEX CONCURRENTLY old;":                                                          "search_path",
		"SELECT set_config('search_path', '', false); DROP INDEX CONCURRENTLY old;":                                    "search_path",
		"SET search_path = app; VACUUM (ANALYZE) app.t, t;":                                                            "search_path",
		"SET lock_timeout = '1s'; CREATE INDEX CONCURRENTLY ON app.t (a);":                                             "lock_timeout",
		"SET ROLE pg_monitor; VACUUM;":                                                                                 "role",
		"INSERT INTO t DEFAULT VALUES; INSERT INTO app.t VALUES (CURRVAL ('t_a_seq'));":                                "currval()",
		"UPDATE t SET a = set_config('work_mem', '100', false)::int;":                                                  "set_config()",
		"SET search_path = app; REINDEX TABLE parted;":                                                                 "search_path",
		"CREATE TABLE app.p (a int PRIMARY KEY) PARTITION BY LIST (a); SET search_path = app; CLUSTER p USING p_pkey;": "search_path",
		"CREATE TABLE app.p (a int PRIMARY KEY) PARTITION BY LIST (a); SET search_path = app; REINDEX INDEX p_pkey;":   "search_path",
		"SET ROLE pg_monitor; DROP SUBSCRIPTION s;":                                                                    "role",
		"CREATE TEMP TABLE scratch ();":                                                                                "rely on its session",
	} {
		script := saveScript(t, first+sql+"\n")
		o := optionsThrough(pooler, db, script, oneJob)
		wantRefusedByBoth(t, o, words)
		for _, source := range []restore.Source{{Reader: pipeFrom(t, script)}, {Path: gzipped(t, script)}} {
			o.Source = source
			wantRefusal(t, o, words)
		}
	}
	db.want(t, "SELECT to_regclass('first'), count(*) FROM pg_class WHERE relname = 'old'", "|2")

	mustSucceed(t, optionsThrough(pooler, db, saveScript(t, `CREATE INDEX CONCURRENTLY fresh ON t (a); INSERT INTO app.t VALUES (length('currval(1)'));
		SET search_path = app; SET statement_timeout = 0; VACUUM FULL app.t; REINDEX TABLE t;
		RESET statement_timeout; DROP INDEX CONCURRENTLY IF EXISTS app.old;`+"\n"), oneJob))
	db.want(t, "SELECT string_agg(schemaname || '.' || indexname, ' ' ORDER BY indexname) FROM pg_indexes WHERE tablename = 't'", "public.fresh public.old")

	unchecked := optionsThrough(pooler, db, "", oneJob)
	unchecked.Source.Reader, unchecked.Load.NoPrecheck = pipeFrom(t, saveScript(t, "SET search_path = app; DROP INDEX CONCURRENTLY old;\n")), true
	wantRefusal(t, unchecked, "search_path")
	db.want(t, "SELECT to_regclass('public.old')", "old")
}

func TestCreateUnderARoleIsRefusedThroughAPooler(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, "CREATE TABLE t ()")
	lobby := database{db.server, "postgres"}
	o := optionsThrough(poolerFor(t, lobby, pgbouncertest.Transaction, 2), lobby, db.dump(t), oneJob)
	o.Statements.Create, o.Statements.Clean, o.Statements.Role = true, true, "postgres"
	wantRefusedByBoth(t, o, "keeps the setting role")
}

func TestDroppingASubscriptionUnderARoleIsRefusedThroughAPooler(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, "CREATE TABLE t (); CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (connect = false)")
	t.Cleanup(func() { db.exec(t, "ALTER SUBSCRIPTION s SET (slot_name = NONE); DROP SUBSCRIPTION s") })
	o := optionsThrough(poolerFor(t, db, pgbouncertest.Transaction, 2), db, db.dump(t), oneJob)
	o.Statements.Clean, o.Statements.Role = true, "postgres"
	wantRefusedByBoth(t, o, "DROP SUBSCRIPTION")
}
