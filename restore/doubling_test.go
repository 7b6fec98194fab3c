package restore_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

const logTables = "CREATE TABLE keyed (id int PRIMARY KEY); INSERT INTO keyed VALUES (1); CREATE TABLE log (n int); INSERT INTO log VALUES (1), (2);"

func TestASecondRestoreIsRefused(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, logTables)
	live := changed(t, source, "DELETE FROM keyed")
	for _, k := range oneOrAll(t, allDumps) {
		wantRefusedUnchanged(t, live, func() restore.Options { return k.options(t, source, live) }, `table "public.log"`, "--clean", "--swap", "-a")
	}
	for _, k := range []dumpKind{customDump, gzipDump} {
		o := k.options(t, source, live)
		o.Load.NoDataForFailedTables = true
		mustRun(t, o)
		o = k.options(t, source, live)
		o.Select.NoData = true
		mustRun(t, o)
	}
	live.want(t, "SELECT count(*) FROM log", "2")

	// The database of --create is there too.
	for _, k := range []dumpKind{customDump, plainDump} {
		wantRefusedUnchanged(t, live, func() restore.Options {
			o := k.options(t, live, database{live.server, "postgres"}, "--create")
			o.Statements.Create = true
			return o
		}, `table "public.log"`)
	}
}

func TestASecondRestoreOfPartitionsIsRefused(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t (n int) PARTITION BY LIST (n); CREATE TABLE p PARTITION OF t DEFAULT; INSERT INTO t VALUES (1)")
	live := changed(t, source, "")
	refused := func(table string) {
		for _, k := range []dumpKind{insertDump, plainDump} {
			wantRefusal(t, k.options(t, source, live, "--load-via-partition-root"), `table "public.`+table+`" exists already`)
		}
	}
	refused("p")
	live.exec(t, "ALTER TABLE p RENAME TO q")
	refused("t")
	live.want(t, "SELECT count(*) FROM t", "1")
}

func TestWhichKeysKeepRowsFromDoubling(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t (n int, v int); INSERT INTO t VALUES (1, NULL)")
	live := newDatabase(t, source.server)
	for changes, refused := range map[string]bool{
		"ALTER TABLE t ADD UNIQUE (n)":             false,
		"DELETE FROM t":                            false,
		"ALTER TABLE t ADD UNIQUE (v)":             true,
		"CREATE UNIQUE INDEX ON t (n) WHERE n > 1": true,
		"ALTER TABLE t ADD id serial PRIMARY KEY":  true,
		"DROP TABLE t; CREATE TABLE t (n int, v int) PARTITION BY LIST (n); CREATE TABLE p PARTITION OF t DEFAULT; INSERT INTO t VALUES (1)": true,
	} {
		live.exec(t, "DROP TABLE IF EXISTS t; CREATE TABLE t (n int, v int); INSERT INTO t VALUES (1, NULL); "+changes)
		if _, err := restore.Run(t.Context(), insertDump.options(t, source, live)); (err != nil) != refused {
			t.Errorf("%s: got %v", changes, err)
		}
		live.want(t, "SELECT count(*) FROM t", "1")
	}
}

// arriving returns a file as a "file", as a "gzip" or through a "pipe".
func arriving(t *testing.T, arrival, path string) restore.Source {
	t.Helper()
	switch arrival {
	case "gzip":
		path = gzipped(t, path)
	case "pipe":
		return restore.Source{Reader: pipeFrom(t, path)}
	}
	return restore.Source{Path: path}
}

func TestEditedScriptsDoubleNoRows(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, logTables)
	dump, cleaning := readFile(t, source.dump(t, "-Fp")), readFile(t, source.dump(t, "-Fp", "--clean"))
	const create = "CREATE TABLE public.log"
	live := changed(t, source, "")
	for name, script := range map[string]string{
		"if not exists":    strings.ReplaceAll(dump, "CREATE TABLE", "CREATE TABLE IF NOT EXISTS"),
		"one drop less":    strings.Replace(cleaning, "DROP TABLE public.log;", "", 1),
		"another's drop":   "DROP TABLE keyed;\n" + dump,
		"truncate at last": dump + "TRUNCATE public.log;\n",
		"idle block":       "DO 'BEGIN CREATE TABLE other (); END';\n" + dump,
		"another's block":  "DO 'BEGIN DROP TABLE public.keyed; END';\n" + dump,
		"after a query":    "SELECT 1;\nCREATE TABLE log (n int);\nINSERT INTO log VALUES (1), (2);\n",
		"by hand":          "CREATE TABLE other ();\nCREATE TABLE log (n int);\nINSERT INTO log VALUES (1), (2);\n",
	} {
		for _, arrival := range []string{"file", "gzip", "pipe"} {
			if !fullRun() && choice(name+arrival, 4) > 0 {
				continue
			}
			t.Log(name, arrival)
			wantRefusedUnchanged(t, live, func() restore.Options {
				o := optionsInto(live, "", oneJob)
				o.Source = arriving(t, arrival, saveScript(t, script))
				return o
			}, `table "public.log"`)
		}
	}
	for name, script := range map[string]string{
		"clean":          cleaning,
		"truncate":       "TRUNCATE keyed, log;\n" + dump,
		"truncate later": strings.Replace(dump, "COPY public.keyed", "TRUNCATE public.log;\nCOPY public.keyed", 1),
		"block":          strings.Replace(dump, create, "DO 'BEGIN DROP TABLE public.log; END';\n"+create, 1),
		"by hand":        "DROP TABLE IF EXISTS log;\nCREATE TABLE log (n int);\nINSERT INTO log VALUES (1), (2);\n",
		"appends":        "CREATE TABLE IF NOT EXISTS log (n int);\nINSERT INTO log SELECT 1 WHERE false;\n",
	} {
		if !fullRun() && choice(name, 2) > 0 {
			continue
		}
		o := optionsInto(live, saveScript(t, script), way{jobs: 1})
		_, err := restore.DryRun(t.Context(), o, true)
		restoretest.Require(t, err)
		t.Log(name)
		mustRun(t, o)
		live.want(t, "SELECT count(*) FROM log", "2")
	}

	// Only running the block would show what it drops.
	o := optionsInto(live, saveScript(t, "DO $$BEGIN EXECUTE 'DROP TABLE keyed, l' || 'og'; END$$;\n"+dump), oneJob)
	wantRefusal(t, o, "--no-precheck")
	o.Load.NoPrecheck = true
	mustSucceed(t, o)
	live.want(t, "SELECT count(*) FROM log", "2")
}

