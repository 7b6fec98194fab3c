package restore_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/restoretest"
)

const liveTables = `CREATE TABLE orders AS SELECT generate_series(1, 2) AS id; CREATE TABLE "Us ers" AS SELECT 1 AS id; CREATE TABLE vacant (id int);
	CREATE SCHEMA audit; CREATE TABLE audit.log (id int) PARTITION BY LIST (id);
	CREATE TABLE audit.first PARTITION OF audit.log DEFAULT; INSERT INTO audit.log VALUES (1);`

// newLive is a staging database that holds what some SQL makes, and nothing else.
func newLive(t *testing.T, sql string) staging {
	t.Helper()
	st := newStaging(t, "live", "")
	st.db.exec(t, "DROP TABLE old; SET ROLE "+st.owner+";"+sql)
	return st
}

func wantRefused(t *testing.T, err error, words string) {
	t.Helper()
	if !errors.Is(err, restore.ErrRefused) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a refusal with %q", err, words)
	}
}

// wantRefusedByBoth checks the dry run and the run.
func wantRefusedByBoth(t *testing.T, o restore.Options, words string) {
	t.Helper()
	_, err := restore.DryRun(t.Context(), o, true)
	wantRefused(t, err, words)
	_, err = restore.Run(t.Context(), o)
	wantRefused(t, err, words)
}

// listWithout saves the listing of a dump, less the lines that hold some text.
func listWithout(t *testing.T, dump, text string) string {
	t.Helper()
	var listing strings.Builder
	_, err := restore.List(t.Context(), &listing, restore.Options{Source: restore.Source{Path: dump}})
	restoretest.Require(t, err)
	lines := slices.DeleteFunc(strings.Split(listing.String(), "\n"), func(line string) bool { return strings.Contains(line, text) })
	return saved(t, []byte(strings.Join(lines, "\n")))
}

func TestSwapRefusesASelectionThatLosesTablesOrRows(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, liveTables+"COMMENT ON TABLE orders IS 'sold'")
	eachFormat(t, func(t *testing.T, format string) {
		st, dump := newLive(t, liveTables), source.dump(t, format)
		public := []string{"public"}
		for _, c := range []struct {
			loss   string // empty if the swap is allowed
			choose restore.Selection
			where  string
		}{
			{loss: `table "public.Us ers"`, choose: restore.Selection{Tables: []string{"orders"}}},
			{loss: `table "audit.log"`, choose: restore.Selection{Schemas: public}},
			{loss: `table "public.orders"`, choose: restore.Selection{NoSchema: true}},
			{loss: `"public.Us ers", rows of "public.orders":`, choose: restore.Selection{NoData: true}},
			{loss: `rows of "audit.first"`, choose: restore.Selection{Sections: []archive.Section{archive.PreData}}},
			{loss: `lose rows of "public.orders":`, choose: restore.Selection{UseList: listWithout(t, dump, "TABLE DATA public orders")}},
			{loss: `lose rows of "public.orders":`, where: "id = 1"},
			{loss: `rows of "public.orders"`, choose: restore.Selection{NoData: true, ExcludeTableData: []string{"audit.log"}}},
			{where: "id < 3"},
			{choose: restore.Selection{Schemas: public, ExcludeSchemas: []string{"audit"}}},
			{choose: restore.Selection{Schemas: public, ExcludeTables: []string{"audit.log"}}},
			{choose: restore.Selection{NoData: true, ExcludeTableData: []string{"*"}}},
			{choose: restore.Selection{ExcludeTables: []string{"orders"}}},
			{choose: restore.Selection{Sections: []archive.Section{archive.PreData, archive.Data}}},
			{choose: restore.Selection{UseList: listWithout(t, dump, "COMMENT")}},
			{choose: restore.Selection{UseList: listWithout(t, dump, "TABLE DATA public vacant")}},
		} {
			o := st.options(t, dump)
			o.Select, o.Load.Where = c.choose, c.where
			o.Select.NoPrivileges = true
			if c.loss != "" {
				wantRefusedByBoth(t, o, c.loss)
			} else if _, err := restore.DryRun(t.Context(), o, true); err != nil {
				t.Errorf("%+v: %v", c, err)
			}
		}
		st.wantBeside(t, "")

		o := st.options(t, dump)
		o.Select.Schemas, o.Select.ExcludeSchemas = public, []string{"audit"}
		mustSucceed(t, o)
		st.db.want(t, "SELECT count(*), to_regnamespace('audit') FROM orders", "2|")
	})
}

func TestSwapChecksTheSelectionOfAStream(t *testing.T) {
	t.Parallel()
	st, script := newLive(t, liveTables), sourceOf(t, liveTables).dump(t, "-Fp")
	o := st.options(t, gzipped(t, script))
	o.Select.Schemas = []string{"public"}
	wantRefusedByBoth(t, o, `table "audit.log"`)
	o.Source = restore.Source{Reader: pipeFrom(t, script)}
	_, err := restore.DryRun(t.Context(), o, true)
	wantRefused(t, err, `table "audit.log"`)
	o.Source = restore.Source{Reader: pipeFrom(t, script)}
	_, err = restore.Run(t.Context(), o)
	wantRefused(t, err, `table "audit.log"`)
	st.wantBeside(t, "")
}