func TestSQLThatIsSentAsWrittenDoublesNoRows(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, logTables)
	live := changed(t, source, "CREATE VIEW holder AS TABLE log")
	dump := readFile(t, source.dump(t, "-Fp"))
	for _, script := range []string{readFile(t, source.dump(t, "-Fp", "--clean")), "DROP TABLE log;\n" + dump, dump} {
		o := optionsInto(live, saveScript(t, "SELECT 1;\n"+script), oneJob)
		o.Load.NoDataForFailedTables = script == dump
		if report := mustRun(t, o); !slices.ContainsFunc(report.NotLoaded, func(n restore.NotLoaded) bool { return n.Name == "log" }) {
			t.Errorf("the report lacks the table: %+v", report.NotLoaded)
		}
		live.want(t, "SELECT count(*) FROM log", "2")
	}
}

func TestWhatFollowsTheFirstRowsIsCheckedFirst(t *testing.T) {
	t.Parallel()
	live := changed(t, sourceOf(t, logTables), "")
	// These rows are too many to be held in memory while the reader looks ahead.
	first := "CREATE TABLE wide (v text);\nCOPY wide FROM stdin;\n" + strings.Repeat(strings.Repeat("x", 1<<20)+"\n", 17) + "\\.\n"
	const again = "CREATE TABLE log (n int);\nINSERT INTO log VALUES (1), (2);\n"
	const upsert = "INSERT INTO keyed VALUES (2);\nINSERT INTO keyed VALUES (1) ON CONFLICT (id) DO UpDaTe SET id = 3;\nCOPY wide FROM stdin;\ncut"
	for rest, refusal := range map[string]string{again: `table "public.log"`, "SELECT 1;\n" + again: `table "public.log"`, upsert: "damaged"} {
		path := saveScript(t, first+rest)
		for _, arrival := range []string{"gzip", "pipe"} {
			o := optionsInto(live, "", oneJob)
			o.Source = arriving(t, arrival, path)
			if _, err := restore.Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), refusal) {
				t.Errorf("%q from a %s: got %v, want %s", rest, arrival, err, refusal)
			}
			live.want(t, "SELECT concat((SELECT count(*) FROM log), (SELECT sum(id) FROM keyed), to_regclass('wide'))", "21")
		}
	}
}

func TestALaterDatabaseInAPipeIsRefusedFirst(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, logTables)
	first, later := newDatabase(t, source.server), changed(t, source, "")
	dump := readFile(t, source.dump(t, "-Fp"))
	path := saveScript(t, "--\n-- PostgreSQL database cluster dump\n--\n\\connect "+first.name+"\n"+dump+"\\connect "+later.name+"\n"+dump+
		"--\n-- PostgreSQL database cluster dump complete\n--\n")
	wantRefusedUnchanged(t, first, func() restore.Options {
		o := optionsInto(first, "", oneJob)
		o.Source = restore.Source{Reader: pipeFrom(t, path)}
		return o
	}, `table "public.log"`)
}

func TestATableThatCannotBeReadMayHoldRows(t *testing.T) {
	t.Parallel()
	role := plainRole(t)
	source := sourceOf(t, logTables)
	live := changed(t, source, "GRANT INSERT ON log TO "+role)
	o := customDump.options(t, source, live)
	o.Statements.Role = role
	wantRefusal(t, o, "cannot be read")
	holdOpen(t, live, "BEGIN; LOCK TABLE log")
	wantRefusal(t, customDump.options(t, source, live), "cannot be read")
}