func TestSwapDropsThePreviousDatabaseOnlyOnRequest(t *testing.T) {
	t.Parallel()
	st := newStaging(t, "staging", "")
	o := st.options(t, sourceOf(t, "CREATE TABLE fresh AS SELECT 1").dump(t))
	o.Load.DropPrevious = false
	mustSucceed(t, o)
	wantRefusedByBoth(t, o, "--drop-previous")
	st.wantBeside(t, "_previous")
	st.beside("_previous").want(t, "TABLE old", "old")

	o.Load.DropPrevious = true
	mustSucceed(t, o)
	st.beside("_previous").want(t, "TABLE fresh", "1")
	o.Load.Swap = false
	wantRefusal(t, o, "requires option --swap")
}

func TestSwapBesideReplication(t *testing.T) {
	t.Parallel()
	server, err := restoretest.Start(restoretest.Config{Settings: map[string]string{"wal_level": "logical", "max_wal_senders": "4"}})
	restoretest.Require(t, err)
	t.Cleanup(func() { _ = server.Close() })
	const subscribe = "CREATE SUBSCRIPTION feed CONNECTION 'dbname=none' PUBLICATION p WITH (connect = false);"
	lobby, source, live := database{server, "postgres"}, database{server, "source"}, database{server, "live"}
	lobby.exec(t, "CREATE DATABASE source; CREATE DATABASE live")
	source.exec(t, "CREATE TABLE t AS SELECT 1;"+subscribe)
	o := swapOptions(live.url(), source.dump(t))

	live.exec(t, "SELECT pg_create_logical_replication_slot('changes', 'pgoutput')")
	wantRefusedByBoth(t, o, `replication slot "changes"`)
	live.exec(t, "SELECT pg_drop_replication_slot('changes')")

	// The database that this leaves has a subscription, which must not keep the next swap from dropping it.
	failing := o
	failing.Hooks.After = sqlFile(t, "SELECT misspelt")
	wantRefusal(t, failing, "misspelt")

	lobby.exec(t, "SELECT pg_create_physical_replication_slot('away')")
	config, err := pgconn.ParseConfig(lobby.url())
	restoretest.Require(t, err)
	config.RuntimeParams["replication"], config.RuntimeParams["application_name"] = "true", "reports"
	standby, err := pgconn.ConnectConfig(t.Context(), config)
	restoretest.Require(t, err)
	defer func() { _ = standby.Close(t.Context()) }()
	warnings := warningsOf(&o)
	_, err = restore.DryRun(t.Context(), o, true)
	restoretest.Require(t, err)
	mustSucceed(t, o)
	if said := strings.Join(*warnings, "\n"); strings.Count(said, `"reports"`) != 2 || strings.Count(said, `slot "away"`) != 2 {
		t.Errorf("the dry run and the run should each name both standbys: %s", said)
	}

	wantRefusedByBoth(t, o, `subscription "feed"`)
	lobby.want(t, "SELECT count(*) FROM pg_database WHERE datname LIKE 'live%'", "2")
}

func TestSwapNamesWhatStaysBehind(t *testing.T) {
	t.Parallel()
	const shared = "CREATE SCHEMA shared; CREATE PUBLICATION common; ALTER DEFAULT PRIVILEGES IN SCHEMA shared GRANT SELECT ON TABLES TO PUBLIC;"
	source := sourceOf(t, shared)
	eachFormat(t, func(t *testing.T, format string) {
		st := newStaging(t, "staging", "")
		st.db.exec(t, shared+`CREATE SCHEMA "Own"; CREATE EXTENSION pg_trgm; CREATE PUBLICATION outgoing; ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC`)
		o := swapOptions(st.db.url(), source.dump(t, format))
		o.Select.NoPrivileges = false
		warnings := warningsOf(&o)
		_, err := restore.DryRun(t.Context(), o, true)
		restoretest.Require(t, err)
		foreseen := slices.Clone(*warnings)
		mustSucceed(t, o)
		said := strings.Join(foreseen, "\n")
		if !strings.HasSuffix(strings.Join((*warnings)[len(foreseen):], "\n"), said) || strings.Contains(said, "shared") || strings.Contains(said, "common") {
			t.Errorf("got %q", *warnings)
		}
		for _, name := range []string{`"Own"`, `"pg_trgm"`, `"outgoing"`, `those of role "postgres"`} {
			if !strings.Contains(said, name) {
				t.Errorf("%s is not named in %s", name, said)
			}
		}
	})
}

func TestSwapOutlivesItsConnectionToTheTarget(t *testing.T) {
	t.Parallel()
	st := newStaging(t, "staging", "")
	o := st.options(t, sourceOf(t, "CREATE TABLE fresh AS SELECT 1").dump(t))
	mustSucceed(t, onMessage(o, "processing data", func() {
		st.lobby.exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '"+st.db.name+"'")
	}))
	st.db.want(t, "TABLE fresh", "1")
}
